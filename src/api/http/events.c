#include "api/http/events.h"

#include <sql.h>

#include "api/http/money/routes.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "events/review.h"

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000, NOTE_BYTES_MAX = 1024 };

static bool is_state(const char *state)
{
    return strcmp(state, "open") == 0 || strcmp(state, "replayed") == 0 ||
           strcmp(state, "discarded") == 0 || strcmp(state, "all") == 0;
}

static void list_letters(struct db *db, struct worker_call *call)
{
    const char *state = worker_parameter(call, "state");
    struct review_filter filter = {
        .state = state != NULL ? state : "open",
        .source = worker_parameter(call, "source"),
        .reason = worker_parameter(call, "reason"),
        .event_type = worker_parameter(call, "event_type"),
        .limit = PAGE_DEFAULT,
    };
    if (!is_state(filter.state)) {
        worker_refuse(call, 400, "invalid_request",
                      "state must be open, replayed, discarded or all");
    } else if (worker_number_parameter(call, "limit", 1, PAGE_MAX, &filter.limit) &&
               worker_number_parameter(call, "after", 0, INT64_MAX, &filter.after)) {
        json_t *page = review_list(db, &filter);
        if (page != NULL) {
            worker_answer(call, 200, page);
        }
    }
}

/* A letter has a `reason` of its own, so the operator's is its `note`, and may be sent as that. */
static bool read_note(struct worker_call *call, enum presence presence, const char **note)
{
    json_t *reason = NULL;
    struct action action;
    if (json_unpack(call->body, "{s?s, s?o !}", "note", note, "reason", &reason) != 0 ||
        (*note != NULL && (reason != NULL || strlen(*note) > NOTE_BYTES_MAX))) {
        return worker_refuse(call, 400, "invalid_request",
                             "the body may hold only a reason, or else a note of up to %d bytes",
                             NOTE_BYTES_MAX);
    }
    if (!money_read_action(call, NULL, &action)) {
        return false;
    }
    *note = *note != NULL ? *note : unless_empty(action.why);
    return presence == OPTIONAL || (*note != NULL && (*note)[strspn(*note, " \t\r\n")] != '\0') ||
           worker_refuse(call, 422, "missing_field",
                         "reason is missing: a letter may carry money, so say why it is discarded");
}

static void review_letter(struct db *db, struct worker_call *call, enum presence note_presence,
                          enum review_end (*act)(struct db *db, struct review *review))
{
    struct review review = {.by = worker_principal(call)};
    if (!read_note(call, note_presence, &review.note)) {
        return;
    }
    switch (id_parse(worker_parameter(call, "id"), &review.id) ? act(db, &review)
                                                               : REVIEW_NOT_FOUND) {
    case REVIEW_DONE:
        worker_answer(call, 200, review.letter);
        break;
    case REVIEW_NOT_FOUND:
        worker_refuse(call, 404, "dead_letter_not_found", "no dead letter has this id");
        break;
    case REVIEW_CLOSED:
        worker_refuse(call, 409, "dead_letter_closed", "it has been replayed or discarded already");
        break;
    case REVIEW_NOT_REPLAYED:
        worker_refuse(call, 422, "replay_failed", "it stays open: %s", review.refusal.message);
        break;
    case REVIEW_DATABASE_FAILED:
        break;
    }
}

static void show_letter(struct db *db, struct worker_call *call)
{
    review_letter(db, call, OPTIONAL, review_show);
}

static void replay_letter(struct db *db, struct worker_call *call)
{
    review_letter(db, call, OPTIONAL, review_replay);
}

static void discard_letter(struct db *db, struct worker_call *call)
{
    review_letter(db, call, REQUIRED, review_discard);
}

static void list_sinks(struct db *db, struct worker_call *call)
{
    struct db_rows rows;
    if (DB_READ(db, &rows, sql_events_sinks_list)) {
        worker_answer(call, 200, json_loads(db_text(&rows, 0, 0), 0, NULL));
    }
}

static void replay_events(struct db *db, struct worker_call *call)
{
    const char *sink = NULL;
    json_int_t position = 0;
    json_t *reason = NULL;
    struct action action;
    struct db_rows rows;
    if (json_unpack(call->body, "{s:s, s:I, s?o !}", "sink", &sink, "from_position", &position,
                    "reason", &reason) != 0) {
        worker_refuse(
            call, 400, "invalid_request",
            "the body takes sink, a string, from_position, an integer, and perhaps reason");
        return;
    }
    if (!money_read_action(call, NULL, &action)) {
        return;
    }
    char subject[128];
    snprintf(subject, sizeof subject, "%.96s from %lld", sink, position);
    struct db_transaction *transaction = db_begin(db);
    if (DB_QUERY(transaction, &rows, "SELECT lastro.replay_events($1, $2)", DB_TEXT(sink),
                 DB_INTEGER(position))) {
        action_record(transaction, &action, clock_wall_ns(), "events.replay", subject);
    }
    if (db_commit(transaction)) {
        LOG(LOG_INFO, "events_replayed", LOG_TEXT("sink", sink),
            LOG_NUMBER("from_position", position), LOG_TEXT("by", worker_principal(call)));
        worker_answer(call, 200,
                      json_pack("{s:s, s:I, s:I}", "sink", sink, "from_position", position,
                                "events", (json_int_t)db_integer(&rows, 0, 0)));
    } else if (strcmp(db_error(db)->sqlstate, "LS003") == 0) {
        worker_refuse(call, 422, "position_not_in_log", "%s", db_error(db)->cause.message);
    } else if (strcmp(db_error(db)->sqlstate, "LS004") == 0) {
        worker_refuse(call, 404, "sink_not_found", "no sink has this name");
    }
}

void api_events_add_routes(struct worker_routes *routes)
{
    static const struct worker_route all[] = {
        {"GET", "/v1/dead-letters", SCOPE_READ, .handle = list_letters,
         .query = "state source reason event_type limit after"},
        {"GET", "/v1/dead-letters/{id}", SCOPE_ADMIN, .handle = show_letter},
        {"POST", "/v1/dead-letters/{id}/replay", SCOPE_ADMIN, .handle = replay_letter},
        {"POST", "/v1/dead-letters/{id}/discard", SCOPE_ADMIN, .handle = discard_letter},
        {"GET", "/v1/events/sinks", SCOPE_READ, .handle = list_sinks},
        {"POST", "/v1/events/replay", SCOPE_ADMIN, .handle = replay_events},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        worker_routes_add(routes, &all[i]);
    }
}
