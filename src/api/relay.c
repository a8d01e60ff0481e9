#include "api/relay.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"

/* Lives in the exchange's arena. */
struct relay {
    struct gateway_call call;
    struct exchange *exchange;
    const struct codec *codec;
};

/* None is "not found", which only the ledger may say. */
static const struct {
    int http_status;
    enum grpc_status grpc_status;
    uint32_t retry_after_s;
} refusals[GATEWAY_ERROR_COUNT] = {
    [GATEWAY_INVALID_FILTER] = {400, GRPC_INVALID_ARGUMENT, 0},
    [GATEWAY_BATCH_TOO_LARGE] = {400, GRPC_INVALID_ARGUMENT, 0},
    [GATEWAY_UNSAFE_IMPORT] = {400, GRPC_INVALID_ARGUMENT, 0},
    [GATEWAY_FENCED] = {403, GRPC_PERMISSION_DENIED, 0},
    [GATEWAY_OVERLOADED] = {503, GRPC_RESOURCE_EXHAUSTED, 1},
    [GATEWAY_SHUTTING_DOWN] = {503, GRPC_UNAVAILABLE, 1},
    [GATEWAY_BREAKER_OPEN] = {503, GRPC_UNAVAILABLE, 1},
    [GATEWAY_DEADLINE_EXCEEDED] = {504, GRPC_DEADLINE_EXCEEDED, 0},
    [GATEWAY_UNAVAILABLE] = {503, GRPC_UNAVAILABLE, 1},
    [GATEWAY_STORAGE_FAILED] = {503, GRPC_UNAVAILABLE, 0},
};

void relay_refuse(struct exchange *exchange, enum gateway_error error, const char *detail)
{
    ASSERT(refusals[error].http_status != 0);
    exchange_fail(exchange, &(struct problem){
                                .http_status = refusals[error].http_status,
                                .grpc_status = refusals[error].grpc_status,
                                .code = gateway_error_name(error),
                                .detail = detail,
                                .not_sent = true,
                                .retry_after_s = refusals[error].retry_after_s,
                            });
}

void relay_refuse_invalid(struct exchange *exchange, const char *detail)
{
    exchange_fail(exchange, &(struct problem){
                                .http_status = 400,
                                .grpc_status = GRPC_INVALID_ARGUMENT,
                                .code = "invalid_request",
                                .detail = detail,
                                .not_sent = true,
                            });
}

/* The decoder stopped at what any ledger takes, but the caller needs this ledger's limit. */
static void refuse_too_many(struct exchange *exchange, enum ledger_operation operation)
{
    uint32_t batch_max = api_health(exchange->route->context).batch_max;
    uint32_t limit = ledger_events_max(operation, batch_max > 0 ? batch_max : LEDGER_BATCH_MAX);
    struct buffer detail = {0};
    buffer_format(&detail, "%s: the limit is %u in one call", codec_list_name(operation), limit);
    if (ledger_operations[operation].kind == LEDGER_LOOKUP) {
        buffer_format(&detail, ", or %d with allow_chunks", GATEWAY_CHUNKED_IDS_MAX);
    }
    relay_refuse(exchange, GATEWAY_BATCH_TOO_LARGE, (const char *)detail.data);
    buffer_release(&detail);
}

static void answer(struct gateway_call *call)
{
    struct relay *relay = CONTAINER_OF(call, struct relay, call);
    if (call->error != GATEWAY_OK) {
        relay_refuse(relay->exchange, call->error, call->detail);
        return;
    }
    relay->codec->encode(call, exchange_output(relay->exchange));
    exchange_respond(relay->exchange, 200, relay->codec->content_type);
}

static void cancel(struct exchange *exchange)
{
    struct relay *relay = exchange->handler_state;
    gateway_cancel(api_gateway(exchange->route->context), &relay->call);
}

void relay_call(struct exchange *exchange, const struct codec *codec)
{
    /* Before decoding, which counts against the caller's timeout. */
    uint64_t now_ns = clock_monotonic_ns();
    struct relay *relay = arena_allocate(&exchange->arena, sizeof *relay);
    *relay = (struct relay){.exchange = exchange, .codec = codec};
    struct gateway_call *call = &relay->call;
    call->operation = (enum ledger_operation)exchange->route->variant;

    struct error error;
    struct codec_input input = {.call = call, .arena = &exchange->arena, .error = &error};
    if (!codec->decode(&input, exchange->body, exchange->body_size)) {
        if (input.too_many) {
            refuse_too_many(exchange, call->operation);
        } else {
            relay_refuse_invalid(exchange, error.message);
        }
        return;
    }

    call->caller = exchange->caller;
    call->timeout_ns = exchange->timeout_ns;
    call->fenced = (exchange_scopes(exchange) & SCOPE_ADMIN) == 0;
    call->done = answer;
    if (!gateway_submit(api_gateway(exchange->route->context), call, now_ns)) {
        answer(call);
        return;
    }
    exchange->handler_state = relay;
    exchange->abandoned = cancel;
}

void relay_add_route(struct router *router, struct api *api, enum route_kind kind, const char *path,
                     enum ledger_operation operation, void (*handle)(struct exchange *exchange))
{
    bool writes = ledger_operations[operation].kind == LEDGER_CREATE;
    router_add(router, &(struct route){
                           .kind = kind,
                           .method = "POST",
                           .path = path,
                           .scope = writes ? SCOPE_WRITE : SCOPE_READ,
                           .handle = handle,
                           .context = api,
                           .variant = (int)operation,
                       });
}
