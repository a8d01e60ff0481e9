#include "cli/simulate/hook.h"

#include "base/clock.h"
#include "base/memory.h"
#include "events/webhook/message.h"
#include "net/server.h"

enum { CONNECTIONS_MAX = 1024, REQUEST_TIMEOUT_MS = 10000, IDLE_TIMEOUT_MS = 300000 };

struct hook {
    struct rail *rail;
    struct router *router;
    struct server *server;
    uint8_t secret[WEBHOOK_SECRET_BYTES];
    struct list waiting;
};

/* In its exchange's arena. */
struct waiter {
    struct list link;
    struct exchange *exchange;
};

static void abandon(struct exchange *exchange)
{
    list_remove(exchange->handler_state);
}

static void receive(struct exchange *exchange)
{
    struct hook *hook = exchange->route->context;
    struct webhook_proof proof;
    webhook_proof_init(&proof, exchange->webhook_id, exchange->webhook_timestamp,
                       exchange->webhook_signature, exchange->body, exchange->body_size);
    bool is_genuine = webhook_verify(&proof, hook->secret, clock_wall_ns());
    webhook_proof_release(&proof);
    if (!is_genuine) {
        exchange_fail(exchange, &(struct problem){401, .code = "bad_signature",
                                                  .detail = "it is not signed with this secret"});
        return;
    }
    rail_take(hook->rail, NULL, (const char *)exchange->body, exchange->body_size);
    struct waiter *waiter = arena_allocate_zeroed(&exchange->arena, sizeof *waiter);
    waiter->exchange = exchange;
    list_push_back(&hook->waiting, &waiter->link);
    exchange->handler_state = &waiter->link;
    exchange->abandoned = abandon;
}

void hook_acknowledge(struct hook *hook)
{
    while (!list_is_empty(&hook->waiting)) {
        struct waiter *waiter = CONTAINER_OF(list_pop_front(&hook->waiting), struct waiter, link);
        exchange_output(waiter->exchange);
        exchange_respond(waiter->exchange, 200, "text/plain");
    }
}

/* The answer that holds its secret. */
static json_t *enrol(struct client *client, const json_t *url, struct error *error)
{
    json_t *all = client_call(client, "GET", "/v1/webhooks", NULL, error);
    char target[96] = "";
    size_t index = 0;
    json_t *each = NULL;
    json_array_foreach(json_object_get(all, "webhooks"), index, each)
    {
        if (json_equal(json_object_get(each, "url"), url)) {
            snprintf(target, sizeof target, "/v1/webhooks/%s/rotate-secret", text_of(each, "id"));
        }
    }
    json_t *answer = NULL;
    if (target[0] != '\0') {
        answer = client_call(client, "POST", target, json_pack("{s:i}", "grace_s", 0), error);
    } else if (all != NULL) {
        answer = client_call(client, "POST", "/v1/webhooks",
                             json_pack("{s:O, s:o, s:s}", "url", url, "event_types",
                                       rail_request_types(), "description", "lastro simulate"),
                             error);
    }
    json_decref(all);
    return answer;
}

static bool subscribe(struct hook *hook, struct client *client, struct error *error)
{
    const char *address = hook->rail->world->settings->listen;
    json_t *url = json_sprintf("http://%s%s/rail", address[0] == ':' ? "127.0.0.1" : "", address);
    json_t *answer = enrol(client, url, error);
    bool has_secret =
        answer != NULL && (webhook_secret_parse(text_of(answer, "secret"), hook->secret) ||
                           error_set(error, "its answer has no secret"));
    json_decref(answer);
    json_decref(url);
    if (!has_secret) {
        error_set(error, "cannot register the simulator's webhook: %s%s", error->message,
                  strstr(error->message, "url_refused") != NULL
                      ? "; start lastro serve with WEBHOOK_ALLOWED_NETWORKS=127.0.0.1"
                      : "");
    }
    return has_secret;
}

struct hook *hook_open(struct rail *rail, struct loop *loop, struct client *client,
                       struct error *error)
{
    struct hook *hook = memory_allocate(sizeof *hook);
    *hook = (struct hook){rail, .router = router_create()};
    list_init(&hook->waiting);
    router_add(hook->router, &(struct route){ROUTE_HTTP, "POST", "/rail", SCOPE_NONE,
                                             .handle = receive, .context = hook});
    const char *address = rail->world->settings->listen;
    struct server_options options = {.name = "simulator",
                                     .address = address != NULL ? address : "",
                                     .router = hook->router,
                                     .connections_max = CONNECTIONS_MAX,
                                     .request_timeout_ms = REQUEST_TIMEOUT_MS,
                                     .idle_timeout_ms = IDLE_TIMEOUT_MS};
    hook->server = server_start(loop, &options, error);
    if (hook->server == NULL || !subscribe(hook, client, error)) {
        hook_close(hook);
        return NULL;
    }
    return hook;
}

void hook_close(struct hook *hook)
{
    if (hook != NULL) {
        if (hook->server != NULL) {
            server_stop(hook->server);
        }
        router_destroy(hook->router);
        free(hook);
    }
}
