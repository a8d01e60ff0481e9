#include "cli/bench/remote.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "net/tls.h"

#define RETRY_PAUSE_NS (50 * NS_PER_MS)
#define ATTEMPT_NS (10 * NS_PER_S)

/* More at once could overflow the gateway's accept queue. */
enum { ATTEMPTS_MAX = 256 };

static const struct scheme {
    const char *prefix;
    const struct bench_protocol *protocol;
    bool tls;
} schemes[] = {
    {"grpc://", &bench_grpc, false},
    {"grpcs://", &bench_grpc, true},
    {"http://", &bench_http, false},
    {"https://", &bench_http, true},
};

void bench_link_close(struct bench_link *link)
{
    bench_carrier_limit(&link->remote->target, &link->carrier, 0);
    connection_close(link->connection);
}

static void *on_opened(void *context, struct connection *connection)
{
    struct bench_link *link = ((struct bench_remote *)context)->opening;
    link->connection = connection;
    connection_wake(connection);
    return link;
}

static bool start_protocol(struct bench_link *link)
{
    if (link->state == NULL && connection_is_established(link->connection)) {
        list_remove(&link->down);
        link->remote->protocol->start(link);
    }
    return link->state != NULL;
}

static void on_received(void *state, const uint8_t *bytes, size_t size)
{
    struct bench_link *link = state;
    struct bench_remote *remote = link->remote;
    if (!start_protocol(link) || !remote->protocol->receive(link, bytes, size)) {
        error_set(&remote->target.trouble, "%s does not speak %s", remote->authority,
                  remote->protocol->alpn);
        bench_link_close(link);
    }
}

static void on_closed(void *state)
{
    static const struct bench_answer lost = {.reply = BENCH_UNANSWERED, .code = "connection_lost"};
    struct bench_link *link = state;
    struct bench_remote *remote = link->remote;
    if (remote->group.tls_failure.message[0] != '\0') {
        error_set(&remote->target.trouble, "TLS with %s failed: %s", remote->authority,
                  remote->group.tls_failure.message);
    }
    bench_carrier_limit(&remote->target, &link->carrier, 0);
    if (link->state != NULL) {
        remote->protocol->stop(link, &lost);
        link->state = NULL;
    }
    link->connection = NULL;
    link->attempt_ns = clock_monotonic_ns() + RETRY_PAUSE_NS;
    list_remove(&link->down);
    list_push_back(&remote->down, &link->down);
}

static void dial(struct bench_link *link, uint64_t now_ns)
{
    struct bench_remote *remote = link->remote;
    const struct sockaddr *address = (const struct sockaddr *)&remote->address;
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0 ||
        (connect(descriptor, address, sizeof remote->address) != 0 && errno != EINPROGRESS)) {
        error_set(&remote->target.trouble, "cannot connect to %s: %s", remote->authority,
                  strerror(errno));
        link->attempt_ns = now_ns + RETRY_PAUSE_NS;
        if (descriptor >= 0) {
            close(descriptor);
        }
        return;
    }
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    link->attempt_ns = now_ns + ATTEMPT_NS;
    remote->opening = link;
    connection_open(&remote->group, descriptor);
}

static void tend(struct bench_target *target, uint64_t now_ns)
{
    struct bench_remote *remote = CONTAINER_OF(target, struct bench_remote, target);
    struct list *next = remote->down.next;
    for (int i = 0; i < ATTEMPTS_MAX && next != &remote->down; i++) {
        struct bench_link *link = CONTAINER_OF(next, struct bench_link, down);
        next = next->next;
        if (link->connection == NULL) {
            if (now_ns >= link->attempt_ns) {
                dial(link, now_ns);
            }
        } else if (!start_protocol(link) && now_ns >= link->attempt_ns) {
            connection_close(link->connection);
        }
    }
}

static void send_call(struct bench_call *call, const struct bench_question *question)
{
    struct bench_link *link = CONTAINER_OF(call->carrier, struct bench_link, carrier);
    link->remote->protocol->send(link, call, question);
}

