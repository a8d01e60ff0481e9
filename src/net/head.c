/* The first half of a request: what its headers say, and whether to let it in. */
#include <strings.h>

#include "base/clock.h"
#include "base/u128.h"
#include "net/edge.h"
#include "net/http.h"
#include "net/request.h"
#include "net/tokens.h"

enum { QUOTED_PATH_BYTES_MAX = 200 };

/* Longer timeouts are cut to this, so that no sum with one overflows. */
#define TIMEOUT_NS_MAX (NS_PER_S * 3600 * 24 * 365)

static bool starts_with(const char *text, size_t length, const char *prefix)
{
    size_t size = strlen(prefix);
    return length >= size &&
           (memcmp(text, prefix, size) == 0 || strncasecmp(text, prefix, size) == 0);
}

static void find_fault(struct request_head *head, enum refusal refusal, const char *fault)
{
    if (head->fault == NULL) {
        head->fault = fault;
        head->fault_refusal = refusal;
    }
}

void request_set_method(struct request *request, const char *method, size_t length)
{
    size_t room = sizeof request->head.method - 1;
    memcpy(request->head.method, method, length < room ? length : room);
}

static const char *copy_text(struct request *request, const char *text, size_t length)
{
    return arena_copy_text(&request->exchange.arena, text, length);
}

void request_set_target(struct request *request, const char *target, size_t length)
{
    const char *query = memchr(target, '?', length);
    const char *end = query != NULL ? query : target + length;
    if (query != NULL && length <= REQUEST_HEAD_BYTES_MAX) {
        request->exchange.query =
            copy_text(request, query + 1, length - (size_t)(query + 1 - target));
    }
    const char *scheme_end =
        target[0] != '/' ? memmem(target, (size_t)(end - target), "://", 3) : NULL;
    if (scheme_end != NULL) {
        /* The whole URL, as a proxy may send it. */
        const char *slash = memchr(scheme_end + 3, '/', (size_t)(end - scheme_end - 3));
        target = slash != NULL ? slash : end;
    }
    length = (size_t)(end - target);
    const struct route *routes = router_find(request->peer->server->options.router, target, length);
    request->head.routes = routes;
    if (routes != NULL) {
        bool has_parameters = strchr(routes->path, '{') != NULL && length <= REQUEST_HEAD_BYTES_MAX;
        request->exchange.path = has_parameters ? copy_text(request, target, length) : routes->path;
    } else {
        length = length < QUOTED_PATH_BYTES_MAX ? length : QUOTED_PATH_BYTES_MAX;
        request->head.unknown_path = copy_text(request, target, length);
    }
}

static void read_authorization(struct request *request, const char *value, size_t length)
{
    const struct server_options *options = &request->peer->server->options;
    if (request->head.has_authorization) {
        find_fault(&request->head, REFUSAL_MALFORMED, "there are two Authorization headers");
    }
    request->head.has_authorization = true;
    if (starts_with(value, length, "Bearer ")) {
        size_t start = sizeof "Bearer " - 1;
        while (start < length && value[start] == ' ') {
            start++;
        }
        if (options->edge != NULL) {
            request->head.bearer = copy_text(request, value + start, length - start);
        } else if (options->tokens != NULL) {
            request->head.scopes = tokens_scopes(options->tokens, value + start, length - start,
                                                 request->exchange.principal);
        }
    }
}

/* With several timeouts, the shortest holds. */
static bool read_timeout(struct request_head *head, const char *digits, size_t length,
                         uint64_t unit_ns)
{
    u128 count = 0;
    if (unit_ns == 0 || !u128_parse(digits, length, &count)) {
        return false;
    }
    uint64_t timeout_ns = TIMEOUT_NS_MAX;
    if (count < TIMEOUT_NS_MAX && count * unit_ns < TIMEOUT_NS_MAX) {
        timeout_ns = (uint64_t)count * unit_ns;
    }
    if (!head->has_timeout || timeout_ns < head->timeout_ns) {
        head->timeout_ns = timeout_ns;
    }
    head->has_timeout = true;
    return true;
}

static uint64_t grpc_unit_ns(char unit)
{
    static const char units[] = "numSMH";
    static const uint64_t sizes[] = {1, 1000, NS_PER_MS, NS_PER_S, 60 * NS_PER_S, 3600 * NS_PER_S};
    const char *found = memchr(units, unit, sizeof units - 1);
    return found != NULL ? sizes[found - units] : 0;
}

static bool is_grpc_type(const char *value, size_t length)
{
    const char *parameters = memchr(value, ';', length);
    length = parameters != NULL ? (size_t)(parameters - value) : length;
    return HTTP_IS(value, length, "application/grpc") ||
           HTTP_IS(value, length, "application/grpc+proto");
}

static void read_webhook_header(struct request *request, const char *name, size_t name_length,
                                const char *value, size_t length)
{
    struct exchange *exchange = &request->exchange;
    const char **place =
        HTTP_IS(name, name_length, "webhook-id")          ? &exchange->webhook_id
        : HTTP_IS(name, name_length, "webhook-timestamp") ? &exchange->webhook_timestamp
        : HTTP_IS(name, name_length, "webhook-signature") ? &exchange->webhook_signature
                                                          : NULL;
    if (place != NULL && *place == NULL && length <= REQUEST_HEAD_BYTES_MAX) {
        *place = copy_text(request, value, length);
    }
}

