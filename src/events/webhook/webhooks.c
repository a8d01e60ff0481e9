#include "events/webhook/webhooks.h"

#include <sql.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "db/task.h"
#include "events/webhook/endpoint.h"

enum { RETRY_MS = 250, PRUNED_MAX = 4096, DRAIN_POLL_MS = 10 };
enum { NUMBER, ID, URL, SECRET, PREVIOUS_SECRET, PREVIOUS_LEFT_MS, WAITING, POSITION, REPLAYS };

#define DATABASE_NS (10 * NS_PER_S)
#define REFRESH_NS NS_PER_S
#define PRUNE_NS NS_PER_S
#define PRUNE_AGAIN_NS (50 * NS_PER_MS)
#define DRAIN_NS NS_PER_S

struct webhooks {
    struct webhook_targets targets;
    struct webhook_common common;
    struct db_task *task;
    atomic_bool changed;
    atomic_bool stopping;
    atomic_bool has_endpoints;

    /* The task's. */
    struct list endpoints;
    int64_t open_fence;       /* Under which they were opened, */
    uint64_t open_connection; /* and on which connection. */
    uint64_t refresh_ns, prune_ns;
    struct metric *waiting;
};

static struct webhook_endpoint *endpoint_at(struct list *link)
{
    return CONTAINER_OF(link, struct webhook_endpoint, link);
}

/* With a `db`, each is saved first. */
static void close_all(struct list *endpoints, struct db *db)
{
    for (struct list *link; (link = list_pop_front(endpoints)) != NULL;) {
        if (db != NULL) {
            webhook_endpoint_settle(endpoint_at(link), db);
        }
        webhook_endpoint_close(endpoint_at(link));
    }
}

static void configure(struct webhook_endpoint *endpoint, const struct db_rows *rows, uint32_t row)
{
    endpoint->number = db_integer(rows, row, NUMBER);
    endpoint->replays = db_integer(rows, row, REPLAYS);
    snprintf(endpoint->id, sizeof endpoint->id, "%s", db_text(rows, row, ID));
    webhook_secrets_set(&endpoint->destination.secrets, db_bytes(rows, row, SECRET),
                        db_bytes(rows, row, PREVIOUS_SECRET),
                        db_integer(rows, row, PREVIOUS_LEFT_MS));
    if (db_integer(rows, row, WAITING) > 0) {
        endpoint->look_ns = 0; /* A dead letter may have been replayed. */
    }
}

/* Takes the open endpoint of that row out of the list, unless a replay or a new URL calls for a
 * fresh start. */
static struct webhook_endpoint *take_unchanged(struct list *endpoints, const struct db_rows *rows,
                                               uint32_t row, bool *is_open)
{
    for (struct list *link = endpoints->next; link != endpoints; link = link->next) {
        struct webhook_endpoint *endpoint = endpoint_at(link);
        if (endpoint->number == db_integer(rows, row, NUMBER)) {
            *is_open = true;
            if (endpoint->replays != db_integer(rows, row, REPLAYS) ||
                strcmp(endpoint->destination.url, db_text(rows, row, URL)) != 0) {
                return NULL;
            }
            list_remove(link);
            return endpoint;
        }
    }
    return NULL;
}

static bool refresh(struct webhooks *webhooks, struct db *db)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, sql_events_webhook_endpoints)) {
        return false;
    }
    webhooks->refresh_ns = clock_monotonic_ns() + REFRESH_NS;
    webhooks->has_endpoints = rows.count > 0;
    struct list current;
    list_init(&current);
    int64_t waiting = 0;
    for (uint32_t row = 0; row < rows.count; row++) {
        waiting += db_integer(&rows, row, WAITING);
        bool is_open = false;
        struct webhook_endpoint *endpoint =
            take_unchanged(&webhooks->endpoints, &rows, row, &is_open);
        if (endpoint == NULL && is_open) {
            webhooks->refresh_ns = 0; /* It is saved below, and this row will be out of date. */
            continue;
        }
        if (endpoint == NULL) {
            endpoint = webhook_endpoint_open(&webhooks->common, db_text(&rows, row, URL),
                                             db_integer(&rows, row, POSITION));
        }
        configure(endpoint, &rows, row);
        list_push_back(&current, &endpoint->link);
    }
    metric_set(webhooks->waiting, waiting);
    close_all(&webhooks->endpoints, db);
    for (struct list *link; (link = list_pop_front(&current)) != NULL;) {
        list_push_back(&webhooks->endpoints, link);
    }
    return true;
}

/* Whether this instance is the one that sends, with endpoints that are up to date. */
static bool take_charge(struct webhooks *webhooks, struct db *db)
{
    struct lease *lease = &webhooks->common.lease;
    bool holds = lease_hold(lease, db);
    if (!holds || webhooks->open_fence != lease->fence ||
        webhooks->open_connection != db_connection_count(db)) {
        close_all(&webhooks->endpoints, NULL);
        metric_set(webhooks->waiting, 0);
        webhooks->open_fence = lease->fence;
        webhooks->open_connection = db_connection_count(db);
        webhooks->refresh_ns = 0;
    }
    if (atomic_exchange(&webhooks->changed, false)) {
        webhooks->refresh_ns = 0;
    }
    return holds && (clock_monotonic_ns() < webhooks->refresh_ns || refresh(webhooks, db));
}

static void prune(struct webhooks *webhooks, struct db *db)
{
    struct db_rows rows;
    bool more = DB_WRITE(db, &rows, "SELECT lastro.webhook_prune($1 * interval '1 s', $2)",
                         DB_INTEGER(webhooks->common.settings->webhook_log_retention_s),
                         DB_INTEGER(PRUNED_MAX)) &&
                db_boolean(&rows, 0, 0);
    webhooks->prune_ns = clock_monotonic_ns() + (more ? PRUNE_AGAIN_NS : PRUNE_NS);
}

