/* Mending the books: adjustments, the reserve, suspense and stuck payments. */
#include "money/mending/mending.h"

#include <sql.h>

#include "api/http/money/routes.h"
#include "base/json.h"
#include "base/memory.h"
#include "money/listing.h"
#include "money/reading.h"

enum { PAGE_SIZE = 100, PAGE_SIZE_MAX = 1000, DEADLINE_MS = 10000 };

typedef void mending_action(struct workplace *, const struct mend_request *, struct errand *);

/* With 0 for a status, it is 202 while the payment still waits for a second operator. */
static void act(struct db *db, struct worker_call *call, mending_action *action, int http_status)
{
    struct workplace workplace = money_workplace(db, &call, 1);
    struct mend_request request = {call->body, worker_principal(call), call->idempotency_key,
                                   money_path_id(call)};
    struct errand errand = {0};
    action(&workplace, &request, &errand);
    if (errand.denial.code == NULL && http_status == 0) {
        enum payment_state fate = payment_fate(errand.payment);
        http_status = fate == PAYMENT_SETTLED || fate == PAYMENT_FAILED ? 200 : 202;
    } else if (workplace.is_rehearsal) {
        http_status = 200;
    }
    money_answer_errand(call, http_status, &errand);
    arena_release(&workplace.arena);
}

static void adjust(struct db *db, struct worker_call *call)
{
    act(db, call, mending_adjust, 201);
}

static void fund(struct db *db, struct worker_call *call)
{
    act(db, call, mending_fund, 201);
}

static void assign(struct db *db, struct worker_call *call)
{
    act(db, call, mending_assign, 200);
}

static void give_back(struct db *db, struct worker_call *call)
{
    act(db, call, mending_return, 201);
}

static void release(struct db *db, struct worker_call *call)
{
    act(db, call, mending_release, 0);
}

static void settle(struct db *db, struct worker_call *call)
{
    act(db, call, mending_settle, 0);
}

/* NULL after a refusal, or a failure of the database. */
static json_t *read_page(struct db *db, struct worker_call *call, const char *sql)
{
    struct denial denial;
    struct fields query = {call->parameters, "", &denial};
    int64_t limit = PAGE_SIZE;
    u128 after = 0;
    struct db_rows rows;
    if (!fields_id(&query, "after", OPTIONAL, &after)) {
        money_refuse(call, &denial);
        return NULL;
    }
    if (!worker_number_parameter(call, "limit", 1, PAGE_SIZE_MAX, &limit) ||
        !DB_READ(db, &rows, sql, DB_ID(after != 0 ? after : 1), DB_INTEGER(limit + 1))) {
        return NULL;
    }
    struct arena arena = {0};
    json_t *payments = json_array();
    for (uint32_t row = 0; row < rows.count && row < limit; row++) {
        const struct payment *payment = reading_payment(&rows, row, &arena);
        json_array_append_new(payments, listing_json_payment(payment));
        after = payment->id;
    }
    arena_release(&arena);
    return json_pack("{s:o, s:o}", "payments", payments, "next",
                     listing_json_id(rows.count > limit ? after : 0));
}

static void list(struct db *db, struct worker_call *call, const char *sql)
{
    json_t *page = read_page(db, call, sql);
    if (page != NULL) {
        worker_answer(call, 200, page);
    }
}

/* So that a second operator sees what the first has asked for, and does not undo it. */
static bool add_proposals(struct db *db, const struct money *money, const json_t *payments)
{
    struct db_array ids = {0};
    struct db_rows rows;
    for (size_t i = 0; i < json_array_size(payments); i++) {
        db_array_add_text(&ids, json_text_of(json_array_get(payments, i), "id"));
    }
    bool is_read = DB_READ(db, &rows, sql_money_mending_proposals, DB_TEXTS(&ids),
                           DB_TIME(money_now_ns(money) - PROPOSAL_LIFETIME_NS));
    db_array_release(&ids);
    for (uint32_t row = 0; is_read && row < rows.count; row++) {
        json_object_set_new(json_array_get(payments, (size_t)db_integer(&rows, row, 0)), "proposal",
                            json_pack("{s:s, s:s, s:o, s:s?}", "to", db_text(&rows, row, 1), "who",
                                      db_text(&rows, row, 2), "at",
                                      listing_json_instant(db_time_ns(&rows, row, 3)), "reason",
                                      db_text(&rows, row, 4)));
    }
    return is_read;
}

static void list_suspense(struct db *db, struct worker_call *call)
{
    list(db, call, sql_money_mending_list_suspense);
}

static void list_stuck(struct db *db, struct worker_call *call)
{
    json_t *page = read_page(db, call, sql_money_mending_list_stuck);
    if (page != NULL && add_proposals(db, money_of(call), json_object_get(page, "payments"))) {
        worker_answer(call, 200, page);
    } else {
        json_decref(page);
    }
}

static void list_adjustments(struct db *db, struct worker_call *call)
{
    list(db, call,
         "SELECT * FROM lastro.shown_payments WHERE kind = 'adjustment' AND id > $1 "
         "ORDER BY id LIMIT $2");
}

static void list_fundings(struct db *db, struct worker_call *call)
{
    list(db, call,
         "SELECT * FROM lastro.shown_payments WHERE kind = 'funding' AND id > $1 "
         "ORDER BY id LIMIT $2");
}

void mending_routes_add(const struct money_routes *routes)
{
    static const struct worker_route all[] = {
        {"POST", "/v1/adjustments", SCOPE_ADMIN, .handle = adjust},
        {"GET", "/v1/adjustments", SCOPE_READ, .handle = list_adjustments, .query = "limit after"},
        {"POST", "/v1/reserve/fundings", SCOPE_ADMIN, .handle = fund},
        {"GET", "/v1/reserve/fundings", SCOPE_READ, .handle = list_fundings,
         .query = "limit after"},
        {"GET", "/v1/suspense", SCOPE_READ, .handle = list_suspense, .query = "limit after"},
        {"POST", "/v1/suspense/{id}/assign", SCOPE_ADMIN, .handle = assign},
        {"POST", "/v1/suspense/{id}/return", SCOPE_ADMIN, .handle = give_back},
        {"GET", "/v1/stuck-payments", SCOPE_READ, .handle = list_stuck, .query = "limit after"},
        {"POST", "/v1/stuck-payments/{id}/release", SCOPE_ADMIN, .handle = release},
        {"POST", "/v1/stuck-payments/{id}/settle", SCOPE_ADMIN, .handle = settle},
    };
    uint64_t deadline_ms = routes->money->settings->money_deadline_ms;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        struct worker_route route = all[i];
        route.deadline_ms = deadline_ms > DEADLINE_MS ? deadline_ms : DEADLINE_MS;
        money_route_add(routes, route);
    }
}
