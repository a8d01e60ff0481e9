#include "events/review.h"

#include <sql.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "events/dead_letter.h"

/* The columns of sql/dead_letters_find.sql. */
enum {
    FOUND_DESCRIPTION,
    FOUND_STATE,
    FOUND_SOURCE,
    FOUND_TARGET,
    FOUND_EVENT_ID,
    FOUND_EVENT_TYPE,
    FOUND_EVENT_KEY,
    FOUND_REASON,
    FOUND_DETAIL,
    FOUND_ATTEMPTS,
    FOUND_PAYLOAD,
};

static json_t *description_of(const struct db_rows *rows, uint32_t row)
{
    return json_loads(db_text(rows, row, FOUND_DESCRIPTION), 0, NULL);
}

json_t *review_list(struct db *db, const struct review_filter *filter)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, sql_events_dead_letters_list, DB_TEXT(filter->state),
                 DB_TEXT(filter->source), DB_TEXT(filter->reason), DB_TEXT(filter->event_type),
                 DB_INTEGER(filter->after), DB_INTEGER(filter->limit + 1))) {
        return NULL;
    }
    bool more = rows.count > filter->limit;
    json_t *letters = json_array();
    for (uint32_t row = 0; row < rows.count - more; row++) {
        json_array_append_new(letters, description_of(&rows, row));
    }
    return json_pack("{s:o, s:s?}", "dead_letters", letters, "next",
                     more ? db_text(&rows, rows.count - 2, 1) : NULL);
}

static enum review_end find(struct db *db, const struct review *review, struct db_rows *found)
{
    if (!DB_READ(db, found, sql_events_dead_letters_find, DB_ID(review->id))) {
        return REVIEW_DATABASE_FAILED;
    }
    return found->count > 0 ? REVIEW_DONE : REVIEW_NOT_FOUND;
}

static enum review_end find_open(struct db *db, const struct review *review, struct db_rows *found)
{
    enum review_end end = find(db, review, found);
    return end == REVIEW_DONE && strcmp(db_text(found, 0, FOUND_STATE), "open") != 0 ? REVIEW_CLOSED
                                                                                     : end;
}

enum review_end review_show(struct db *db, struct review *review)
{
    struct db_rows found;
    enum review_end end = find(db, review, &found);
    if (end != REVIEW_DONE) {
        return end;
    }
    const uint8_t *payload = db_bytes(&found, 0, FOUND_PAYLOAD);
    size_t size = db_size(&found, 0, FOUND_PAYLOAD);
    json_t *text =
        memchr(payload, 0, size) == NULL ? json_stringn((const char *)payload, size) : NULL;
    review->letter = description_of(&found, 0);
    json_object_update_new(review->letter, json_pack("{s:o?, s:o}", "payload", text,
                                                     "payload_base64", json_base64(payload, size)));
    return REVIEW_DONE;
}

/* Marks the letter, which locks it, and in that transaction has a sink requeue it. A letter
 * that its source has just applied is marked even if it was discarded meanwhile. */
static enum review_end close_letter(struct db *db, struct review *review, const char *state,
                                    const struct dead_letter_source *source,
                                    const struct dead_letter *letter)
{
    bool was_applied = source != NULL && source->apply != NULL;
    struct db_transaction *transaction = db_begin(db);
    struct db_rows closed;
    bool marked = DB_QUERY(transaction, &closed, sql_events_dead_letters_close, DB_ID(review->id),
                           DB_TEXT(state), DB_TEXT(review->by), DB_TEXT(review->note),
                           DB_BOOLEAN(was_applied)) &&
                  closed.count > 0;
    if (marked && source != NULL && !was_applied &&
        !source->requeue(transaction, letter, source->context, &review->refusal)) {
        db_rollback(transaction);
        return db_error(db)->fault == DB_NO_FAULT ? REVIEW_NOT_REPLAYED : REVIEW_DATABASE_FAILED;
    }
    if (!db_commit(transaction)) {
        return REVIEW_DATABASE_FAILED;
    }
    if (!marked) {
        return REVIEW_CLOSED;
    }
    char id[UUID_TEXT_BYTES];
    char labels[32];
    id_to_text(review->id, id);
    snprintf(labels, sizeof labels, "state=\"%s\"", state);
    LOG(LOG_INFO, "dead_letter_closed", LOG_TEXT("id", id), LOG_TEXT("state", state),
        LOG_TEXT("by", review->by));
    metric_add(metrics_counter("lastro_dead_letters_closed_total",
                               "Dead letters replayed or discarded.", labels),
               1);
    review->letter = description_of(&closed, 0);
    return REVIEW_DONE;
}

static enum review_end replay(struct db *db, struct review *review,
                              const struct dead_letter *letter)
{
    const struct dead_letter_source *source = dead_letter_source_find(letter->source);
    if (source == NULL) {
        error_set(&review->refusal, "this instance does not run %s", letter->source);
        return REVIEW_NOT_REPLAYED;
    }
    if (source->apply != NULL && !source->apply(db, letter, source->context, &review->refusal)) {
        return db_error(db)->fault == DB_NO_FAULT ? REVIEW_NOT_REPLAYED : REVIEW_DATABASE_FAILED;
    }
    return close_letter(db, review, "replayed", source, letter);
}

enum review_end review_replay(struct db *db, struct review *review)
{
    struct db_rows found;
    enum review_end end = find_open(db, review, &found);
    if (end != REVIEW_DONE) {
        return end;
    }
    /* The source may call db_start(). */
    db_rows_keep(db, &found);
    end = replay(db, review,
                 &(struct dead_letter){
                     .source = db_text(&found, 0, FOUND_SOURCE),
                     .target = db_text(&found, 0, FOUND_TARGET),
                     .event_id = db_text(&found, 0, FOUND_EVENT_ID),
                     .event_type = db_text(&found, 0, FOUND_EVENT_TYPE),
                     .event_key = db_text(&found, 0, FOUND_EVENT_KEY),
                     .reason = db_text(&found, 0, FOUND_REASON),
                     .detail = db_text(&found, 0, FOUND_DETAIL),
                     .attempts = db_integer(&found, 0, FOUND_ATTEMPTS),
                     .payload = db_bytes(&found, 0, FOUND_PAYLOAD),
                     .payload_size = db_size(&found, 0, FOUND_PAYLOAD),
                 });
    db_rows_free(&found);
    return end;
}

enum review_end review_discard(struct db *db, struct review *review)
{
    struct db_rows found;
    enum review_end end = find_open(db, review, &found);
    return end == REVIEW_DONE ? close_letter(db, review, "discarded", NULL, NULL) : end;
}
