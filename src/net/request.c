#include "net/request.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/metrics.h"

/* Requests come and go in bursts that overflow malloc's own cache. AddressSanitizer would not see
 * the misuse of a spare one, so it gets none. */
#ifdef __SANITIZE_ADDRESS__
#define SPARES_MAX 0
#else
#define SPARES_MAX 2048
#endif

static struct request *spares[SPARES_MAX + 1];
static int spare_count;

struct request *request_create(struct peer *peer)
{
    struct request *request =
        spare_count > 0 ? spares[--spare_count] : memory_allocate(sizeof *request);
    memset(request, 0, offsetof(struct request, arena_memory));
    request->peer = peer;
    request->started_ms = peer_now_ms(peer);
    request->exchange.caller = connection_descriptor(peer->connection);
    arena_init(&request->exchange.arena, request->arena_memory, sizeof request->arena_memory);
    list_push_back(&peer->requests, &request->link);
    peer->established = true;
    request_account(request);
    return request;
}

void request_abandon(struct request *request)
{
    bool handling = request->phase == REQUEST_HANDLING;
    request->phase = REQUEST_ANSWERED;
    if (handling && request->exchange.abandoned != NULL) {
        request->exchange.abandoned(&request->exchange);
    }
}

void request_destroy(struct request *request)
{
    ASSERT(request->phase != REQUEST_HANDLING);
    list_remove(&request->link);
    budget_charge(&request->peer->budget, &request->charged, 0);
    arena_release(&request->exchange.arena);
    buffer_release(&request->body);
    buffer_release(&request->fields);
    buffer_release(&request->reply);
    if (spare_count < SPARES_MAX) {
        spares[spare_count++] = request;
    } else {
        free(request);
    }
}

bool request_is_open_ended(const struct request *request)
{
    const struct route *route = request->exchange.route;
    return route != NULL && (route->kind == ROUTE_GRPC_STREAM || route->kind == ROUTE_GRPC_WATCH);
}

void request_account(struct request *request)
{
    /* A call that a handler will answer is bounded by the handler's own limits. */
    bool handling = request->phase == REQUEST_HANDLING;
    size_t overhead = handling && !request_is_open_ended(request) ? 0 : REQUEST_OVERHEAD_BYTES;
    size_t buffered = request->body.size + request->reply.size;
    budget_charge(&request->peer->budget, &request->charged, overhead + buffered);

    bool waiting = !handling || buffered > 0;
    if (waiting && !request->waiting) {
        request->waiting_since_ms = peer_now_ms(request->peer);
    }
    request->waiting = waiting;
}

void request_add_field(struct request *request, const char *name, const char *value)
{
    buffer_append(&request->fields, name, strlen(name) + 1);
    buffer_append(&request->fields, value, strlen(value) + 1);
}

bool request_next_field(const struct request *request, const char **name, const char **value)
{
    const char *start = (const char *)request->fields.data;
    *name = *name == NULL ? start : *value + strlen(*value) + 1;
    if (start == NULL || *name == start + request->fields.size) {
        return false;
    }
    *value = *name + strlen(*name) + 1;
    return true;
}

void request_refuse(struct request *request, enum refusal refusal, const char *format, ...)
{
    char detail[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);

    struct problem problem = *refusal_problem(refusal);
    problem.detail = detail;
    metric_add(request->peer->server->refusals[refusal], 1);
    request_abandon(request);
    exchange_fail(&request->exchange, &problem);
}

/* False if the request has been refused. */
static bool check_size(struct request *request, uint64_t size)
{
    bool open = request->exchange.route->scope == SCOPE_NONE;
    uint64_t limit = open ? REQUEST_OPEN_BODY_BYTES_MAX : REQUEST_BODY_BYTES_MAX;
    if (size > limit + (request->grpc ? GRPC_PREFIX_BYTES : 0)) {
        request_refuse(request, REFUSAL_BODY_TOO_LARGE,
                       "the %s passes the limit of %llu bytes (%s)",
                       request->grpc ? "message" : "body", (unsigned long long)limit,
                       open ? "64 KiB" : "8 MiB");
        return false;
    }
    return true;
}

/* False if the request has been refused. */
static bool check_room(struct request *request, size_t extra)
{
    if (!budget_has_room(&request->peer->budget, extra, peer_now_ms(request->peer))) {
        request_refuse(request, REFUSAL_OVERLOADED,
                       "too many bytes of unfinished requests and unread replies are held");
        return false;
    }
    return true;
}

void request_end_head(struct request *request)
{
    if (request_admit(request) && check_size(request, request->head.content_length) &&
        check_room(request, request->head.content_length)) {
        /* A stream may stay silent for as long as it likes, but not in the middle of a message. */
        bool streams = request->exchange.route->kind == ROUTE_GRPC_STREAM;
        request->phase = streams ? REQUEST_HANDLING : REQUEST_BODY;
        request_account(request);
    }
}