/* It waits in the sender rather than in the task, so that sockets wake it too. */
static uint32_t step(struct db *db, void *context)
{
    struct webhooks *webhooks = context;
    struct lease *lease = &webhooks->common.lease;
    if (webhooks->stopping || !take_charge(webhooks, db)) {
        return RETRY_MS;
    }
    uint64_t next_ns =
        webhooks->refresh_ns < webhooks->prune_ns ? webhooks->refresh_ns : webhooks->prune_ns;
    struct list *endpoints = &webhooks->endpoints;
    for (struct list *link = endpoints->next, *next; link != endpoints; link = next) {
        next = link->next;
        db_start(db, clock_monotonic_ns() + DATABASE_NS);
        if (!lease_hold(lease, db) || lease->fence != webhooks->open_fence ||
            webhooks->open_connection != db_connection_count(db)) {
            return 0;
        }
        if (!webhook_endpoint_step(endpoint_at(link), db, &next_ns)) {
            webhook_endpoint_close(endpoint_at(link)); /* The next refresh opens it again. */
        }
    }
    uint64_t now_ns = clock_monotonic_ns();
    uint64_t wait_ms = next_ns > now_ns ? (next_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS : 0;
    uint32_t renew_ms = lease_interval_ms(lease);
    webhook_sender_run(webhooks->common.sender, wait_ms < renew_ms ? (uint32_t)wait_ms : renew_ms);
    if (clock_monotonic_ns() >= webhooks->prune_ns) {
        prune(webhooks, db);
    }
    return 0;
}

static bool is_sending(struct list *endpoints)
{
    for (struct list *link = endpoints->next; link != endpoints; link = link->next) {
        if (endpoint_at(link)->in_flight > 0) {
            return true;
        }
    }
    return false;
}

static void step_down(struct db *db, void *context)
{
    struct webhooks *webhooks = context;
    uint64_t until_ns = clock_monotonic_ns() + DRAIN_NS;
    while (is_sending(&webhooks->endpoints) && clock_monotonic_ns() < until_ns) {
        webhook_sender_run(webhooks->common.sender, DRAIN_POLL_MS);
    }
    close_all(&webhooks->endpoints, db);
    lease_release(&webhooks->common.lease, db);
}

static void wake(void *context)
{
    struct webhooks *webhooks = context;
    if (webhooks->has_endpoints) {
        webhook_sender_wake(webhooks->common.sender);
    }
}

void webhooks_refresh(void *webhooks)
{
    struct webhooks *sink = webhooks;
    sink->changed = true;
    webhook_sender_wake(sink->common.sender);
}

static bool requeue(struct db_transaction *transaction, const struct dead_letter *letter,
                    void *webhooks, struct error *refusal)
{
    struct db_rows rows;
    db_on_commit(transaction, webhooks_refresh, webhooks);
    return (DB_QUERY(transaction, &rows, "SELECT lastro.webhook_requeue($1, $2, $3, $4, $5)",
                     DB_TEXT(letter->target), DB_TEXT(letter->event_id),
                     DB_TEXT(letter->event_type), DB_TEXT(letter->event_key),
                     DB_BYTES(letter->payload, letter->payload_size)) &&
            db_boolean(&rows, 0, 0)) ||
           error_set(refusal, "its webhook has been deleted");
}

const struct webhook_targets *webhooks_targets(const struct webhooks *webhooks)
{
    return &webhooks->targets;
}

struct webhooks *webhooks_start(const char *database_url, const struct settings *settings,
                                struct event_relay *relay, struct error *error)
{
    struct webhooks *webhooks = memory_allocate_zeroed(1, sizeof *webhooks);
    struct webhook_sender *sender =
        webhook_targets_init(&webhooks->targets, settings->webhook_allowed_networks, error)
            ? webhook_sender_create(settings, &webhooks->targets, error)
            : NULL;
    if (sender == NULL) {
        free(webhooks);
        return NULL;
    }
    const char *attempts = "lastro_webhook_attempts_total";
    const char *help = "Attempts to deliver a webhook.";
    webhooks->common = (struct webhook_common){
        .settings = settings,
        .relay = relay,
        .sender = sender,
        .lease = {.name = "webhooks", .duration_ms = settings->events_lease_ms},
        .delivered = metrics_counter(attempts, help, "outcome=\"delivered\""),
        .failed = metrics_counter(attempts, help, "outcome=\"failed\""),
        .durations = metrics_durations("lastro_webhook_duration_ms", "Time of each attempt.", NULL),
    };
    webhooks->waiting = metrics_gauge("lastro_webhook_waiting",
                                      "Deliveries that wait for a retry or for their key.", NULL);
    list_init(&webhooks->endpoints);
    dead_letter_source_add(
        &(struct dead_letter_source){WEBHOOK_SOURCE, .requeue = requeue, .context = webhooks});
    webhooks->task = db_task_create(&(struct db_task_options){
        database_url, "webhooks", step, .finish = step_down, .context = webhooks});
    event_relay_subscribe(relay, wake, webhooks);
    db_task_start(webhooks->task);
    return webhooks;
}

void webhooks_stop(struct webhooks *webhooks)
{
    if (webhooks != NULL) {
        webhooks->stopping = true;
        webhook_sender_wake(webhooks->common.sender);
        db_task_destroy(webhooks->task);
        webhook_sender_destroy(webhooks->common.sender);
        free(webhooks);
    }
}
