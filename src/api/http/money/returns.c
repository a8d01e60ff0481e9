/* Returning a payment, and listing its returns. */
#include <sql.h>

#include "api/http/money/lists.h"
#include "money/reading.h"
#include "money/returns.h"

static void read_order(void *order, const struct worker_call *call)
{
    return_order_read(order, money_path_id(call), call->body, worker_principal(call),
                      call->idempotency_key);
}

static void create(struct db *db, struct worker_call **calls, uint32_t count)
{
    static const struct money_service service = {sizeof(struct return_order), read_order,
                                                 .flow = &return_flow};
    money_serve(db, calls, count, &service);
}

static bool list_for(struct db *db, const struct payment *original, struct listing *listing,
                     struct arena *arena)
{
    struct db_rows sum;
    struct db_rows rows;
    if (!DB_READ(db, &sum, sql_money_returned, DB_ID(original->id)) ||
        !DB_READ(db, &rows, sql_money_list_returns, DB_ID(original->id), DB_ID(listing->after.id),
                 DB_INTEGER(listing->limit + 1))) {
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
    static const struct worker_route all[] = {
        {"POST", "/v1/payments/{id}/returns", SCOPE_WRITE, .handle_batch = create},
        {"GET", "/v1/payments/{id}/returns", SCOPE_READ, .handle = list, .query = LISTING_QUERY},
    };
    MONEY_ROUTES_ADD(routes, all);
}
