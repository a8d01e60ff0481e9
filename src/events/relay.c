#include "events/relay.h"

#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "db/task.h"
#include "events/upkeep.h"

enum {
    SUBSCRIBERS_MAX = 8,
    BATCH_MAX = 4096,
    DEAF_POLL_MS = 50,      /* While no notification can arrive. */
    LISTEN_CHECK_MS = 5000, /* A connection that only listens could die unnoticed. */
    RETRY_MS = 200,
};

struct event_relay {
    const struct settings *settings;
    struct event_screen screen;
    struct {
        void (*wake)(void *context);
        void *context;
    } subscribers[SUBSCRIBERS_MAX];
    size_t subscriber_count;
    struct db_task *sequencer, *listener, *chores;
    struct upkeep upkeep;
    _Atomic int64_t head;
    atomic_bool listening;
    atomic_bool has_appended; /* Perhaps, since the other instances were last told. */
    struct metric *batches, *listening_gauge;

    /* The listener's. */
    uint64_t listening_connection;
    uint64_t checked_ns;
    bool behind_pooler;
};

static uint32_t sequence(struct db *db, void *context)
{
    struct event_relay *relay = context;
    struct db_rows rows;
    bool has_appended = atomic_exchange(&relay->has_appended, false);
    if (!DB_WRITE(db, &rows, "SELECT * FROM lastro.sequence_events($1)", DB_INTEGER(BATCH_MAX))) {
        relay->has_appended = true;
        return RETRY_MS;
    }
    int64_t head = db_integer(&rows, 0, 0);
    int64_t moved = db_integer(&rows, 0, 1);
    if (atomic_exchange(&relay->head, head) != head) {
        for (size_t i = 0; i < relay->subscriber_count; i++) {
            relay->subscribers[i].wake(relay->subscribers[i].context);
        }
    }
    if (moved > 0) {
        metric_observe(relay->batches, (uint64_t)moved);
    }
    if ((moved > 0 || has_appended) && relay->upkeep.has_peers) {
        /* Apart from the move, so that the lock which notifiers share spans no disk write. */
        DB_WRITE(db, NULL, "NOTIFY lastro_events");
    }
    if (db_boolean(&rows, 0, 2)) {
        return 0;
    }
    uint32_t poll_ms = (uint32_t)relay->settings->events_poll_ms;
    return relay->listening || poll_ms < DEAF_POLL_MS ? poll_ms : DEAF_POLL_MS;
}

static void sequence_once_more(struct db *db, void *context)
{
    sequence(db, context);
}

/* Through a pooler, LISTEN would stay behind on a connection that is lent to others. */
static bool start_listening(struct event_relay *relay, struct db *db)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, "SELECT pg_backend_pid()")) {
        return false;
    }
    bool behind_pooler = db_integer(&rows, 0, 0) != db_greeting_process(db);
    if (behind_pooler && !relay->behind_pooler) {
        LOG(LOG_INFO, "polling_for_events",
            LOG_TEXT("cause", "LISTEN does not work through a pooler; DATABASE_LISTEN_URL can "
                              "name the server itself"));
    }
    relay->behind_pooler = behind_pooler;
    return !behind_pooler && DB_READ(db, NULL, "LISTEN lastro_events");
}

static uint32_t listen_for_writers(struct db *db, void *context)
{
    struct event_relay *relay = context;
    bool notified = db_take_notifications(db);
    uint64_t now_ns = clock_monotonic_ns();
    if (db_socket(db) < 0 || !relay->listening ||
        now_ns - relay->checked_ns >= LISTEN_CHECK_MS * NS_PER_MS) {
        relay->checked_ns = now_ns;
        relay->listening = start_listening(relay, db);
        metric_set(relay->listening_gauge, relay->listening);
        /* What was committed while nobody listened sent no word. */
        notified = db_take_notifications(db) || notified ||
                   relay->listening_connection != db_connection_count(db);
        relay->listening_connection = db_connection_count(db);
    }
    if (notified) {
        event_relay_wake(relay);
    }
    return db_socket(db) >= 0 ? LISTEN_CHECK_MS : RETRY_MS;
}

struct event_relay *event_relay_create(const char *url, const struct settings *settings,
                                       struct event_screen screen)
{
    struct event_relay *relay = memory_allocate(sizeof *relay);
    *relay = (struct event_relay){
        .settings = settings,
        .screen = screen,
        .upkeep.settings = settings,
        .batches = metrics_sizes("lastro_events_batch_events",
                                 "Events in each move from the outbox to the log.", NULL),
        .listening_gauge = metrics_gauge("lastro_events_listening",
                                         "1 while other writers' commits wake the relay.", NULL),
    };
    const char *listen_url = settings->database_listen_url;
    relay->sequencer = db_task_create(&(struct db_task_options){
        url, "relay", sequence, .finish = sequence_once_more, .context = relay});
    relay->listener = db_task_create(
        &(struct db_task_options){listen_url != NULL ? listen_url : url, "listener",
                                  listen_for_writers, .context = relay, .listens = true});
    relay->chores = db_task_create(
        &(struct db_task_options){url, "upkeep", upkeep_step, .context = &relay->upkeep});
    return relay;
}

void event_relay_subscribe(struct event_relay *relay, void (*wake)(void *context), void *context)
{
    ASSERT(relay->subscriber_count < SUBSCRIBERS_MAX);
    relay->subscribers[relay->subscriber_count].wake = wake;
    relay->subscribers[relay->subscriber_count++].context = context;
}

void event_relay_start(struct event_relay *relay)
{
    db_task_start(relay->sequencer);
    db_task_start(relay->listener);
    db_task_start(relay->chores);
}

void event_relay_stop(struct event_relay *relay)
{
    db_task_stop(relay->listener);
    db_task_stop(relay->chores);
    db_task_stop(relay->sequencer);
}

void event_relay_destroy(struct event_relay *relay)
{
    if (relay != NULL) {
        db_task_destroy(relay->listener);
        db_task_destroy(relay->chores);
        db_task_destroy(relay->sequencer);
        db_rows_free(&relay->upkeep.backlog);
        free(relay);
    }
}

void event_relay_wake(struct event_relay *relay)
{
    db_task_wake(relay->sequencer);
}

void event_relay_note_appended(struct event_relay *relay)
{
    relay->has_appended = true;
    event_relay_wake(relay);
}

int64_t event_relay_head(const struct event_relay *relay)
{
    return relay->head;
}

bool event_relay_screen(const struct event_relay *relay, struct db *db,
                        struct screening *screenings, uint32_t count)
{
    return relay->screen.judge(db, screenings, count, relay->screen.context);
}

bool event_relay_has_database(const struct event_relay *relay)
{
    return relay->upkeep.has_database;
}
