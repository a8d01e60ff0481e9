#include "net/listener.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/metrics.h"

enum {
    TICK_MS = 100,
    ACCEPTS_PER_TURN = 256,
    ACCEPT_QUEUE = 65535, /* The kernel lowers it to net.core.somaxconn. */
    DESCRIPTORS_SPARED = 64,
    /* Even from the spared descriptors, so that probes get through while another port is full. */
    CONNECTIONS_ASSURED = 4,
    WARNING_INTERVAL_MS = 10000,
    KEEPALIVE_IDLE_S = 30,
    KEEPALIVE_INTERVAL_S = 10,
    KEEPALIVE_PROBES = 3,
};

struct listener {
    struct connection_group group;
    int descriptor; /* -1 once it has stopped accepting. */
    uint32_t connections_max;
    uint64_t descriptors_max;
    uint64_t next_warning_ms;
    struct metric *over_limit;
    struct metric *out_of_descriptors;
    uv_poll_t poll;
    uv_timer_t timer;
    int open_handles;
};

static void count_refusal(struct listener *listener, struct metric *metric, const char *cause)
{
    metric_add(metric, 1);
    uint64_t now_ms = uv_now(&listener->group.loop->uv);
    if (now_ms >= listener->next_warning_ms) {
        listener->next_warning_ms = now_ms + WARNING_INTERVAL_MS;
        LOG(LOG_WARNING, "connections_refused", LOG_TEXT("listener", listener->group.name),
            LOG_TEXT("cause", cause), LOG_NUMBER("open", listener->group.count));
    }
}

static void admit(struct listener *listener, int descriptor)
{
    /* The kernel gives out the lowest free descriptor, so a high one means that few are left. */
    bool few_left = (uint64_t)descriptor + DESCRIPTORS_SPARED >= listener->descriptors_max;
    if (listener->group.count >= listener->connections_max) {
        count_refusal(listener, listener->over_limit, "MAX_CONNECTIONS is reached");
        close(descriptor);
    } else if (few_left && listener->group.count >= CONNECTIONS_ASSURED) {
        count_refusal(listener, listener->out_of_descriptors, "too many open files (ulimit -n)");
        close(descriptor);
    } else {
        /* This turn may have begun long before the caller came, whose time starts now. */
        uv_update_time(&listener->group.loop->uv);
        connection_open(&listener->group, descriptor);
    }
}

static void on_acceptable(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct listener *listener = CONTAINER_OF(poll, struct listener, poll);
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int descriptor = accept4(listener->descriptor, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (descriptor >= 0) {
            admit(listener, descriptor);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            /* The socket stays readable, so rest until the next tick rather than spin. */
            count_refusal(listener, listener->out_of_descriptors, strerror(errno));
            uv_poll_stop(poll);
            return;
        }
    }
}

static void on_tick(uv_timer_t *timer)
{
    struct listener *listener = CONTAINER_OF(timer, struct listener, timer);
    connection_group_tick(&listener->group);
    if (listener->descriptor >= 0 && !uv_is_active((uv_handle_t *)&listener->poll)) {
        uv_poll_start(&listener->poll, UV_READABLE, on_acceptable);
    }
}

static void set_option(int descriptor, int level, int name, int value)
{
    setsockopt(descriptor, level, name, &value, sizeof value);
}

/* Returns the listening socket, or -1. Accepted sockets inherit its options. */
static int open_socket(const char *text, struct error *error)
{
    struct address address;
    struct sockaddr_storage resolved;
    if (!address_parse(text, &address, error) ||
        !address_resolve(&address, NULL, &resolved, error)) {
        return -1;
    }
    int descriptor = socket(resolved.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0) {
        error_set(error, "%s", strerror(errno));
        return -1;
    }
    if (resolved.ss_family == AF_INET6) {
        set_option(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    set_option(descriptor, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    if (bind(descriptor, (struct sockaddr *)&resolved, sizeof resolved) != 0 ||
        listen(descriptor, ACCEPT_QUEUE) != 0) {
        error_set(error, "%s", strerror(errno));
        close(descriptor);
        return -1;
    }
    return descriptor;
}

struct metric *listener_drop_counter(const char *listener, const char *reason)
{
    char labels[128];
    snprintf(labels, sizeof labels, "listener=\"%s\",reason=\"%s\"", listener, reason);
    return metrics_counter("lastro_connections_dropped_total",
                           "Connections refused or cut off, by reason.", labels);
}

struct listener *listener_start(struct loop *loop, const struct listener_options *options,
                                struct error *error)
{
    int descriptor = open_socket(options->address, error);
    if (descriptor < 0) {
        error_set(error, "the %s listener cannot use %s: %s", options->name, options->address,
                  error->message);
        return NULL;
    }
    char labels[64];
    snprintf(labels, sizeof labels, "listener=\"%s\"", options->name);
    struct listener *listener = memory_allocate(sizeof *listener);
    *listener = (struct listener){
        .group.loop = loop,
        .group.name = options->name,
        .group.handlers = options->handlers,
        .group.context = options->context,
        .group.tls = options->tls,
        .group.write_timeout_ms = options->write_timeout_ms,
        .group.open = metrics_gauge("lastro_connections", "Open connections.", labels),
        .group.stalled = listener_drop_counter(options->name, "not_reading"),
        .group.tls_failed = listener_drop_counter(options->name, "tls_failed"),
        .descriptor = descriptor,
        .connections_max = options->connections_max,
        .descriptors_max = (uint64_t)getdtablesize(),
        .over_limit = listener_drop_counter(options->name, "max_connections"),
        .out_of_descriptors = listener_drop_counter(options->name, "open_files"),
        .open_handles = 2,
    };
    list_init(&listener->group.members);
    ASSERT(uv_poll_init_socket(&loop->uv, &listener->poll, descriptor) == 0);
    uv_timer_init(&loop->uv, &listener->timer);
    listener->poll.data = listener;
    listener->timer.data = listener;
    uv_poll_start(&listener->poll, UV_READABLE, on_acceptable);
    uv_timer_start(&listener->timer, on_tick, TICK_MS, TICK_MS);
    return listener;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct listener *listener = handle->data;
    if (--listener->open_handles == 0) {
        free(listener);
    }
}

void listener_stop_accepting(struct listener *listener)
{
    if (listener->descriptor >= 0) {
        uv_close((uv_handle_t *)&listener->poll, on_handle_closed);
        close(listener->descriptor);
        listener->descriptor = -1;
    }
}

uint32_t listener_connection_count(const struct listener *listener)
{
    return listener->group.count;
}

void listener_stop(struct listener *listener)
{
    listener_stop_accepting(listener);
    connection_group_close(&listener->group);
    uv_close((uv_handle_t *)&listener->timer, on_handle_closed);
}
