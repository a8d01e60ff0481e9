#include "events/dead_letter.h"

#include "base/assert.h"
#include "base/log.h"
#include "base/metrics.h"
#include "events/log.h"
#include "events/relay.h"

enum { SOURCES_MAX = 8, DETAIL_BYTES_MAX = 1024 };
enum { STORED_ID, STORED_IS_NEW, STORED_SOURCE, STORED_REASON, STORED_DETAIL };

static struct dead_letter_source sources[SOURCES_MAX];
static size_t source_count;

void dead_letters_add(struct dead_letter_batch *batch, const struct dead_letter *letter)
{
    /* A detail may quote a peer or be cut inside a character, which PostgreSQL would refuse. */
    char detail[DETAIL_BYTES_MAX];
    size_t size = strnlen(letter->detail, sizeof detail);
    memcpy(detail, letter->detail, size);
    for (size_t i = 0; i < size; i++) {
        if (detail[i] < ' ' || detail[i] > '~') {
            detail[i] = '?';
        }
    }
    db_array_add_text(&batch->of.sources, letter->source);
    db_array_add_text(&batch->of.targets, letter->target);
    db_array_add_text(&batch->of.event_ids, letter->event_id);
    db_array_add_text(&batch->of.event_types, letter->event_type);
    db_array_add_text(&batch->of.event_keys, letter->event_key);
    db_array_add_text(&batch->of.reasons, letter->reason);
    db_array_add(&batch->of.details, detail, size);
    db_array_add_integer(&batch->of.attempts, letter->attempts);
    db_array_add(&batch->of.payloads, letter->payload_size > 0 ? letter->payload : "",
                 letter->payload_size);
}

void dead_letters_add_exhausted(struct dead_letter_batch *batch, const char *source,
                                const char *target, const struct event *event, const char *detail,
                                int64_t attempts)
{
    char id[UUID_TEXT_BYTES];
    uuid_to_text(event->id, id);
    dead_letters_add(batch, &(struct dead_letter){
                                .source = source,
                                .target = target,
                                .event_id = id,
                                .event_type = event->type,
                                .event_key = event->key,
                                .reason = "attempts_exhausted",
                                .detail = detail,
                                .attempts = attempts,
                                .payload = event->payload,
                                .payload_size = event->payload_size,
                            });
}

static void report(void *context)
{
    const struct dead_letter_batch *batch = context;
    const struct db_rows *rows = &batch->stored;
    for (uint32_t row = 0; row < rows->count; row++) {
        if (!db_boolean(rows, row, STORED_IS_NEW)) {
            continue;
        }
        const char *source = db_text(rows, row, STORED_SOURCE);
        const char *reason = db_text(rows, row, STORED_REASON);
        LOG(LOG_ERROR, "dead_letter", LOG_TEXT("id", db_text(rows, row, STORED_ID)),
            LOG_TEXT("source", source), LOG_TEXT("reason", reason),
            LOG_TEXT("detail", db_text(rows, row, STORED_DETAIL)));
        char labels[160];
        snprintf(labels, sizeof labels, "source=\"%.64s\",reason=\"%.64s\"", source, reason);
        metric_add(metrics_counter("lastro_dead_letters_total", "Dead letters stored.", labels), 1);
    }
    event_relay_wake(batch->relay);
}

void dead_letters_store(struct db_transaction *transaction, struct event_relay *relay,
                        struct dead_letter_batch *batch)
{
    /* The rows are waited for, so that a commit whose answer is lost can still be reported. */
    if (batch->of.sources.count > 0 &&
        DB_QUERY(transaction, &batch->stored,
                 "SELECT * FROM lastro.store_dead_letters($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                 DB_TEXTS(&batch->of.sources), DB_TEXTS(&batch->of.targets),
                 DB_TEXTS(&batch->of.event_ids), DB_TEXTS(&batch->of.event_types),
                 DB_TEXTS(&batch->of.event_keys), DB_TEXTS(&batch->of.reasons),
                 DB_TEXTS(&batch->of.details), DB_INTEGERS(&batch->of.attempts),
                 DB_BYTE_STRINGS(&batch->of.payloads))) {
        batch->relay = relay;
        db_on_commit(transaction, report, batch);
    }
}

const char *dead_letters_id(const struct dead_letter_batch *batch, uint32_t index)
{
    return db_text(&batch->stored, index, STORED_ID);
}

void dead_letters_release(struct dead_letter_batch *batch)
{
    DB_RELEASE_COLUMNS(batch->of);
    *batch = (struct dead_letter_batch){0};
}

void dead_letter_source_add(const struct dead_letter_source *source)
{
    ASSERT(source_count < SOURCES_MAX && (source->requeue == NULL) != (source->apply == NULL));
    sources[source_count++] = *source;
}

const struct dead_letter_source *dead_letter_source_find(const char *name)
{
    for (size_t i = 0; i < source_count; i++) {
        if (strcmp(sources[i].name, name) == 0) {
            return &sources[i];
        }
    }
    return NULL;
}
