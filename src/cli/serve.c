/* The gateway, and on top of it all that needs PostgreSQL. */
#include "api/http/events.h"
#include "api/http/money/routes.h"
#include "api/http/public/public.h"
#include "api/http/rail.h"
#include "api/http/webhooks.h"
#include "base/clock.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/database.h"
#include "cli/service.h"
#include "events/broker.h"
#include "events/consumer.h"
#include "events/echo.h"
#include "events/jetstream.h"
#include "events/relay.h"
#include "money/binding.h"
#include "money/books/checkpoints.h"
#include "money/credit.h"
#include "money/executor.h"
#include "money/ids.h"
#include "money/notice.h"
#include "money/reconcile/reconciler.h"
#include "money/recovery.h"
#include "money/requests.h"
#include "money/resolution.h"
#include "money/verdict.h"

struct serve {
    struct service service;
    struct database database;
    struct db_pool *pool;
    struct worker_routes *routes;
    struct event_relay *relay;
    struct inbox *inbox;
    struct rail_route rail;
    struct consumer *consumer;
    struct jetstream *jetstream;
    struct webhooks *webhooks;
    struct public_api public;
    struct money money;
    struct executor *executor;
    struct db_task *recovery;
    struct reconciler *reconciler;
    struct db_task *checkpoints;
};

static bool check_settings(const struct settings *settings, struct error *error)
{
    return database_check(settings, error) &&
           (settings->nats_url == NULL || broker_check(settings, error));
}

static bool pause_unless_stopped(void *context, uint64_t duration_ms)
{
    struct service *service = context;
    loop_run_until(&service->loop, NULL, NULL, duration_ms);
    return service->stop_signals == 0;
}

static bool bind_to_ledger(struct serve *serve, const struct settings *settings,
                           struct error *error)
{
    struct service *service = &serve->service;
    if (!gateway_driver_connect(service->driver, settings->connect_timeout_ms, error)) {
        return false;
    }
    gateway_set_fence(service->gateway, id_fence(serve->money.ledger));
    serve->money.bridge = bridge_open(&service->loop, service->gateway);
    struct db *db = db_open(serve->database.url, "migration");
    db_start(db, clock_monotonic_ns() + settings->database_start_timeout_ms * NS_PER_MS);
    bool bound = binding_establish(&serve->money, db, error);
    db_close(db);
    return bound;
}

static const char *find_obstacle(void *relay)
{
    return event_relay_has_database(relay) ? NULL : "the database is not answering";
}

static bool start_inbox(struct serve *serve, const struct settings *settings, struct error *error)
{
    serve->inbox = inbox_create(serve->pool, serve->relay, settings);
    inbox_add_handler(serve->inbox, &echo_handler);
    credit_add_handlers(serve->inbox, &serve->money);
    resolution_add_handlers(serve->inbox, &serve->money);
    notice_add_handler(serve->inbox, &serve->money);
    verdict_add_handlers(serve->inbox, &serve->money);
    serve->rail = (struct rail_route){serve->inbox, .deadline_ms = settings->money_deadline_ms};
    rail_route_add(serve->service.routers[SERVICE_HTTP], &serve->rail);
    api_events_add_routes(serve->routes);
    if (settings->nats_url == NULL) {
        return true;
    }
    serve->consumer = consumer_start(serve->inbox, settings, error);
    return serve->consumer != NULL;
}

static bool start_public(struct serve *serve, const struct settings *settings, struct error *error)
{
    struct service *service = &serve->service;
    serve->public = (struct public_api){
        .settings = settings,
        .money = &serve->money,
        .operator_router = service->routers[SERVICE_HTTP],
        .operator_routes = serve->routes,
        .router = service_has_public(service) ? service->routers[SERVICE_PUBLIC] : NULL,
    };
    return public_api_start(&serve->public, &service->loop, serve->pool, serve->database.url,
                            error);
}

/* Sinks and routes go between the relay's creation and its start. */
static bool start(struct serve *serve, const struct settings *settings, struct error *error)
{
    struct service *service = &serve->service;
    uint32_t worker_count = (uint32_t)settings->database_pool_size;
    serve->pool = db_pool_start(&service->loop, serve->database.url, worker_count,
                                (uint32_t)settings->database_queue_max);
    serve->routes = worker_routes_create(service->routers[SERVICE_HTTP], serve->pool, worker_count,
                                         settings->database_deadline_ms);
    serve->relay =
        event_relay_create(serve->database.url, settings, requests_screen(&serve->money));
    api_require(service->api, find_obstacle, serve->relay);

    if (settings->nats_url != NULL) {
        serve->jetstream = jetstream_start(serve->database.url, settings, serve->relay, error);
        if (serve->jetstream == NULL) {
            return false;
        }
    }

    serve->webhooks = webhooks_start(serve->database.url, settings, serve->relay, error);
    if (serve->webhooks == NULL) {
        return false;
    }
    webhook_routes_add(serve->routes, serve->webhooks);

    event_relay_start(serve->relay);
    serve->money.relay = serve->relay;
    serve->executor = executor_start(serve->database.url, &serve->money);
    serve->checkpoints = checkpoints_start(serve->database.url, &serve->money);
    serve->recovery = recovery_start(serve->database.url, &serve->money);
    serve->reconciler = reconciler_start(serve->database.url, &serve->money);
    money_routes_add_all(serve->routes, &serve->money);
    return start_inbox(serve, settings, error) && start_public(serve, settings, error);
}

/* In the order that events flow: what feeds the pool, the pool, the relay, then the sinks. */
static void stop(struct serve *serve)
{
    consumer_stop(serve->consumer, &serve->service.loop);
    public_api_stop(&serve->public);
    db_pool_stop(serve->pool);
    db_hurry();
    if (serve->money.bridge != NULL) {
        /* First, so that no task is left waiting for the loop. */
        bridge_close(serve->money.bridge);
        executor_stop(serve->executor);
        db_task_destroy(serve->checkpoints);
        db_task_destroy(serve->recovery);
        reconciler_destroy(serve->reconciler);
    }
    if (serve->relay != NULL) {
        event_relay_stop(serve->relay);
    }
    jetstream_stop(serve->jetstream);
    webhooks_stop(serve->webhooks);
    if (serve->money.bridge != NULL) {
        bridge_destroy(serve->money.bridge); /* The sinks' screen uses it too. */
    }

    service_close(&serve->service);
    event_relay_destroy(serve->relay);
    inbox_destroy(serve->inbox);
    public_api_release(&serve->public);
    worker_routes_destroy(serve->routes);
    broker_finish();
    database_close(&serve->database);
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    struct serve serve = {0};
    memory_keep_for_batches();
    if (!money_configure(&serve.money, settings, error)) {
        return EXIT_USAGE;
    }
    if (!check_settings(settings, error)) {
        return EXIT_FAILED;
    }
    bool served =
        service_open(&serve.service, settings, error) &&
        database_open(&serve.database, settings, pause_unless_stopped, &serve.service, error) &&
        bind_to_ledger(&serve, settings, error) && start(&serve, settings, error) &&
        service_run(&serve.service, error);
    stop(&serve);
    return served || serve.service.stop_signals > 0 ? EXIT_OK : EXIT_FAILED;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "run the gateway and, on PostgreSQL, the money path and its events",
    .example = "LASTRO_ISPB=12345678 lastro serve --data ./data",
    .settings_groups = SETTINGS_REPORT | SETTINGS_CLUSTER | SETTINGS_SERVER | SETTINGS_SERVE,
    .run = run,
};
