/* Returning a payment, and listing its returns. */
#include <sql.h>

#include "api/http/money/routes.h"
#include "brazil/amount.h"
#include "money/reading.h"
#include "money/returns.h"

enum { PAGE_SIZE = 100, PAGE_SIZE_MAX = 1000 };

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

static void answer_list(struct db *db, struct worker_call *call, const struct payment *original,
                        u128 after, int64_t limit, struct arena *arena)
{
    const char *kind = payment_kind_name(original->kind);
    struct db_rows sum;
    struct db_rows rows;
    if (!DB_READ(db, &sum, sql_money_returned, DB_ID(original->id), DB_TEXT(kind)) ||
        !DB_READ(db, &rows, sql_money_list_returns, DB_ID(original->id), DB_TEXT(kind),
                 DB_ID(after), DB_INTEGER(limit))) {
        return;
    }
    char returned[AMOUNT_TEXT_BYTES];
    amount_format(db_integer(&sum, 0, 0), returned);
    struct buffer text = {0};
    buffer_append_text(&text, "{\"returned\":\"");
    buffer_append_text(&text, returned);
    buffer_append_text(&text, "\",\"returns\":[");
    for (uint32_t row = 0; row < rows.count; row++) {
        buffer_append_text(&text, row > 0 ? "," : "");
        payment_describe(&text, reading_payment(&rows, row, arena), NULL);
    }
    buffer_append_text(&text, "]}\n");
    worker_answer_bytes(call, 200, "application/json", &text);
}

static void list(struct db *db, struct worker_call *call)
{
    struct arena arena = {0};
    struct denial denial;
    struct fields query = {call->parameters, "", &denial};
    int64_t limit = PAGE_SIZE;
    u128 after = 0;
    if (!worker_number_parameter(call, "limit", 1, PAGE_SIZE_MAX, &limit)) {
        return;
    }
    const struct payment *original =
        fields_id(&query, "after", OPTIONAL, &after)
            ? reading_find_payment(db, money_path_id(call), &arena, &denial)
            : NULL;
    if (original != NULL) {
        answer_list(db, call, original, after, limit, &arena);
    } else {
        money_refuse(call, &denial);
    }
    arena_release(&arena);
}

void return_routes_add(const struct money_routes *routes)
{
    money_route_add(routes, (struct worker_route){"POST", "/v1/payments/{id}/returns", SCOPE_WRITE,
                                                  .handle_batch = create});
    money_route_add(routes, (struct worker_route){"GET", "/v1/payments/{id}/returns", SCOPE_READ,
                                                  .handle = list, .query = "limit after"});
}