static void handle(struct request *request, const uint8_t *body, size_t size)
{
    struct exchange *exchange = &request->exchange;
    if (request->head.has_timeout) {
        uint64_t spent_ns = (peer_now_ms(request->peer) - request->started_ms) * NS_PER_MS;
        if (spent_ns >= request->head.timeout_ns) {
            request_refuse(request, REFUSAL_DEADLINE,
                           "the timeout ran out before the request arrived whole");
            return;
        }
        exchange->timeout_ns = request->head.timeout_ns - spent_ns;
    }
    exchange->body = body != NULL ? body : (const uint8_t *)"";
    exchange->body_size = size;
    request->phase = REQUEST_HANDLING;
    request_account(request);
    exchange->route->handle(exchange);
}

/* The size of a gRPC message with its prefix, which must be there. */
static uint64_t framed_size(const uint8_t *prefix)
{
    uint32_t size;
    memcpy(&size, prefix + 1, sizeof size);
    return (uint64_t)be32toh(size) + GRPC_PREFIX_BYTES;
}

/* False if the request has been refused. */
static bool check_prefix(struct request *request, const uint8_t *prefix)
{
    if (prefix[0] == 1) {
        request_add_field(request, "grpc-accept-encoding", "identity");
        request_refuse(request, REFUSAL_ENCODING, "compressed messages are not supported");
        return false;
    }
    if (prefix[0] != 0) {
        request_refuse(request, REFUSAL_MALFORMED, "the body is not a gRPC message");
        return false;
    }
    return check_size(request, framed_size(prefix));
}

static void handle_stream_messages(struct request *request)
{
    /* Taken from the request, because an answer releases the request's own. */
    struct buffer body = request->body;
    request->body = (struct buffer){0};
    size_t done = 0;
    while (request->phase == REQUEST_HANDLING && body.size - done >= GRPC_PREFIX_BYTES &&
           check_prefix(request, body.data + done) &&
           framed_size(body.data + done) <= body.size - done && check_room(request, 0)) {
        size_t size = framed_size(body.data + done);
        handle(request, body.data + done + GRPC_PREFIX_BYTES, size - GRPC_PREFIX_BYTES);
        done += size;
    }
    if (request->phase == REQUEST_HANDLING && done < body.size) {
        body.size -= done;
        if (done > 0) {
            memmove(body.data, body.data + done, body.size);
        }
        request->body = body;
    } else {
        buffer_release(&body);
    }
    request_account(request);
}

void request_add_body(struct request *request, const uint8_t *bytes, size_t size)
{
    struct buffer *body = &request->body;
    if (request->phase == REQUEST_ANSWERED || size == 0) {
        return;
    }
    bool streams = request->exchange.route->kind == ROUTE_GRPC_STREAM;
    if ((!streams && !check_size(request, body->size + size)) || !check_room(request, size)) {
        return;
    }
    buffer_append(body, bytes, size);
    request_account(request);
    if (streams) {
        handle_stream_messages(request);
    } else if (request->grpc && body->size >= GRPC_PREFIX_BYTES) {
        check_prefix(request, body->data);
    }
}

static void handle_whole(struct request *request, const uint8_t *body, size_t size)
{
    if (!request->grpc) {
        handle(request, body, size);
    } else if (size >= GRPC_PREFIX_BYTES && !check_prefix(request, body)) {
        return;
    } else if (size >= GRPC_PREFIX_BYTES && framed_size(body) == size) {
        handle(request, body + GRPC_PREFIX_BYTES, size - GRPC_PREFIX_BYTES);
    } else {
        request_refuse(request, REFUSAL_MALFORMED, "the call must carry exactly one whole message");
    }
}

void request_end_body(struct request *request, const uint8_t *bytes, size_t size)
{
    if (request->phase == REQUEST_BODY && request->body.size == 0) {
        /* The usual case: all of it came at once, and is used where it lies. */
        if (check_size(request, size)) {
            handle_whole(request, bytes, size);
        }
        return;
    }
    request_add_body(request, bytes, size);
    if (request->phase == REQUEST_ANSWERED) {
        return;
    }
    struct buffer body = request->body;
    request->body = (struct buffer){0};
    if (request->exchange.route->kind != ROUTE_GRPC_STREAM) {
        handle_whole(request, body.data, body.size);
    } else if (body.size > 0) {
        request_refuse(request, REFUSAL_MALFORMED, "the stream ends inside a message");
    } else {
        request_abandon(request);
        http2_send_grpc(request, NULL);
    }
    buffer_release(&body);
}
