/* A listener that serves a router over HTTP/1.1, HTTP/2 and gRPC, told apart by the first bytes. */
#pragma once

#include "base/error.h"
#include "net/loop.h"
#include "net/router.h"

struct edge;
struct tls;
struct tokens;

/* What the options point to must outlive the server. */
struct server_options {
    const char *name;    /* For logs and metrics: "grpc", "http", "public" or "metrics". */
    const char *address; /* HOST:PORT, [IPV6]:PORT, or :PORT for all interfaces. */
    const struct router *router;
    const struct tokens *tokens; /* NULL if no route needs a token. */
    struct tls *tls;             /* NULL for plain text. */
    const struct edge *edge;     /* NULL unless it faces the public. */
    uint32_t connections_max;
    uint64_t request_timeout_ms;
    uint64_t idle_timeout_ms;
};

struct server;

/* NULL, with `error` set, if it cannot listen. */
struct server *server_start(struct loop *loop, const struct server_options *options,
                            struct error *error);

/* Stops accepting, tells callers to go away, and closes each connection once its exchanges have
 * ended and its replies are written. */
void server_drain(struct server *server);

/* Whether no connection is open. */
bool server_is_idle(const struct server *server);

/* Closes what is left, abandoning its exchanges before it returns. The server is freed when the
 * loop next runs. */
void server_stop(struct server *server);
