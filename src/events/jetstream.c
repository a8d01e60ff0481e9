#include "events/jetstream.h"

#include <sql.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "db/task.h"
#include "events/broker.h"
#include "events/jetstream_retry.h"
#include "events/lease.h"

enum { BATCH_MAX = 4096, RETRY_MS = 250, SAVE_MS = 200, REOPEN_MS = 1000 };

#define DATABASE_NS (10 * NS_PER_S)

struct jetstream {
    struct event_relay *relay;
    struct subjects subjects;
    struct db_task *follower, *retrier;
    struct jetstream_retry retry;
    struct metric *connected;

    /* The follower's. */
    struct publisher *publisher;
    struct lease lease;
    int64_t taken_fence;
    struct sink_cursor cursor;
    int64_t open_fence; /* Under which the cursor was opened, or 0 if it must be opened again. */
    uint64_t open_connection;
    int64_t saved_position;
    uint64_t synced_ns; /* When the cursor was last opened or saved. */
    struct db *db;
    struct db_rows rows;  /* Of the batch, until the next. */
    struct db_rows ahead; /* The next batch's, if they have been read already. */
    struct publication publications[BATCH_MAX];
};

static bool was_synced_within(const struct jetstream *sink, uint64_t interval_ms)
{
    return clock_monotonic_ns() - sink->synced_ns < interval_ms * NS_PER_MS;
}

/* An earlier holder of the lease may be frozen with one last batch to send. That starts no later
 * than the log's head does now. */
static bool take_over(struct jetstream *sink, struct db *db)
{
    struct db_rows rows;
    if (sink->taken_fence != sink->lease.fence &&
        DB_READ(db, &rows, "SELECT max(head) FROM lastro.sequencer_steps")) {
        publisher_own_after(sink->publisher, db_integer(&rows, 0, 0) + BATCH_MAX);
        sink->taken_fence = sink->lease.fence;
    }
    return sink->taken_fence == sink->lease.fence;
}

/* An idle sink looks again now and then, in case a replay has moved the cursor. */
static bool open_cursor(struct jetstream *sink, struct db *db)
{
    if (sink->open_fence == sink->lease.fence && sink->open_connection == db_connection_count(db) &&
        (sink->saved_position != sink->cursor.position || was_synced_within(sink, REOPEN_MS))) {
        return true;
    }
    db_rows_free(&sink->ahead);
    if (!sink_cursor_open(db, &sink->cursor)) {
        return false;
    }
    sink->open_fence = sink->lease.fence;
    sink->open_connection = db_connection_count(db);
    sink->saved_position = sink->cursor.position;
    sink->synced_ns = clock_monotonic_ns();
    return true;
}

/* Saves the cursor, and with it sets aside those of the first `count` that are not done. */
static bool save(struct jetstream *sink, struct db *db, uint32_t count)
{
    struct db_array positions = {0};
    struct db_array replays = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (!publication_is_done(&sink->publications[i])) {
            db_array_add_integer(&positions, sink->publications[i].event.position);
            db_array_add_integer(&replays, sink->publications[i].replay);
        }
    }
    db_start(db, clock_monotonic_ns() + DATABASE_NS);
    struct db_transaction *transaction = db_begin(db);
    struct db_rows rows;
    if (count == 0) {
        /* Losing it only has some events sent again, so publishing need not wait for the disk. */
        DB_QUEUE(transaction, NULL, "SET LOCAL synchronous_commit = off");
    }
    lease_check(transaction, &sink->lease);
    sink_cursor_save(transaction, &sink->cursor);
    DB_QUEUE(transaction, &rows, "SELECT lastro.jetstream_set_aside($1, $2)",
             DB_INTEGERS(&positions), DB_INTEGERS(&replays));
    db_array_release(&positions);
    db_array_release(&replays);
    if (!db_commit(transaction)) {
        sink->open_fence = 0;
        return false;
    }
    sink->cursor.needed_from = db_integer(&rows, 0, 0);
    sink->saved_position = sink->cursor.position;
    sink->synced_ns = clock_monotonic_ns();
    if (count > 0) {
        db_task_wake(sink->retrier);
    }
    return true;
}

