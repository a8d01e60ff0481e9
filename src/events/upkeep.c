#include "events/upkeep.h"

#include <sql.h>

#include "base/clock.h"
#include "base/metrics.h"
#include "events/lease.h"

enum { INTERVAL_MS = 1000, RETRY_MS = 200, DELETED_MAX = 10000 };

#define CHECK_NS (3 * NS_PER_S)
#define DELETE_NS (5 * NS_PER_S)
#define TIDY_INTERVAL_NS (60 * NS_PER_S)

static void show_backlog(const char *sink, int64_t events, int64_t age_ms)
{
    char labels[128];
    snprintf(labels, sizeof labels, "stage=\"%.100s\"", sink != NULL ? sink : "outbox");
    metric_set(metrics_gauge("lastro_events_backlog",
                             "Events that wait in the outbox, or for a sink.", labels),
               events);
    metric_set(metrics_gauge("lastro_events_oldest_age_ms",
                             "Age of the oldest event that waits there.", labels),
               age_ms);
}

/* A deleted sink's last figures would otherwise keep an alert firing. */
static void clear_deleted_sinks(const struct db_rows *before, const struct db_rows *now)
{
    for (uint32_t old = 0; old < before->count; old++) {
        const char *sink = db_text(before, old, 0);
        bool remains = sink == NULL;
        for (uint32_t row = 0; !remains && row < now->count; row++) {
            remains = !db_is_null(now, row, 0) && strcmp(db_text(now, row, 0), sink) == 0;
        }
        if (!remains) {
            show_backlog(sink, 0, 0);
        }
    }
}

static bool measure(struct upkeep *upkeep, struct db *db)
{
    struct db_rows rows;
    db_start(db, clock_monotonic_ns() + CHECK_NS);
    bool answered = DB_READ(db, &rows, sql_events_backlog, DB_UUID(lease_holder()));
    upkeep->has_database = answered;
    metric_set(metrics_gauge("lastro_db_up", "1 if the database answered the latest check.", NULL),
               answered);
    for (uint32_t row = 0; answered && row < rows.count; row++) {
        show_backlog(db_text(&rows, row, 0), db_integer(&rows, row, 1), db_integer(&rows, row, 2));
        upkeep->has_peers = db_boolean(&rows, row, 3);
    }
    if (answered) {
        clear_deleted_sinks(&upkeep->backlog, &rows);
        db_rows_free(&upkeep->backlog);
        db_rows_keep(db, &rows);
        upkeep->backlog = rows;
    }
    return answered;
}

/* A great many are counted less often, to take a fiftieth of the time at most. */
static void count_dead_letters(struct upkeep *upkeep, struct db *db)
{
    struct db_rows rows;
    uint64_t started_ns = clock_monotonic_ns();
    if (started_ns < upkeep->next_count_ns) {
        return;
    }
    db_start(db, started_ns + CHECK_NS);
    if (DB_READ(db, &rows, sql_events_dead_letters_measure)) {
        metric_set(metrics_gauge("lastro_dead_letters_open",
                                 "Dead letters that wait for an operator.", NULL),
                   db_integer(&rows, 0, 0));
        metric_set(metrics_gauge("lastro_dead_letters_oldest_age_ms",
                                 "Age of the oldest open dead letter.", NULL),
                   db_integer(&rows, 0, 1));
        upkeep->next_count_ns = started_ns + 50 * (clock_monotonic_ns() - started_ns);
    }
}

/* Each of these two says whether there is more to delete. */
static bool prune(const struct upkeep *upkeep, struct db *db)
{
    struct db_rows rows;
    if (!DB_WRITE(db, &rows, "SELECT lastro.prune_events($1 * interval '1 s', $2)",
                  DB_INTEGER(upkeep->settings->events_retention_s), DB_INTEGER(DELETED_MAX))) {
        return false;
    }
    int64_t pruned = db_integer(&rows, 0, 0);
    metric_add(metrics_counter("lastro_events_pruned_total", "Events deleted for their age.", NULL),
               pruned);
    return pruned == DELETED_MAX;
}

static bool tidy(struct upkeep *upkeep, struct db *db)
{
    struct db_rows rows;
    if (upkeep->tidied_ns != 0 && clock_monotonic_ns() - upkeep->tidied_ns < TIDY_INTERVAL_NS) {
        return false;
    }
    if (DB_WRITE(db, &rows, sql_events_tidy, DB_INTEGER(DELETED_MAX)) &&
        db_integer(&rows, 0, 0) == DELETED_MAX) {
        return true;
    }
    upkeep->tidied_ns = clock_monotonic_ns();
    return false;
}

uint32_t upkeep_step(struct db *db, void *context)
{
    struct upkeep *upkeep = context;
    uint64_t started_ns = clock_monotonic_ns();
    if (started_ns - upkeep->measured_ns >= INTERVAL_MS * NS_PER_MS) {
        if (!measure(upkeep, db)) {
            return RETRY_MS;
        }
        upkeep->measured_ns = started_ns;
        count_dead_letters(upkeep, db);
    }
    db_start(db, clock_monotonic_ns() + DELETE_NS);
    bool more = prune(upkeep, db);
    more = tidy(upkeep, db) || more;
    /* Catching up takes at most half of one connection's time. */
    return more ? (uint32_t)((clock_monotonic_ns() - started_ns) / NS_PER_MS) : INTERVAL_MS;
}
