#include "events/inbox.h"

#include <sql.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "events/catalogue.h"
#include "events/dead_letter.h"

enum { HANDLERS_MAX = 32 };

struct inbox {
    const struct settings *settings;
    struct event_relay *relay;
    struct db_queue *queue;
    struct inbox_handler handlers[HANDLERS_MAX];
    uint32_t handler_count;
    struct metric *outcomes[INBOX_DOOR_COUNT][INBOX_VERDICT_COUNT];
};

static bool is_undecided(const struct inbox_message *message)
{
    return message->outcome.verdict == INBOX_UNDECIDED;
}

static bool has_failed_as(const struct inbox_message *message, enum error_class class)
{
    return message->outcome.verdict == INBOX_RETRY &&
           catalogue_classify(message->outcome.reason) == class;
}

static void fail_with_database(struct inbox_message *message, const struct db *db)
{
    inbox_fail(message, catalogue_code_of(db_error(db)), "%s", db_error(db)->cause.message);
}

bool inbox_claim(struct inbox_batch *batch, struct db_transaction *transaction)
{
    struct inbox_message *claimants[INBOX_BATCH_MAX];
    struct db_array ids = {0};
    struct db_array digests = {0};
    for (uint32_t i = 0; i < batch->count; i++) {
        if (is_undecided(batch->messages[i])) {
            claimants[ids.count] = batch->messages[i];
            db_array_add_text(&ids, batch->messages[i]->id);
            db_array_add(&digests, inbox_message_digest(batch->messages[i]), INBOX_DIGEST_BYTES);
        }
    }
    struct db_rows seen;
    bool answered =
        DB_QUERY(transaction, &seen, "SELECT * FROM lastro.claim_inbox($1, $2, $3)",
                 DB_TEXT(batch->messages[0]->event), DB_TEXTS(&ids), DB_BYTE_STRINGS(&digests));
    for (uint32_t row = 0; answered && row < seen.count; row++) {
        int64_t place = db_integer(&seen, row, 0);
        ASSERT(place >= 0 && place < ids.count);
        if (db_boolean(&seen, row, 1)) {
            claimants[place]->outcome.verdict = INBOX_DUPLICATE;
        } else {
            inbox_fail(claimants[place], "conflicting_duplicate",
                       "a message with this id and different content has been applied");
        }
    }
    db_array_release(&ids);
    db_array_release(&digests);
    return answered;
}

