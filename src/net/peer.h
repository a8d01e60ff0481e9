/* Inside the server: one connection's state, whichever version of HTTP it turns out to speak. */
#pragma once

#include "base/u128.h"
#include "net/budget.h"
#include "net/listener.h"
#include "net/refusal.h"
#include "net/server.h"

/* In a drain, how long a connection stays open for a request that may already be on its way. */
enum { PEER_DRAIN_GRACE_MS = 200 };

struct peer;
struct request;

/* What HTTP/1.1 and HTTP/2 each provide. The first four are as in connection_handlers. */
struct protocol {
    void (*received)(struct peer *peer, const uint8_t *bytes, size_t size);
    void (*writable)(struct peer *peer);
    void (*tick)(struct peer *peer, uint64_t now_ms);
    void (*closed)(struct peer *peer);

    void (*start)(struct peer *peer);

    /* Sends an answered request's status, its `fields` and the body, and in time destroys it. */
    void (*respond)(struct request *request, int status, const char *content_type,
                    const struct buffer *body);

    /* Gives up on a request that keeps the server waiting and cannot be sent an error. */
    void (*cancel)(struct request *request);
};

struct server {
    struct server_options options;
    struct loop *loop;
    struct listener *listener;
    struct list peers;
    bool draining;
    struct metric *refusals[REFUSAL_COUNT];
    struct metric *timed_out;
};

struct peer {
    struct list link;
    struct server *server;
    struct connection *connection;
    const struct protocol *protocol; /* NULL until the first bytes tell. */
    void *state;                     /* The protocol's. */
    struct list requests;
    struct budget budget;
    size_t backlog_charged;
    uint64_t backlog_since_ms;
    uint64_t opened_ms;
    u128 host;            /* Only on an edge. */
    uint8_t preface_size; /* How much of HTTP/2's preface has come, while that is undecided. */
    bool established;     /* It has begun a request or finished the preface. */
    bool ended;           /* It will send no more. */
};

extern const struct protocol http1_protocol;
extern const struct protocol http2_protocol;

static inline uint64_t peer_now_ms(const struct peer *peer)
{
    return uv_now(&peer->server->loop->uv);
}

/* Whether the peer is behind in reading, so that no more should be written for now. */
static inline bool peer_is_behind(const struct peer *peer)
{
    return connection_backlog(peer->connection) >= CONNECTION_BACKLOG_BYTES;
}

/* Brings the budget up to date with the connection's backlog. */
void peer_charge_backlog(struct peer *peer);
