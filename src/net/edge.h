/* What a listener for the public does besides: it finds who is calling from behind the operator's
 * proxies, tells browsers which pages may call, and leaves bearer tokens to its routes. */
#pragma once

#include "base/buffer.h"
#include "net/exchange.h"
#include "net/networks.h"
#include "net/router.h"

struct request;

struct edge {
    struct networks proxies;
    struct buffer origins; /* Each is followed by a NUL. */
};

/* Either list may be NULL. Call edge_release() afterwards, even on failure. */
bool edge_init(struct edge *edge, const char *proxies, const char *origins, struct error *error);
void edge_release(struct edge *edge);

/* Reads one X-Forwarded-For line that came from the proxy `peer`. `*host` starts as `peer`, and
 * after the last line is the rightmost hop that is not a proxy. */
void edge_follow(const struct edge *edge, u128 peer, const char *value, size_t length, u128 *host);

/* For handlers on such a listener. The token is NULL if none came, and lasts as the exchange. */
u128 edge_host(const struct exchange *exchange);
const char *edge_bearer(const struct exchange *exchange);

/* The rest is for the server. */

void edge_read_header(struct request *request, const char *name, size_t name_length,
                      const char *value, size_t length);

/* Adds the headers that every answer has. */
void edge_add_fields(struct request *request);

/* Answers OPTIONS for any known path. */
extern const struct route edge_preflight;