void request_add_header(struct request *request, const char *name, size_t name_length,
                        const char *value, size_t length)
{
    struct request_head *head = &request->head;
    u128 number = 0;
    if (HTTP_IS(name, name_length, "authorization")) {
        read_authorization(request, value, length);
    } else if (HTTP_IS(name, name_length, "content-type")) {
        head->is_grpc = is_grpc_type(value, length);
    } else if (HTTP_IS(name, name_length, "content-length")) {
        /* Both parsers refuse a malformed one. */
        u128_parse(value, length, &number);
        head->content_length = number < UINT64_MAX ? (uint64_t)number : UINT64_MAX;
    } else if (HTTP_IS(name, name_length, "grpc-timeout")) {
        if (length < 2 || !read_timeout(head, value, length - 1, grpc_unit_ns(value[length - 1]))) {
            find_fault(head, REFUSAL_INVALID_TIMEOUT,
                       "grpc-timeout must be digits and a unit, such as 1500m");
        }
    } else if (HTTP_IS(name, name_length, "request-timeout-ms")) {
        if (!read_timeout(head, value, length, NS_PER_MS)) {
            find_fault(head, REFUSAL_INVALID_TIMEOUT,
                       "Request-Timeout-Ms must be a whole number of milliseconds, such as 1500");
        }
    } else if (HTTP_IS(name, name_length, "idempotency-key")) {
        if (request->exchange.idempotency_key != NULL) {
            find_fault(head, REFUSAL_MALFORMED, "there are two Idempotency-Key headers");
        } else if (length <= REQUEST_HEAD_BYTES_MAX) {
            request->exchange.idempotency_key = copy_text(request, value, length);
        }
    } else if (starts_with(name, name_length, "webhook-")) {
        read_webhook_header(request, name, name_length, value, length);
    } else if (HTTP_IS(name, name_length, "content-encoding")) {
        if (length > 0 && !(length == 8 && starts_with(value, length, "identity"))) {
            find_fault(head, REFUSAL_ENCODING,
                       "Content-Encoding is not supported; send the body uncompressed");
        }
    } else if (request->peer->server->options.edge != NULL) {
        edge_read_header(request, name, name_length, value, length);
    }
}

static bool route_takes(const struct route *route, const char *method)
{
    return strcmp(route->method, method) == 0 ||
           (strcmp(method, "HEAD") == 0 && strcmp(route->method, "GET") == 0);
}

static void refuse_method(struct request *request)
{
    struct buffer allowed = {0};
    for (const struct route *route = request->head.routes; route; route = router_next(route)) {
        buffer_format(&allowed, "%s%s%s", allowed.size > 0 ? ", " : "", route->method,
                      route_takes(route, "HEAD") ? ", HEAD" : "");
    }
    request_add_field(request, "allow", (const char *)allowed.data);
    request_refuse(request, REFUSAL_METHOD, "%s takes %s, not %s", request->head.routes->path,
                   (const char *)allowed.data, request->head.method);
    buffer_release(&allowed);
}

/* NULL if the request has been refused. */
static const struct route *choose_route(struct request *request)
{
    const struct request_head *head = &request->head;
    const struct route *route = head->routes;
    if (route == NULL || (request->grpc && route->kind == ROUTE_HTTP)) {
        const char *path = route != NULL ? route->path : head->unknown_path;
        request_refuse(request, REFUSAL_NO_ROUTE, "there is no %s %s",
                       request->grpc ? "gRPC method" : "route", path != NULL ? path : "for that");
        return NULL;
    }
    if (request->peer->server->options.edge != NULL && strcmp(head->method, "OPTIONS") == 0) {
        return &edge_preflight;
    }
    while (route != NULL && !route_takes(route, head->method)) {
        route = router_next(route);
    }
    if (route == NULL) {
        refuse_method(request);
    } else if (route->kind != ROUTE_HTTP && !request->grpc) {
        request_refuse(request, REFUSAL_MEDIA_TYPE,
                       "%s is a gRPC method: it needs HTTP/2 and Content-Type application/grpc",
                       route->path);
        return NULL;
    }
    return route;
}

static bool authorize(struct request *request, enum scope needed)
{
    const struct request_head *head = &request->head;
    if (head->scopes != 0) {
        budget_trust(&request->peer->budget);
    }
    if ((head->scopes & needed) == needed) {
        return true;
    }
    if (head->scopes != 0) {
        request_add_field(request, "www-authenticate", "Bearer error=\"insufficient_scope\"");
        request_refuse(request, REFUSAL_FORBIDDEN, "this call needs a token with the %s scope",
                       needed == SCOPE_READ    ? "read"
                       : needed == SCOPE_WRITE ? "write"
                       : needed == SCOPE_RAIL  ? "rail"
                                               : "admin");
    } else if (head->has_authorization) {
        request_add_field(request, "www-authenticate", "Bearer error=\"invalid_token\"");
        request_refuse(request, REFUSAL_UNAUTHENTICATED,
                       "the Authorization header is not \"Bearer\" and a known token");
    } else {
        request_add_field(request, "www-authenticate", "Bearer realm=\"lastro\"");
        request_refuse(request, REFUSAL_UNAUTHENTICATED,
                       "this call needs the header \"Authorization: Bearer TOKEN\"");
    }
    return false;
}

bool request_admit(struct request *request)
{
    const struct request_head *head = &request->head;
    request->grpc = head->is_grpc && request->peer->protocol == &http2_protocol;
    if (request->peer->server->options.edge != NULL) {
        edge_add_fields(request);
    }
    if (head->size > REQUEST_HEAD_BYTES_MAX) {
        request_refuse(request, REFUSAL_HEAD_TOO_LARGE, "the headers pass the limit of %d bytes",
                       REQUEST_HEAD_BYTES_MAX);
        return false;
    }
    const struct route *route = choose_route(request);
    if (route == NULL || !authorize(request, route->scope)) {
        return false;
    }
    if (head->fault != NULL) {
        request_refuse(request, head->fault_refusal, "%s", head->fault);
        return false;
    }
    request->exchange.route = route;
    return true;
}
