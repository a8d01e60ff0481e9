#include "net/server.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/metrics.h"
#include "net/request.h"

static void *on_opened(void *context, struct connection *connection)
{
    struct server *server = context;
    struct peer *peer = memory_allocate(sizeof *peer);
    *peer = (struct peer){.server = server, .connection = connection};
    peer->opened_ms = peer_now_ms(peer);
    if (server->options.edge != NULL) {
        connection_peer_host(connection, &peer->host);
    }
    list_init(&peer->requests);
    list_push_back(&server->peers, &peer->link);
    return peer;
}

static void on_received(void *state, const uint8_t *bytes, size_t size)
{
    /* No method of HTTP/1.1 starts as HTTP/2's preface does. */
    static const uint8_t preface[] = {'P', 'R', 'I'};
    struct peer *peer = state;
    if (peer->protocol == NULL) {
        size_t held = peer->preface_size;
        size_t compared = size < sizeof preface - held ? size : sizeof preface - held;
        bool matches = memcmp(bytes, preface + held, compared) == 0;
        if (matches && held + compared < sizeof preface) {
            peer->preface_size = (uint8_t)(held + compared);
            return;
        }
        peer->protocol = matches ? &http2_protocol : &http1_protocol;
        peer->protocol->start(peer);
        if (held > 0) {
            peer->protocol->received(peer, preface, held);
        }
    }
    peer->protocol->received(peer, bytes, size);
}

static void on_ended(void *state)
{
    struct peer *peer = state;
    peer->ended = true;
    if (peer->protocol == NULL) {
        connection_close(peer->connection);
    } else {
        connection_wake(peer->connection);
    }
}

void peer_charge_backlog(struct peer *peer)
{
    /* Less than this is about to be written, and nothing would say when it has been. */
    size_t backlog = peer_is_behind(peer) ? connection_backlog(peer->connection) : 0;
    if (peer->backlog_charged == 0) {
        peer->backlog_since_ms = peer_now_ms(peer);
    }
    budget_charge(&peer->budget, &peer->backlog_charged, backlog);
}

static void on_writable(void *state)
{
    struct peer *peer = state;
    if (peer->protocol != NULL) {
        peer_charge_backlog(peer);
        peer->protocol->writable(peer);
        peer_charge_backlog(peer);
    }
}

/* The first request that has kept the server waiting too long, at or after `link`. */
static struct request *find_late(struct peer *peer, struct list *link, uint64_t since_ms)
{
    for (; link != &peer->requests; link = link->next) {
        struct request *request = CONTAINER_OF(link, struct request, link);
        if (request->waiting && request->waiting_since_ms <= since_ms) {
            return request;
        }
    }
    return NULL;
}

static void expire_requests(struct peer *peer, uint64_t patience_ms, uint64_t now_ms)
{
    /* Set aside first, because ending one request can end others. */
    struct list late;
    list_init(&late);
    struct request *request;
    struct list *link = peer->requests.next;
    while (now_ms >= patience_ms && (request = find_late(peer, link, now_ms - patience_ms))) {
        link = request->link.next;
        list_remove(&request->link);
        list_push_back(&late, &request->link);
    }
    while ((link = list_pop_front(&late)) != NULL) {
        list_push_back(&peer->requests, link);
        request = CONTAINER_OF(link, struct request, link);
        if (request->phase == REQUEST_BODY ||
            (request->phase == REQUEST_HEAD && peer->protocol == &http1_protocol)) {
            request_refuse(request, REFUSAL_TIMEOUT,
                           "the request did not arrive whole within %llu ms",
                           (unsigned long long)patience_ms);
        } else {
            request->waiting = false;
            peer->protocol->cancel(request);
        }
    }
}

static void on_tick(void *state, uint64_t now_ms)
{
    struct peer *peer = state;
    const struct server_options *options = &peer->server->options;
    uint64_t quiet_ms = now_ms - connection_active_ms(peer->connection);
    uint64_t patience_ms = budget_patience_ms(&peer->budget, options->request_timeout_ms, now_ms);
    peer_charge_backlog(peer);
    /* The connection has its own timeout for writes; this one is for a shortage. */
    bool hoarding = patience_ms < options->request_timeout_ms && peer->backlog_charged > 0 &&
                    now_ms - peer->backlog_since_ms >= patience_ms;
    if (hoarding || (!peer->established && now_ms - peer->opened_ms >= patience_ms)) {
        metric_add(peer->server->timed_out, 1);
        connection_close(peer->connection);
    } else if (peer->protocol != NULL) {
        expire_requests(peer, patience_ms, now_ms);
        peer->protocol->tick(peer, now_ms);
    } else if (peer->server->draining && quiet_ms >= PEER_DRAIN_GRACE_MS) {
        connection_close(peer->connection);
    }
}

static void on_closed(void *state)
{
    struct peer *peer = state;
    if (peer->protocol != NULL) {
        peer->protocol->closed(peer);
    }
    budget_charge(&peer->budget, &peer->backlog_charged, 0);
    list_remove(&peer->link);
    free(peer);
}

static const struct connection_handlers handlers = {
    .opened = on_opened,
    .received = on_received,
    .ended = on_ended,
    .writable = on_writable,
    .tick = on_tick,
    .closed = on_closed,
};

struct server *server_start(struct loop *loop, const struct server_options *options,
                            struct error *error)
{
    struct server *server = memory_allocate(sizeof *server);
    *server = (struct server){.options = *options, .loop = loop};
    list_init(&server->peers);
    const struct listener_options listener_options = {
        .name = options->name,
        .address = options->address,
        .tls = options->tls,
        .connections_max = options->connections_max,
        .write_timeout_ms = options->request_timeout_ms,
        .handlers = &handlers,
        .context = server,
    };
    server->listener = listener_start(loop, &listener_options, error);
    if (server->listener == NULL) {
        free(server);
        return NULL;
    }
    server->timed_out = listener_drop_counter(options->name, "too_slow");
    for (size_t i = 0; i < REFUSAL_COUNT; i++) {
        char labels[128];
        snprintf(labels, sizeof labels, "listener=\"%s\",code=\"%s\"", options->name,
                 refusal_problem((enum refusal)i)->code);
        server->refusals[i] = metrics_counter("lastro_requests_refused_total",
                                              "Requests that the transport refused.", labels);
    }
    return server;
}

void server_drain(struct server *server)
{
    server->draining = true;
    listener_stop_accepting(server->listener);
    for (struct list *link = server->peers.next; link != &server->peers; link = link->next) {
        connection_wake(CONTAINER_OF(link, struct peer, link)->connection);
    }
}

bool server_is_idle(const struct server *server)
{
    return list_is_empty(&server->peers);
}

void server_stop(struct server *server)
{
    listener_stop(server->listener);
    free(server);
}