static bool read_after(struct db *db, int64_t position, struct db_rows *rows)
{
    bool read = event_log_read(db, position, BATCH_MAX, rows);
    db_rows_keep(db, rows);
    return read;
}

static void read_ahead(void *context)
{
    struct jetstream *sink = context;
    int64_t last = sink->publications[sink->rows.count - 1].event.position;
    if (last + BATCH_MAX <= event_relay_head(sink->relay)) {
        read_after(sink->db, last, &sink->ahead);
    }
}

/* Fills `publications` from the log. Events whose key has some set aside are held. */
static bool read_batch(struct jetstream *sink, struct db *db, uint32_t *count)
{
    const struct sink_cursor *cursor = &sink->cursor;
    db_rows_free(&sink->rows);
    sink->rows = sink->ahead;
    sink->ahead = (struct db_rows){0};
    if (sink->rows.count == 0 || event_log_row(&sink->rows, 0).position != cursor->position + 1) {
        db_rows_free(&sink->rows);
        if (!read_after(db, cursor->position, &sink->rows)) {
            return false;
        }
    }
    const struct db_rows rows = sink->rows;
    struct db_rows held = {0};
    if (cursor->needed_from != 0 &&
        !DB_READ(db, &held, sql_events_jetstream_held, DB_INTEGER(cursor->position),
                 DB_INTEGER(rows.count))) {
        return false;
    }
    for (uint32_t row = 0, next_held = 0; row < rows.count; row++) {
        struct publication *publication = &sink->publications[row];
        *publication = (struct publication){.event = event_log_row(&rows, row)};
        int64_t position = publication->event.position;
        publication->replay = position <= cursor->replay_through ? cursor->replays : 0;
        if (next_held < held.count && db_integer(&held, next_held, 0) == position) {
            publication->state = PUBLICATION_HELD;
            next_held++;
        }
    }
    *count = rows.count;
    /* On a new connection the position may belong to another server's log. */
    return publications_screen(sink->publications, rows.count, sink->relay, db) &&
           sink->open_connection == db_connection_count(db);
}

static bool publish_batch(struct jetstream *sink, struct db *db, uint32_t count)
{
    sink->db = db;
    bool working = publisher_send(sink->publisher, sink->publications, count);
    uint32_t stored = 0;
    uint32_t done = 0;
    for (uint32_t i = 0; i < count; i++) {
        stored += sink->publications[i].state == PUBLICATION_STORED;
        done += publication_is_done(&sink->publications[i]);
    }
    /* A batch that NATS failed halfway is not sent again whole: the outage may well outlast the
     * time for which JetStream remembers message ids. */
    if (working || stored > 0) {
        sink->cursor.position = sink->publications[count - 1].event.position;
        return (done == count || save(sink, db, count)) && working;
    }
    return false;
}

static void step_down(struct db *db, void *context)
{
    struct jetstream *sink = context;
    sink->retry.fence = 0;
    if (sink->open_fence != 0 && sink->saved_position != sink->cursor.position) {
        save(sink, db, 0);
    }
    sink->open_fence = 0;
    lease_release(&sink->lease, db);
}

