#include "api/http/probes.h"

#include "base/memory.h"
#include "base/metrics.h"

static const char plain_text[] = "text/plain; charset=utf-8";

void api_probes_show_metrics(struct exchange *exchange)
{
    metrics_render(exchange_output(exchange));
    exchange_respond(exchange, 200, "text/plain; version=0.0.4; charset=utf-8");
}

/* Liveness ignores the ledger: restarting lastro would not bring it back. */
static void show_liveness(struct exchange *exchange)
{
    buffer_append_text(exchange_output(exchange), "ok\n");
    exchange_respond(exchange, 200, plain_text);
}

bool api_probes_check_readiness(const struct api *api, struct error *why)
{
    struct gateway_health health = api_health(api);
    if (health.ready) {
        return true;
    }
    const char *obstacle = api_obstacle(api);
    if (health.draining) {
        error_set(why, "this instance is shutting down");
    } else if (obstacle != NULL) {
        error_set(why, "%s", obstacle);
    } else if (health.replaced) {
        error_set(why, "the ledger has been emptied or replaced");
    } else if (health.death != NULL) {
        error_set(why, "the ledger session died: %s", health.death);
    } else {
        error_set(why, health.started ? "the ledger is not answering"
                                      : "the ledger has not answered yet");
    }
    return false;
}

static void show_readiness(struct exchange *exchange)
{
    struct error why;
    if (api_probes_check_readiness(exchange->route->context, &why)) {
        buffer_append_text(exchange_output(exchange), "ready\n");
        exchange_respond(exchange, 200, plain_text);
        return;
    }
    exchange_fail(exchange, &(struct problem){.http_status = 503,
                                              .grpc_status = GRPC_UNAVAILABLE,
                                              .code = "not_ready",
                                              .detail = why.message});
}

void api_probes_add_routes(struct router *router, struct api *api)
{
    const struct route routes[] = {
        {ROUTE_HTTP, "GET", "/metrics", .handle = api_probes_show_metrics},
        {ROUTE_HTTP, "GET", "/healthz", .handle = show_liveness},
        {ROUTE_HTTP, "GET", "/readyz", .handle = show_readiness, .context = api},
    };
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        router_add(router, &routes[i]);
    }
}
