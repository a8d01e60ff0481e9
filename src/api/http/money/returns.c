/* Returning a payment, and listing its returns. */
#include <sql.h>

#include "api/http/money/lists.h"
#include "money/reading.h"
#include "money/returns.h"

static void create(struct db *db, struct worker_call **calls, uint32_t count)
{
    struct workplace workplace = money_workplace(db, calls, count);
    struct return_order *orders = arena_allocate_zeroed(&workplace.arena, count * sizeof *orders);
    struct errand *errands[WORKER_BATCH_MAX];
    for (uint32_t i = 0; i < count; i++) {
        return_order_read(&orders[i], money_path_id(calls[i]), calls[i]->body,
                          worker_principal(calls[i]), calls[i]->idempotency_key);
        errands[i] = &orders[i].errand;
    }
    flow_run(&workplace, &return_flow, errands, count);
    for (uint32_t i = 0; i < count; i++) {
        money_answer_errand(calls[i], 201, errands[i]);
    }
    arena_release(&workplace.arena);
}

static bool list_for(struct db *db, const struct payment *original, struct listing *listing,
                     struct arena *arena)
{
    const char *kind = payment_kind_name(original->kind);
    struct db_rows sum;
    struct db_rows rows;
    if (!DB_READ(db, &sum, sql_money_returned, DB_ID(original->id), DB_TEXT(kind)) ||
        !DB_READ(db, &rows, sql_money_list_returns, DB_ID(original->id), DB_TEXT(kind),
                 DB_ID(listing->after.id), DB_INTEGER(listing->limit + 1))) {
        return deny_for_database(listing->query.denial, db);
    }
    listing_begin(listing, "returns", NULL);
    for (uint32_t row = 0, count = listing_take(listing, &rows); row < count; row++) {
        const struct payment *payment = reading_payment(&rows, row, arena);
        listing_add(listing, listing_json_payment(payment));
        listing->next.id = payment->id;
    }
    return listing_end(listing,
                       json_pack("{s:o}", "returned", listing_json_amount(db_integer(&sum, 0, 0))));
}

static bool list_returns(struct db *db, u128 id, struct listing *listing)
{
    struct arena arena = {0};
    const struct payment *original = reading_find_payment(db, id, &arena, listing->query.denial);
    bool is_listed = original != NULL && list_for(db, original, listing, &arena);
    arena_release(&arena);
    return is_listed;
}

static void list(struct db *db, struct worker_call *call)
{
    money_list_of(db, call, list_returns);
}

void return_routes_add(const struct money_routes *routes)
{
    money_route_add(routes, (struct worker_route){"POST", "/v1/payments/{id}/returns", SCOPE_WRITE,
                                                  .handle_batch = create});
    money_route_add(routes, (struct worker_route){"GET", "/v1/payments/{id}/returns", SCOPE_READ,
                                                  .handle = list, .query = LISTING_QUERY});
}
