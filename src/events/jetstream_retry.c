#include "events/jetstream_retry.h"

#include <sql.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "events/backoff.h"
#include "events/lease.h"

enum { BATCH_MAX = 1024, POLL_MS = 1000, DELAY_MS_MAX = 600000, REPLAY = 6, ATTEMPTS = 7 };

#define DATABASE_NS (10 * NS_PER_S)

struct outcomes {
    struct {
        struct db_array done, failed, delays_ms, held_keys;
    } of;
    struct dead_letter_batch letters;
};

static void give_up(struct outcomes *outcomes, const struct publication *publication,
                    int64_t attempts)
{
    const struct event *event = &publication->event;
    char position[U128_TEXT_BYTES];
    u128_format((u128)event->position, position);
    dead_letters_add_exhausted(&outcomes->letters, JETSTREAM_SINK, position, event,
                               publication->failure, attempts);
    db_array_add_integer(&outcomes->of.done, event->position);
}

static void note_failure(const struct jetstream_retry *retry, struct outcomes *outcomes,
                         const struct publication *publication, int64_t attempts)
{
    if ((uint64_t)attempts >= retry->settings->nats_publish_attempts) {
        give_up(outcomes, publication, attempts);
        return;
    }
    if (outcomes->of.failed.count == 0) {
        LOG(LOG_WARNING, "publish_failed", LOG_NUMBER("position", publication->event.position),
            LOG_TEXT("type", publication->event.type), LOG_NUMBER("attempts", attempts),
            LOG_TEXT("cause", publication->failure));
    }
    db_array_add_integer(&outcomes->of.failed, publication->event.position);
    uint64_t delay_ms =
        backoff_delay_ms(retry->settings->nats_publish_retry_ms, DELAY_MS_MAX, attempts);
    db_array_add_integer(&outcomes->of.delays_ms, (int64_t)delay_ms);
}

static bool settle(const struct jetstream_retry *retry, struct db *db, int64_t fence,
                   const struct db_rows *rows, const struct publication *publications)
{
    struct outcomes outcomes = {0};
    db_start(db, clock_monotonic_ns() + DATABASE_NS);
    struct db_transaction *transaction = db_begin(db);
    lease_check(transaction, &(struct lease){.name = JETSTREAM_SINK, .fence = fence});
    for (uint32_t i = 0; i < rows->count; i++) {
        if (publication_is_done(&publications[i])) {
            db_array_add_integer(&outcomes.of.done, publications[i].event.position);
        } else if (publications[i].state == PUBLICATION_FAILED) {
            note_failure(retry, &outcomes, &publications[i], db_integer(rows, i, ATTEMPTS) + 1);
        } else if (publications[i].state == PUBLICATION_HELD) {
            db_array_add_text(&outcomes.of.held_keys, publications[i].event.key);
        }
    }
    DB_QUEUE(transaction, NULL, "SELECT lastro.jetstream_settle($1, $2, $3)",
             DB_INTEGERS(&outcomes.of.done), DB_INTEGERS(&outcomes.of.failed),
             DB_INTEGERS(&outcomes.of.delays_ms));
    if (outcomes.of.held_keys.count > 0) {
        DB_QUEUE(transaction, NULL, sql_events_jetstream_put_off, DB_TEXTS(&outcomes.of.held_keys),
                 DB_INTEGER(SCREEN_WAIT_MS));
    }
    DB_RELEASE_COLUMNS(outcomes.of);
    dead_letters_store(transaction, retry->relay, &outcomes.letters);
    bool settled = db_commit(transaction);
    dead_letters_release(&outcomes.letters);
    return settled;
}

static bool send_due(const struct jetstream_retry *retry, struct db *db, int64_t fence)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, sql_events_jetstream_due, DB_INTEGER(BATCH_MAX)) || rows.count == 0) {
        return false;
    }
    db_rows_keep(db, &rows);
    struct publication *publications = memory_allocate(rows.count * sizeof *publications);
    for (uint32_t row = 0; row < rows.count; row++) {
        publications[row] = (struct publication){.event = event_log_row(&rows, row),
                                                 .replay = db_integer(&rows, row, REPLAY)};
    }
    /* Connecting can be slow, so it comes before the screen. */
    bool screened = publisher_connect(retry->publisher) &&
                    publications_screen(publications, rows.count, retry->relay, db);
    bool working = screened && publisher_send(retry->publisher, publications, rows.count);
    bool settled = screened && settle(retry, db, fence, &rows, publications);
    free(publications);
    db_rows_free(&rows);
    return working && settled;
}

uint32_t jetstream_retry_step(struct db *db, void *context)
{
    struct jetstream_retry *retry = context;
    int64_t fence = retry->fence;
    struct db_rows next;
    if (fence == 0 || !DB_READ(db, &next, sql_events_jetstream_next, DB_INTEGER(POLL_MS))) {
        return POLL_MS;
    }
    int64_t wait_ms = db_integer(&next, 0, 0);
    if (wait_ms > 0) {
        return (uint32_t)wait_ms;
    }
    return send_due(retry, db, fence) ? 0 : POLL_MS;
}

bool jetstream_retry_requeue(struct db_transaction *transaction, const struct dead_letter *letter,
                             void *context, struct error *refusal)
{
    (void)context;
    (void)refusal;
    DB_QUEUE(transaction, NULL, "SELECT FROM lastro.sinks WHERE name = $1 FOR UPDATE",
             DB_TEXT(JETSTREAM_SINK));
    DB_QUEUE(transaction, NULL, sql_events_jetstream_requeue, DB_TEXT(letter->target),
             DB_TEXT(letter->event_id), DB_TEXT(letter->event_type), DB_TEXT(letter->event_key),
             DB_BYTES(letter->payload, letter->payload_size));
    return true;
}
