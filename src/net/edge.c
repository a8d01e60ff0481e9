#include "net/edge.h"

#include <ctype.h>
#include <strings.h>

#include "base/memory.h"
#include "net/http.h"
#include "net/request.h"

enum { ORIGIN_BYTES_MAX = 300 };

/* As browsers send it: a scheme and a host, with a port only if it is not the scheme's own. */
static bool is_origin(const char *text)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]";
    const char *host = strstr(text, "://");
    if (host == NULL || host == text || text + strspn(text, letters) != host + 1) {
        return strcmp(text, "*") == 0;
    }
    host += 3;
    const char *port = strrchr(host, ':');
    const char *implied = strncmp(text, "https:", 6) == 0 ? ":443" : ":80";
    return *host != '\0' && host[strspn(host, letters)] == '\0' &&
           (port == NULL || strcmp(port, implied) != 0);
}

bool edge_init(struct edge *edge, const char *proxies, const char *origins, struct error *error)
{
    static const char separators[] = ", \t\r\n";
    *edge = (struct edge){0};
    while (origins != NULL && *(origins += strspn(origins, separators)) != '\0') {
        size_t length = strcspn(origins, separators);
        char origin[ORIGIN_BYTES_MAX + 1] = "";
        for (size_t i = 0; i < length && i < ORIGIN_BYTES_MAX; i++) {
            origin[i] = (char)tolower((unsigned char)origins[i]);
        }
        if (length > ORIGIN_BYTES_MAX || !is_origin(origin)) {
            return error_set_usage(
                error,
                "PUBLIC_CORS_ORIGINS: \"%s\" is not * or an origin such as "
                "https://app.example.com, with no path, wildcard or default port",
                origin);
        }
        buffer_append(&edge->origins, origin, length + 1);
        origins += length;
    }
    return proxies == NULL || networks_parse(&edge->proxies, "PUBLIC_PROXIES", proxies, error);
}

void edge_release(struct edge *edge)
{
    buffer_release(&edge->origins);
}

/* Some proxies add the port: 192.0.2.7:4711 or [2001:db8::1]:4711. */
static bool read_hop(const char *text, size_t length, u128 *host)
{
    if (host_parse(text, length, host)) {
        return true;
    }
    size_t bracket = text[0] == '[';
    const char *end = memchr(text, bracket ? ']' : ':', length);
    return end != NULL && host_parse(text + bracket, (size_t)(end - text) - bracket, host);
}

void edge_follow(const struct edge *edge, u128 peer, const char *value, size_t length, u128 *host)
{
    for (size_t start = 0, end = 0; start < length; start = end + 1) {
        for (end = start; end < length && value[end] != ',' && !isblank((uint8_t)value[end]);) {
            end++;
        }
        u128 hop = 0;
        if (end == start) {
            continue;
        }
        if (!read_hop(value + start, end - start, &hop)) {
            *host = peer; /* Nothing to its left can be believed. */
        } else if (*host == peer || !networks_contain_host(&edge->proxies, hop)) {
            *host = hop;
        }
    }
}

static const struct request *request_of(const struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct request, exchange);
}

u128 edge_host(const struct exchange *exchange)
{
    const struct request *request = request_of(exchange);
    return request->head.forwarded != NULL ? *request->head.forwarded : request->peer->host;
}

const char *edge_bearer(const struct exchange *exchange)
{
    return request_of(exchange)->head.bearer;
}

static const char *find_origin(const struct edge *edge, const char *value, size_t length)
{
    for (size_t at = 0; at < edge->origins.size;) {
        const char *origin = (const char *)edge->origins.data + at;
        if (strcmp(origin, "*") == 0 ||
            (strlen(origin) == length && memcmp(origin, value, length) == 0)) {
            return origin;
        }
        at += strlen(origin) + 1;
    }
    return NULL;
}

void edge_read_header(struct request *request, const char *name, size_t name_length,
                      const char *value, size_t length)
{
    const struct edge *edge = request->peer->server->options.edge;
    struct request_head *head = &request->head;
    u128 peer = request->peer->host;
    if (HTTP_IS(name, name_length, "origin")) {
        head->allowed_origin = find_origin(edge, value, length);
    } else if (HTTP_IS(name, name_length, "x-forwarded-for") &&
               networks_contain_host(&edge->proxies, peer)) {
        if (head->forwarded == NULL) {
            head->forwarded = arena_allocate(&request->exchange.arena, sizeof peer);
            *head->forwarded = peer;
        }
        edge_follow(edge, peer, value, length, head->forwarded);
    }
}

void edge_add_fields(struct request *request)
{
    request_add_field(request, "cache-control", "no-store");
    request_add_field(request, "x-content-type-options", "nosniff");
    if (request->head.allowed_origin != NULL) {
        request_add_field(request, "access-control-allow-origin", request->head.allowed_origin);
        request_add_field(request, "access-control-expose-headers",
                          "Retry-After, RateLimit, RateLimit-Policy");
        request_add_field(request, "vary", "Origin");
    }
}

static void answer_preflight(struct exchange *exchange)
{
    struct request *request = CONTAINER_OF(exchange, struct request, exchange);
    if (request->head.allowed_origin == NULL) {
        request_refuse(request, REFUSAL_FORBIDDEN, "this Origin is not in PUBLIC_CORS_ORIGINS");
        return;
    }
    request_add_field(request, "access-control-allow-methods", "GET, POST");
    request_add_field(request, "access-control-allow-headers",
                      "Authorization, Content-Type, Idempotency-Key, Request-Timeout-Ms");
    request_add_field(request, "access-control-max-age", "7200");
    exchange_output(exchange);
    exchange_respond(exchange, 200, "text/plain");
}

const struct route edge_preflight = {ROUTE_HTTP, "OPTIONS", "*", .handle = answer_preflight};
