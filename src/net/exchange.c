#include "net/exchange.h"

#include <stdio.h>

#include "base/assert.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/u128.h"
#include "net/http.h"
#include "net/request.h"

enum {
    DETAIL_BYTES_MAX = 1024, /* Escaped, it still fits the 8 KiB of trailers that clients take. */
    SMALL_REPLY_BYTES = 4096,
};

/* One for all exchanges, since each answer is passed on before the next is begun. */
static struct buffer output;

static struct request *request_of(struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct request, exchange);
}

struct buffer *exchange_output(struct exchange *exchange)
{
    (void)exchange;
    output.size = 0;
    return &output;
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
    request_add_field(request_of(exchange), name, value);
}

/* From here on the request holds only what is still to be sent. */
static void mark_answered(struct request *request)
{
    request->phase = REQUEST_ANSWERED;
    request->waiting = false;
    arena_release(&request->exchange.arena);
    buffer_release(&request->body);
}

unsigned exchange_scopes(struct exchange *exchange)
{
    return request_of(exchange)->head.scopes;
}

/* A route that needs no token may still write, as those of the public listener do. */
static bool only_reads(const struct route *route)
{
    return route->scope == SCOPE_READ ||
           (route->scope == SCOPE_NONE &&
            (route->kind == ROUTE_GRPC || strcmp(route->method, "GET") == 0));
}

void exchange_respond(struct exchange *exchange, int http_status, const char *content_type)
{
    struct request *request = request_of(exchange);
    struct peer *peer = request->peer;
    ASSERT(request->phase == REQUEST_HANDLING);

    /* A read can be asked again. The answer to anything else is kept, whatever it costs. */
    if (output.size > SMALL_REPLY_BYTES && only_reads(exchange->route) &&
        !budget_has_room(&peer->budget, output.size, peer_now_ms(peer))) {
        request->phase = REQUEST_ANSWERED;
        request_refuse(request, REFUSAL_OVERLOADED, "too many replies are waiting to be read");
        return;
    }
    mark_answered(request);
    if (request->grpc) {
        http2_send_grpc(request, &output);
    } else {
        peer->protocol->respond(request, http_status, content_type, &output);
    }
    output.size = 0;
}

void exchange_send_message(struct exchange *exchange)
{
    struct request *request = request_of(exchange);
    ASSERT(request->phase == REQUEST_HANDLING && request_is_open_ended(request));
    http2_send_grpc(request, &output);
    output.size = 0;
}

static void add_number_field(struct request *request, const char *name, uint64_t value)
{
    char text[U128_TEXT_BYTES];
    u128_format(value, text);
    request_add_field(request, name, text);
}

static void add_grpc_status(struct request *request, const struct problem *problem,
                            const char *detail)
{
    char encoded[3 * DETAIL_BYTES_MAX + 1];
    char *next = encoded;
    for (const unsigned char *at = (const unsigned char *)detail; *at != '\0'; at++) {
        /* A field may neither start nor end with a space. */
        bool edge = *at == ' ' && (next == encoded || at[1] == '\0');
        if (*at < ' ' || *at > '~' || *at == '%' || edge) {
            next += sprintf(next, "%%%02X", *at);
        } else {
            *next++ = (char)*at;
        }
    }
    *next = '\0';
    add_number_field(request, "grpc-status", problem->grpc_status);
    request_add_field(request, "grpc-message", encoded);
    request_add_field(request, "lastro-code", problem->code);
    if (problem->not_sent) {
        request_add_field(request, "lastro-not-sent", "true");
    }
}

/* Only the detail needs escaping. */
static void write_problem(const struct problem *problem, const json_t *detail, struct buffer *out)
{
    char status[U128_TEXT_BYTES];
    u128_format((u128)problem->http_status, status);
    const char *const parts[] = {
        "{\"type\":\"about:blank\",\"title\":\"",
        http_reason(problem->http_status),
        "\",\"status\":",
        status,
        ",\"code\":\"",
        problem->code,
        "\",\"not_sent\":",
        problem->not_sent ? "true" : "false",
        problem->members != NULL ? problem->members : "",
        ",\"detail\":",
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append_text(out, parts[i]);
    }
    json_append(out, detail);
    buffer_append_text(out, "}\n");
}

void exchange_fail(struct exchange *exchange, const struct problem *problem)
{
    struct request *request = request_of(exchange);
    char text[DETAIL_BYTES_MAX + 1];
    snprintf(text, sizeof text, "%s", problem->detail != NULL ? problem->detail : "");
    json_t *detail = json_message(text);
    if (problem->retry_after_s > 0) {
        add_number_field(request, "retry-after", problem->retry_after_s);
    }
    if (problem->http_status == 401 && request->peer->server->options.edge != NULL) {
        request_add_field(request, "www-authenticate", "Bearer realm=\"lastro\"");
    }
    if (request->grpc) {
        add_grpc_status(request, problem, json_string_value(detail));
        mark_answered(request);
        http2_send_grpc(request, NULL);
    } else {
        int status = problem->http_status;
        write_problem(problem, detail, exchange_output(exchange));
        mark_answered(request);
        request->peer->protocol->respond(request, status, "application/problem+json", &output);
        output.size = 0;
    }
    json_decref(detail);
}
