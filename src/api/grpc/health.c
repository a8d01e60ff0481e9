#include "api/grpc/health.h"

#include <grpc/health/v1/health.pb-c.h>
#include <lastro/ledger/v1/ledger.pb-c.h>

#include "api/grpc/message.h"
#include "api/relay.h"
#include "base/memory.h"

#define STATUS(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name

/* Lives in the exchange's arena. */
struct watch {
    struct api_watcher watcher;
    struct exchange *exchange;
};

/* NULL once the exchange has ended. */
static const char *read_service(struct exchange *exchange)
{
    const Grpc__Health__V1__HealthCheckRequest *request = message_unpack(
        exchange, &grpc__health__v1__health_check_request__descriptor, &exchange->arena);
    return request != NULL ? request->service : NULL;
}

/* The empty name stands for the whole server. */
static bool is_served(const char *service)
{
    return service[0] == '\0' || strcmp(service, lastro__ledger__v1__ledger__descriptor.name) == 0;
}

static void pack_status(struct exchange *exchange,
                        Grpc__Health__V1__HealthCheckResponse__ServingStatus status)
{
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status = status;
    message_pack(exchange, &response.base);
}

static void pack_readiness(struct exchange *exchange, bool ready)
{
    pack_status(exchange, ready ? STATUS(SERVING) : STATUS(NOT_SERVING));
}

void health_check(struct exchange *exchange)
{
    const char *service = read_service(exchange);
    if (service == NULL) {
        return;
    }
    if (!is_served(service)) {
        exchange_fail(exchange, &(struct problem){.http_status = 404,
                                                  .grpc_status = GRPC_NOT_FOUND,
                                                  .code = "unknown_service",
                                                  .detail = "service: there is no such service",
                                                  .not_sent = true});
        return;
    }
    pack_readiness(exchange, api_health(exchange->route->context).ready);
    exchange_respond(exchange, 200, "application/grpc");
}

static void report(struct api_watcher *watcher)
{
    struct watch *watch = CONTAINER_OF(watcher, struct watch, watcher);
    pack_readiness(watch->exchange, watcher->ready);
    exchange_send_message(watch->exchange);
}

static void stop_watching(struct exchange *exchange)
{
    struct watch *watch = exchange->handler_state;
    api_unwatch(exchange->route->context, &watch->watcher);
}

void health_watch(struct exchange *exchange)
{
    const char *service = read_service(exchange);
    if (service == NULL) {
        return;
    }
    if (!is_served(service)) {
        pack_status(exchange, STATUS(SERVICE_UNKNOWN));
        exchange_send_message(exchange);
        return;
    }
    struct watch *watch = arena_allocate(&exchange->arena, sizeof *watch);
    *watch = (struct watch){.watcher.report = report, .exchange = exchange};
    if (!api_watch(exchange->route->context, &watch->watcher)) {
        relay_refuse(exchange, GATEWAY_OVERLOADED, "too many health watches are open");
        return;
    }
    exchange->handler_state = watch;
    exchange->abandoned = stop_watching;
}
