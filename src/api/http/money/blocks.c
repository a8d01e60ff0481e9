/* MED blocks: opening, showing, listing and ending them. */
#include <sql.h>

#include "api/http/money/routes.h"
#include "base/memory.h"
#include "money/rules/med.h"

enum { PAGE_SIZE = 100, PAGE_SIZE_MAX = 1000 };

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

static bool check_state(const struct fields *query, const char *name)
{
    enum block_state state = 0;
    while (name != NULL && state < BLOCK_STATE_COUNT &&
           strcmp(name, block_state_name(state)) != 0) {
        state++;
    }
    return state < BLOCK_STATE_COUNT ||
           fields_refuse(query, "state", "must be active, released, refunded or expired");
}

static void list(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct fields query = {call->parameters, "", &denial};
    const char *state = worker_parameter(call, "state");
    u128 wallet_id = 0;
    u128 payment_id = 0;
    u128 after = 0;
    int64_t limit = PAGE_SIZE;
    struct db_rows rows;
    if (!fields_id(&query, "wallet_id", OPTIONAL, &wallet_id) ||
        !fields_id(&query, "payment_id", OPTIONAL, &payment_id) ||
        !fields_id(&query, "after", OPTIONAL, &after) || !check_state(&query, state)) {
        money_refuse(call, &denial);
        return;
    }
    if (!worker_number_parameter(call, "limit", 1, PAGE_SIZE_MAX, &limit) ||
        !DB_READ(db, &rows, sql_money_rules_list_blocks, DB_ID(wallet_id), DB_ID(payment_id),
                 DB_TEXT(state), DB_ID(after), DB_INTEGER(limit))) {
        return;
    }
    struct arena arena = {0};
    json_t *blocks = json_array();
    for (uint32_t row = 0; row < rows.count; row++) {
        json_array_append_new(blocks, block_describe(block_read(&rows, row, &arena)));
    }
    arena_release(&arena);
    worker_answer(call, 200, json_pack("{s:o}", "blocks", blocks));
}

void block_routes_add(const struct money_routes *routes)
{
    static const struct worker_route all[] = {
        {"POST", "/v1/blocks", SCOPE_ADMIN, .handle = open_block},
        {"GET", "/v1/blocks", SCOPE_READ, .handle = list,
         .query = "wallet_id payment_id state limit after"},
        {"GET", "/v1/blocks/{id}", SCOPE_READ, .handle = show},
        {"POST", "/v1/blocks/{id}/confirm", SCOPE_ADMIN, .handle = confirm},
        {"POST", "/v1/blocks/{id}/refund", SCOPE_ADMIN, .handle = refund},
        {"POST", "/v1/blocks/{id}/release", SCOPE_ADMIN, .handle = release},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        money_route_add(routes, all[i]);
    }
}
