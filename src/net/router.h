/* Which handler serves which path, and the scope that its caller's token needs. */
#pragma once

#include "net/exchange.h"

enum scope {
    SCOPE_NONE = 0, /* Needs no token. */
    SCOPE_READ = 1 << 0,
    SCOPE_WRITE = 1 << 1,
    SCOPE_ADMIN = 1 << 2,
    SCOPE_RAIL = 1 << 3, /* Reports what the rail has settled, which creates money. */
};

enum route_kind {
    ROUTE_HTTP,
    ROUTE_GRPC,

    /* `handle` runs for each message that the caller sends. When the caller finishes sending,
     * the server ends the call with OK and runs `abandoned`, if set. */
    ROUTE_GRPC_STREAM,

    /* `handle` runs for the one request. The call stays open, and does not delay a drain. */
    ROUTE_GRPC_WATCH,
};

struct route {
    enum route_kind kind;
    const char *method; /* Static. "POST" for gRPC. */
    const char *path;   /* Matched whole; a segment such as {id} matches any. It is copied. */
    enum scope scope;
    void (*handle)(struct exchange *exchange);
    void *context;
    int variant; /* Tells apart the routes that share a handler. */
};

struct router;

struct router *router_create(void);
void router_destroy(struct router *router);

/* Copies the route. All routes are added before a server uses the router. */
void router_add(struct router *router, const struct route *route);

/* The first of the routes that have this path, else of those whose {parameters} fit it, or NULL. */
const struct route *router_find(const struct router *router, const char *path, size_t length);

/* The next route with the same path, or NULL. */
const struct route *router_next(const struct route *route);