static bool read_message(const struct inbox *inbox, struct inbox_message *message,
                         struct arena *arena)
{
    if (!inbox_message_parse(message)) {
        return false;
    }
    for (uint32_t i = 0; i < inbox->handler_count; i++) {
        const struct inbox_handler *handler = &inbox->handlers[i];
        if (strcmp(handler->event, message->event) == 0) {
            message->handler = i;
            message->id = inbox_identifier(message, handler->id_field);
            return message->id != NULL && handler->read(message, arena, handler->context);
        }
    }
    return inbox_fail(message, "unknown_event", "this version of lastro does not handle the event");
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves a batch of at most 1,024. */
static void apply(const struct inbox_handler *handler, struct inbox_batch batch)
{
    bool applied = handler->apply(&batch, handler->context);
    bool halves = !applied && batch.count > 1 && db_error(batch.db)->fault == DB_REFUSED;
    for (uint32_t i = 0; i < batch.count; i++) {
        struct inbox_message *message = batch.messages[i];
        if (halves) {
            message->outcome = (struct inbox_outcome){0};
        } else if (!applied) {
            fail_with_database(message, batch.db);
        } else if (is_undecided(message)) {
            message->outcome.verdict = INBOX_APPLIED;
        }
    }
    if (halves) {
        uint32_t half = batch.count / 2;
        apply(handler, (struct inbox_batch){batch.db, batch.relay, batch.messages, half});
        apply(handler, (struct inbox_batch){batch.db, batch.relay, batch.messages + half,
                                            batch.count - half});
    }
}

static int compare_identities(const struct inbox_message *one, const struct inbox_message *other)
{
    return one->handler != other->handler ? (int)one->handler - (int)other->handler
                                          : strcmp(one->id, other->id);
}

static int compare_messages(const void *left, const void *right)
{
    const struct inbox_message *one = *(struct inbox_message *const *)left;
    const struct inbox_message *other = *(struct inbox_message *const *)right;
    int order = compare_identities(one, other);
    return order != 0 ? order : (int)one->place - (int)other->place;
}

/* Gives each handler the first message of each id. `waiting` is sorted. */
static void apply_firsts(const struct inbox *inbox, struct db *db, struct inbox_message **waiting,
                         uint32_t count)
{
    struct inbox_message *firsts[INBOX_BATCH_MAX];
    struct inbox_batch batch = {db, inbox->relay, firsts, 0};
    for (uint32_t i = 0; i < count; i++) {
        if (i == 0 || compare_identities(waiting[i - 1], waiting[i]) != 0) {
            firsts[batch.count++] = waiting[i];
        }
        if (i + 1 == count || waiting[i + 1]->handler != waiting[i]->handler) {
            apply(&inbox->handlers[waiting[i]->handler], batch);
            batch.count = 0;
        }
    }
}

/* A copy shares the fate of its first. One that differs stays, and the count of those is returned.
 */
static uint32_t decide_copies(struct inbox_message **waiting, uint32_t count)
{
    struct inbox_message *first = waiting[0];
    uint32_t left = 0;
    for (uint32_t i = 1; i < count; i++) {
        struct inbox_message *message = waiting[i];
        if (!is_undecided(message)) {
            first = message;
        } else if (memcmp(inbox_message_digest(message), inbox_message_digest(first),
                          INBOX_DIGEST_BYTES) != 0) {
            waiting[left++] = message;
        } else if (first->outcome.verdict == INBOX_APPLIED) {
            message->outcome.verdict = INBOX_DUPLICATE;
        } else {
            message->outcome = first->outcome;
        }
    }
    return left;
}

static void charge_attempts(struct db_transaction *transaction, struct inbox_message **failed,
                            uint32_t count)
{
    struct db_array payloads = {0};
    for (uint32_t i = 0; i < count; i++) {
        failed[i]->outcome.attempts = 1;
        if (has_failed_as(failed[i], ERROR_UNCATALOGUED)) {
            db_array_add(&payloads, failed[i]->bytes, failed[i]->size);
        }
    }
    struct db_rows totals;
    if (payloads.count > 0 &&
        DB_QUERY(transaction, &totals, sql_events_inbox_charge, DB_BYTE_STRINGS(&payloads))) {
        for (uint32_t i = 0, row = 0; i < count; i++) {
            if (has_failed_as(failed[i], ERROR_UNCATALOGUED)) {
                failed[i]->outcome.attempts = db_integer(&totals, row++, 0);
            }
        }
    }
    db_array_release(&payloads);
}

static bool is_doomed(const struct inbox *inbox, const struct inbox_message *message)
{
    return has_failed_as(message, ERROR_PERMANENT) ||
           message->outcome.attempts >= (int64_t)inbox->settings->inbox_attempts;
}

/* Commits the attempts that these messages have used, and the dead letters of the doomed. */
static void record_failures(const struct inbox *inbox, struct db *db, struct inbox_message **failed,
                            uint32_t count)
{
    /* Time of its own: a batch that always spends all of its deadline must still get somewhere. */
    db_start(db, clock_monotonic_ns() + inbox->settings->database_deadline_ms * NS_PER_MS);
    struct db_transaction *transaction = db_begin(db);
    struct dead_letter_batch letters = {0};
    charge_attempts(transaction, failed, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct inbox_message *message = failed[i];
        const struct inbox_outcome *outcome = &message->outcome;
        if (is_doomed(inbox, message)) {
            dead_letters_add(&letters, &(struct dead_letter){.source = "inbox",
                                                             .event_type = message->event,
                                                             .event_key = message->id,
                                                             .reason = outcome->reason,
                                                             .detail = outcome->detail,
                                                             .attempts = outcome->attempts,
                                                             .payload = message->bytes,
                                                             .payload_size = message->size});
        }
    }
    dead_letters_store(transaction, inbox->relay, &letters);
    bool committed = db_commit(transaction);
    for (uint32_t i = 0, letter = 0; i < count; i++) {
        struct inbox_outcome *outcome = &failed[i]->outcome;
        if (!committed) {
            fail_with_database(failed[i], db);
        } else if (is_doomed(inbox, failed[i])) {
            outcome->verdict = INBOX_DEAD;
            snprintf(outcome->dead_letter_id, sizeof outcome->dead_letter_id, "%s",
                     dead_letters_id(&letters, letter++));
        } else {
            LOG(LOG_WARNING, "inbox_attempt_failed", LOG_TEXT("type", failed[i]->event),
                LOG_TEXT("reason", outcome->reason), LOG_TEXT("detail", outcome->detail),
                LOG_NUMBER("attempts", outcome->attempts));
        }
    }
    dead_letters_release(&letters);
}

static void run(struct db *db, struct db_job **jobs, uint32_t count, void *context)
{
    const struct inbox *inbox = context;
    struct inbox_message *chosen[INBOX_BATCH_MAX];
    struct arena arena = {0};
    uint32_t waiting = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct inbox_message *message = CONTAINER_OF(jobs[i], struct inbox_message, job);
        message->place = i;
        if (read_message(inbox, message, &arena)) {
            chosen[waiting++] = message;
        }
    }
    qsort((void *)chosen, waiting, sizeof(struct inbox_message *), compare_messages);
    for (; waiting > 0; waiting = decide_copies(chosen, waiting)) {
        apply_firsts(inbox, db, chosen, waiting);
    }

