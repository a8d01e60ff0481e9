/* MED blocks: opening, showing, listing and ending them. */
#include <sql.h>

#include "api/http/money/lists.h"
#include "money/rules/med.h"

static void answer_block(struct db *db, struct worker_call *call, int http_status, u128 id)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, "SELECT * FROM lastro.shown_blocks WHERE id = $1", DB_ID(id))) {
        return;
    }
    if (rows.count == 0) {
        worker_refuse(call, 404, "block_not_found", "there is no such block");
        return;
    }
    struct arena arena = {0};
    worker_answer(call, http_status, block_describe(block_read(&rows, 0, &arena)));
    arena_release(&arena);
}

static void act(struct db *db, struct worker_call *call, enum med_verb verb)
{
    struct workplace workplace = money_workplace(db, &call, 1);
    struct med_order order = {.verb = verb, .block_id = money_path_id(call)};
    struct errand *errand = &order.errand;
    med_read(&order, call->body, worker_principal(call), call->idempotency_key);
    flow_run(&workplace, &med_flow, &errand, 1);
    if (errand->denial.code != NULL || verb == MED_REFUND) {
        money_answer_errand(call, 201, errand);
    } else {
        answer_block(db, call, verb == MED_OPEN ? 201 : 200, order.block_id);
    }
    arena_release(&workplace.arena);
}

static void open_block(struct db *db, struct worker_call *call)
{
    act(db, call, MED_OPEN);
}

static void confirm(struct db *db, struct worker_call *call)
{
    act(db, call, MED_CONFIRM);
}

static void refund(struct db *db, struct worker_call *call)
{
    act(db, call, MED_REFUND);
}

static void release(struct db *db, struct worker_call *call)
{
    act(db, call, MED_RELEASE);
}

static void show(struct db *db, struct worker_call *call)
{
    answer_block(db, call, 200, money_path_id(call));
}

static bool list_blocks(const struct money *money, struct db *db, struct listing *listing)
{
    (void)money;
    const struct fields *query = &listing->query;
    u128 wallet_id = 0;
    u128 payment_id = 0;
    int state = BLOCK_STATE_COUNT;
    struct db_rows rows;
    if (!fields_id(query, "wallet_id", OPTIONAL, &wallet_id) ||
        !fields_id(query, "payment_id", OPTIONAL, &payment_id) ||
        !listing_choice(query, "state", block_state_names, &state)) {
        return false;
    }
    if (!DB_READ(db, &rows, sql_money_rules_list_blocks, DB_ID(wallet_id), DB_ID(payment_id),
                 DB_TEXT(block_state_names[state]), DB_ID(listing->after.id),
                 DB_INTEGER(listing->limit + 1))) {
        return deny_for_database(query->denial, db);
    }
    struct arena arena = {0};
    listing_begin(listing, "blocks", NULL);
    for (uint32_t row = 0, count = listing_take(listing, &rows); row < count; row++) {
        const struct block *block = block_read(&rows, row, &arena);
        listing_add(listing, block_describe(block));
        listing->next.id = block->id;
    }
    arena_release(&arena);
    return listing_end(listing, NULL);
}

static void list(struct db *db, struct worker_call *call)
{
    money_list(db, call, list_blocks);
}

void block_routes_add(const struct money_routes *routes)
{
    static const struct worker_route all[] = {
        {"POST", "/v1/blocks", SCOPE_ADMIN, .handle = open_block},
        {"GET", "/v1/blocks", SCOPE_READ, .handle = list,
         .query = "wallet_id payment_id state " LISTING_QUERY},
        {"GET", "/v1/blocks/{id}", SCOPE_READ, .handle = show},
        {"POST", "/v1/blocks/{id}/confirm", SCOPE_ADMIN, .handle = confirm},
        {"POST", "/v1/blocks/{id}/refund", SCOPE_ADMIN, .handle = refund},
        {"POST", "/v1/blocks/{id}/release", SCOPE_ADMIN, .handle = release},
    };
    MONEY_ROUTES_ADD(routes, all);
}
