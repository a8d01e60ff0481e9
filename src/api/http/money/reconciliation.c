/* Asking for reconciliation, watching it, its findings, and the rail's statements. */
#include <sql.h>

#include "api/http/money/routes.h"
#include "base/memory.h"
#include "brazil/calendar.h"
#include "money/listing.h"
#include "money/reconcile/finding.h"
#include "money/reconcile/reconciler.h"
#include "money/reconcile/statement.h"

enum { PAGE_SIZE = 100, PAGE_SIZE_MAX = 1000, DEADLINE_MS = 30000 };

static void show_progress(struct db *db, struct worker_call *call)
{
    static const char *const instants[] = {"started_at", "finished_at"};
    struct db_rows rows;
    if (!DB_READ(db, &rows, sql_money_reconcile_progress)) {
        return;
    }
    json_t *progress = json_loads(db_text(&rows, 0, 0), 0, NULL);
    for (int column = 1; column <= 2; column++) {
        if (!db_is_null(&rows, 0, column)) {
            json_object_set_new(progress, instants[column - 1],
                                listing_json_instant(db_time_ns(&rows, 0, column)));
        }
    }
    worker_answer(call, 200, progress);
}

static void ask_for_pass(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct fields fields = {call->body, "", &denial};
    bool in_full = false;
    int64_t pass = 0;
    if (!fields_allow(&fields, "full") || !fields_boolean(&fields, "full", &in_full)) {
        money_refuse(call, &denial);
    } else if (reconciler_ask(money_of(call), db, in_full, &pass)) {
        worker_answer(call, 202, json_pack("{s:I}", "pass", (json_int_t)pass));
    }
}

static bool check_filters(struct worker_call *call, const char *state, const char *kind)
{
    if (strcmp(state, "open") != 0 && strcmp(state, "mended") != 0 &&
        strcmp(state, "cleared") != 0 && strcmp(state, "all") != 0) {
        return worker_refuse(call, 400, "invalid_request",
                             "state must be open, mended, cleared or all");
    }
    return kind == NULL || finding_find_kind(kind) < FINDING_KIND_COUNT ||
           worker_refuse(call, 400, "invalid_request", "kind is not a kind of finding");
}

static void list_findings(struct db *db, struct worker_call *call)
{
    const char *kind = worker_parameter(call, "kind");
    const char *state = worker_parameter(call, "state");
    state = state != NULL ? state : "open";
    int64_t limit = PAGE_SIZE;
    int64_t after = 0;
    struct db_rows rows;
    if (!check_filters(call, state, kind) ||
        !worker_number_parameter(call, "limit", 1, PAGE_SIZE_MAX, &limit) ||
        !worker_number_parameter(call, "after", 0, INT64_MAX, &after) ||
        !DB_READ(db, &rows, sql_money_reconcile_list_findings, DB_TEXT(state), DB_TEXT(kind),
                 DB_INTEGER(after), DB_INTEGER(limit + 1))) {
        return;
    }
    json_t *findings = json_array();
    for (uint32_t row = 0; row < rows.count && row < limit; row++) {
        json_array_append_new(findings, finding_describe(&rows, row));
        after = db_integer(&rows, row, 0);
    }
    worker_answer(call, 200,
                  json_pack("{s:o, s:o?}", "findings", findings, "next",
                            rows.count > limit ? json_sprintf("%lld", (long long)after) : NULL));
}

static void show_finding(struct db *db, struct worker_call *call)
{
    int64_t number = 0;
    struct db_rows rows;
    if (!worker_number_parameter(call, "number", 1, INT64_MAX, &number) ||
        !DB_READ(db, &rows, "SELECT * FROM lastro.shown_findings WHERE number = $1",
                 DB_INTEGER(number))) {
        return;
    }
    if (rows.count == 0) {
        worker_refuse(call, 404, "finding_not_found", "there is no such finding");
    } else {
        worker_answer(call, 200, finding_describe(&rows, 0));
    }
}

static void answer(struct worker_call *call, int http_status, json_t *upload,
                   const struct denial *denial)
{
    if (upload != NULL) {
        worker_answer(call, http_status, upload);
    } else {
        money_refuse(call, denial);
    }
}

static void begin_upload(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct fields fields = {call->body, "", &denial};
    answer(call, 201, statement_begin(money_of(call), db, &fields), &denial);
}

static void add_lines(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct fields fields = {call->body, "", &denial};
    answer(call, 200, statement_add_lines(money_of(call), db, money_path_id(call), &fields),
           &denial);
}

static void finish_upload(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct fields fields = {call->body, "", &denial};
    answer(
        call, 202,
        statement_finish(money_of(call), db, money_path_id(call), &fields, worker_principal(call)),
        &denial);
    reconciler_wake(money_of(call));
}

static void show_upload(struct db *db, struct worker_call *call)
{
    struct denial denial;
    answer(call, 200, statement_describe(db, money_path_id(call), &denial), &denial);
}

static void show_day(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct db_rows rows = {0};
    const char *date = worker_parameter(call, "day");
    int32_t day = 0;
    if (date_parse(date, &day) &&
        !DB_READ(db, &rows, "SELECT upload FROM lastro.rail_statements WHERE day = $1::date",
                 DB_TEXT(date))) {
        return;
    }
    if (rows.count == 0) {
        worker_refuse(call, 404, "statement_not_found", "no statement is matched for that day");
    } else {
        answer(call, 200, statement_describe(db, db_id(&rows, 0, 0), &denial), &denial);
    }
}

void reconciliation_routes_add(const struct money_routes *routes)
{
    static const struct worker_route all[] = {
        {"POST", "/v1/reconciliation", SCOPE_ADMIN, .handle = ask_for_pass},
        {"GET", "/v1/reconciliation", SCOPE_READ, .handle = show_progress},
        {"GET", "/v1/findings", SCOPE_READ, .handle = list_findings,
         .query = "state kind limit after"},
        {"GET", "/v1/findings/{number}", SCOPE_READ, .handle = show_finding},
        {"POST", "/v1/rail/statement-uploads", SCOPE_ADMIN, .handle = begin_upload},
        {"POST", "/v1/rail/statement-uploads/{id}/lines", SCOPE_ADMIN, .handle = add_lines},
        {"POST", "/v1/rail/statement-uploads/{id}/match", SCOPE_ADMIN, .handle = finish_upload},
        {"GET", "/v1/rail/statement-uploads/{id}", SCOPE_READ, .handle = show_upload},
        {"GET", "/v1/rail/statements/{day}", SCOPE_READ, .handle = show_day},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        struct worker_route route = all[i];
        route.deadline_ms = DEADLINE_MS;
        money_route_add(routes, route);
    }
}