static uint32_t follow(struct db *db, void *context)
{
    struct jetstream *sink = context;
    bool connected = publisher_connect(sink->publisher);
    metric_set(sink->connected, connected);
    db_start(db, clock_monotonic_ns() + DATABASE_NS);
    if (!connected) {
        step_down(db, sink); /* Another instance may be able to reach it. */
        return RETRY_MS;
    }
    bool holds = lease_hold(&sink->lease, db);
    if (atomic_exchange(&sink->retry.fence, holds ? sink->lease.fence : 0) == 0 && holds) {
        db_task_wake(sink->retrier);
    }
    uint32_t sleep_ms = lease_interval_ms(&sink->lease);
    if (!holds || !take_over(sink, db) || !open_cursor(sink, db)) {
        return sleep_ms < RETRY_MS ? sleep_ms : RETRY_MS;
    }
    uint32_t count = 0;
    if (sink->cursor.position < event_relay_head(sink->relay) &&
        (!read_batch(sink, db, &count) || (count > 0 && !publish_batch(sink, db, count)))) {
        return RETRY_MS;
    }
    if (sink->saved_position != sink->cursor.position && !was_synced_within(sink, SAVE_MS)) {
        save(sink, db, 0);
    }
    uint32_t due_ms = sink->saved_position != sink->cursor.position ? SAVE_MS : REOPEN_MS;
    return count > 0 ? 0 : sleep_ms < due_ms ? sleep_ms : due_ms;
}

static void wake(void *task)
{
    db_task_wake(task);
}

/* Before anything can be pruned, and whether or not NATS is up. */
static bool register_cursor(struct jetstream *sink, const char *database_url, struct error *error)
{
    struct db *db = db_open(database_url, JETSTREAM_SINK);
    db_start(db, clock_monotonic_ns() + DATABASE_NS);
    bool opened = sink_cursor_open(db, &sink->cursor);
    *error = db_error(db)->cause;
    db_close(db);
    return opened;
}

static bool read_settings(struct jetstream *sink, const struct settings *settings,
                          struct error *error)
{
    if (!broker_name_is_valid(settings->nats_events_stream)) {
        return error_set_usage(error,
                               "NATS_EVENTS_STREAM must be a name such as LASTRO_EVENTS, with no "
                               "spaces, dots, slashes or wildcards");
    }
    const char *rules = settings->nats_events_subjects;
    return subjects_parse(&sink->subjects, rules != NULL ? rules : "", error) ||
           error_set_usage(error, "NATS_EVENTS_SUBJECTS: %s", error->message);
}

struct jetstream *jetstream_start(const char *database_url, const struct settings *settings,
                                  struct event_relay *relay, struct error *error)
{
    struct jetstream *sink = memory_allocate_zeroed(1, sizeof *sink);
    sink->cursor.name = JETSTREAM_SINK;
    if (!read_settings(sink, settings, error) || !register_cursor(sink, database_url, error)) {
        subjects_release(&sink->subjects);
        free(sink);
        return NULL;
    }
    sink->relay = relay;
    sink->lease = (struct lease){.name = JETSTREAM_SINK, .duration_ms = settings->events_lease_ms};
    sink->connected = metrics_gauge("lastro_jetstream_connected",
                                    "1 while this instance can reach the stream of events.", NULL);
    sink->publisher = publisher_create(settings, &sink->subjects, JETSTREAM_SINK);
    publisher_set_meanwhile(sink->publisher, read_ahead, sink);
    sink->retry.settings = settings;
    sink->retry.relay = relay;
    sink->retry.publisher = publisher_create(settings, &sink->subjects, "jetstream_retry");
    sink->follower = db_task_create(&(struct db_task_options){
        database_url, JETSTREAM_SINK, follow, .finish = step_down, .context = sink});
    sink->retrier = db_task_create(&(struct db_task_options){
        database_url, "jetstream_retry", jetstream_retry_step, .context = &sink->retry});
    dead_letter_source_add(
        &(struct dead_letter_source){JETSTREAM_SINK, .requeue = jetstream_retry_requeue});
    event_relay_subscribe(relay, wake, sink->follower);
    db_task_start(sink->follower);
    db_task_start(sink->retrier);
    return sink;
}

void jetstream_stop(struct jetstream *sink)
{
    if (sink != NULL) {
        db_task_stop(sink->retrier);
        db_task_destroy(sink->follower);
        db_task_destroy(sink->retrier);
        db_rows_free(&sink->rows);
        db_rows_free(&sink->ahead);
        publisher_destroy(sink->publisher);
        publisher_destroy(sink->retry.publisher);
        subjects_release(&sink->subjects);
        free(sink);
    }
}