static void abandon(struct bench_call *call)
{
    struct bench_link *link = CONTAINER_OF(call->carrier, struct bench_link, carrier);
    link->remote->protocol->abandon(link, call);
}

static void close_target(struct bench_target *target)
{
    struct bench_remote *remote = CONTAINER_OF(target, struct bench_remote, target);
    connection_group_close(&remote->group);
    tls_destroy(remote->group.tls);
    buffer_release(&remote->request);
    buffer_release(&remote->results);
    free(remote->authorization);
    free(remote);
}

static bool is_header_text(const char *text)
{
    while (*text > ' ' && *text <= '~') {
        text++;
    }
    return *text == '\0';
}

static bool read_settings(struct bench_remote *remote, const struct settings *settings,
                          struct error *error)
{
    const struct scheme *scheme = schemes;
    while (strncmp(settings->gateway, scheme->prefix, strlen(scheme->prefix)) != 0) {
        if (++scheme == schemes + COUNT_OF(schemes)) {
            return error_set(error, "--gateway must be grpc://HOST:PORT or http://HOST:PORT, or "
                                    "grpcs:// or https:// for TLS");
        }
    }
    remote->protocol = scheme->protocol;
    remote->authority = settings->gateway + strlen(scheme->prefix);
    struct address address;
    if (!address_parse(remote->authority, &address, error)) {
        return false;
    }
    if (address.host[0] == '\0' || !is_header_text(address.host)) {
        return error_set(error, "--gateway needs a host, such as 127.0.0.1");
    }
    if (settings->token == NULL || !is_header_text(settings->token)) {
        return error_set(error, "--gateway needs LASTRO_TOKEN, in ASCII without spaces");
    }
    if ((settings->cert == NULL) != (settings->key == NULL)) {
        return error_set(error, "--cert and --key go together");
    }
    if (scheme->tls) {
        const struct tls_client_options tls = {address.host, scheme->protocol->alpn, settings->ca,
                                               settings->cert, settings->key};
        remote->group.tls = tls_load_client(&tls, error);
        if (remote->group.tls == NULL) {
            return false;
        }
    } else if (settings->ca != NULL || settings->cert != NULL) {
        return error_set(error, "--ca and --cert need a grpcs:// or https:// gateway");
    }
    return address_resolve(&address, NULL, &remote->address, error);
}

struct bench_target *bench_remote_open(struct loop *loop,
                                       const struct bench_target_options *options,
                                       struct error *error)
{
    static const struct bench_target_methods methods = {send_call, abandon, tend, close_target};
    static const struct connection_handlers handlers = {
        .opened = on_opened, .received = on_received, .closed = on_closed};
    struct bench_remote *remote =
        memory_allocate_zeroed(1, sizeof *remote + options->carriers * sizeof(struct bench_link));
    remote->target =
        (struct bench_target){.methods = &methods, .loop = loop, .carriers = options->carriers};
    remote->group = (struct connection_group){
        .loop = loop,
        .name = "bench",
        .handlers = &handlers,
        .context = remote,
        .reads_last_words = true, /* A GOAWAY says which calls the gateway never took. */
        .open = metrics_gauge("bench_connections", "Open connections.", NULL),
        .tls_failed = metrics_counter("bench_tls_failures_total", "Failed TLS sessions.", NULL),
    };
    list_init(&remote->target.roomy);
    list_init(&remote->group.members);
    list_init(&remote->down);
    if (!read_settings(remote, options->settings, error)) {
        close_target(&remote->target);
        return NULL;
    }
    error_set(
        &remote->target.trouble,
        "%s refuses, closes or ignores connections; check the address and whether it uses TLS",
        remote->authority);
    struct buffer authorization = {0};
    buffer_format(&authorization, "Bearer %s", options->settings->token);
    remote->authorization = (char *)authorization.data;
    remote->calls_each = options->calls_each;
    remote->timeout_ms = options->timeout_ms;
    for (uint32_t i = 0; i < options->carriers; i++) {
        remote->links[i].remote = remote;
        list_push_back(&remote->down, &remote->links[i].down);
    }
    return &remote->target;
}