    uint32_t failed = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct inbox_message *message = CONTAINER_OF(jobs[i], struct inbox_message, job);
        if (has_failed_as(message, ERROR_PERMANENT) || has_failed_as(message, ERROR_UNCATALOGUED)) {
            chosen[failed++] = message;
        }
    }
    if (failed > 0) {
        record_failures(inbox, db, chosen, failed);
    }

    for (uint32_t i = 0; i < count; i++) {
        struct inbox_message *message = CONTAINER_OF(jobs[i], struct inbox_message, job);
        ASSERT(!is_undecided(message));
        metric_add(inbox->outcomes[message->door][message->outcome.verdict], 1);
        json_decref(message->json);
    }
    arena_release(&arena);
}

static bool replay(struct db *db, const struct dead_letter *letter, void *inbox,
                   struct error *refusal)
{
    struct inbox_message message = {
        .door = INBOX_REPLAY, .bytes = letter->payload, .size = letter->payload_size};
    run(db, &(struct db_job *){&message.job}, 1, inbox);
    return message.outcome.verdict == INBOX_APPLIED || message.outcome.verdict == INBOX_DUPLICATE ||
           error_set(refusal, "%s: %s", message.outcome.reason, message.outcome.detail);
}

struct inbox *inbox_create(struct db_pool *pool, struct event_relay *relay,
                           const struct settings *settings)
{
    static const char *const doors[] = {"http", "nats", "replay"};
    static const char *const verdicts[] = {NULL, "applied", "duplicate", "dead", "retry"};
    struct inbox *inbox = memory_allocate_zeroed(1, sizeof *inbox);
    inbox->settings = settings;
    inbox->relay = relay;
    inbox->queue = db_pool_add_queue(
        pool,
        &(struct db_queue_options){.name = "inbox",
                                   .batch_max = INBOX_BATCH_MAX,
                                   .workers_max = (uint32_t)(settings->database_pool_size + 1) / 2,
                                   .run = run,
                                   .context = inbox});
    for (size_t door = 0; door < INBOX_DOOR_COUNT; door++) {
        for (size_t verdict = INBOX_APPLIED; verdict < INBOX_VERDICT_COUNT; verdict++) {
            char labels[64];
            snprintf(labels, sizeof labels, "via=\"%s\",outcome=\"%s\"", doors[door],
                     verdicts[verdict]);
            inbox->outcomes[door][verdict] = metrics_counter(
                "lastro_inbox_messages_total", "Deliveries to the inbox, by outcome.", labels);
        }
    }
    dead_letter_source_add(
        &(struct dead_letter_source){"inbox", .apply = replay, .context = inbox});
    return inbox;
}

void inbox_destroy(struct inbox *inbox)
{
    free(inbox);
}

void inbox_add_handler(struct inbox *inbox, const struct inbox_handler *handler)
{
    ASSERT(inbox->handler_count < HANDLERS_MAX);
    inbox->handlers[inbox->handler_count++] = *handler;
}

struct db_queue *inbox_queue(const struct inbox *inbox)
{
    return inbox->queue;
}
