/* Making a payment, and showing one. */
#include "api/http/money/routes.h"
#include "money/order.h"
#include "money/reading.h"

static void create(struct db *db, struct worker_call **calls, uint32_t count)
{
    struct workplace workplace = money_workplace(db, calls, count);
    struct order *orders = arena_allocate_zeroed(&workplace.arena, count * sizeof *orders);
    struct errand *errands[WORKER_BATCH_MAX];
    for (uint32_t i = 0; i < count; i++) {
        order_read(&orders[i], calls[i]->body, worker_principal(calls[i]),
                   calls[i]->idempotency_key);
        errands[i] = &orders[i].errand;
    }
    flow_run(&workplace, &order_flow, errands, count);
    for (uint32_t i = 0; i < count; i++) {
        money_answer_errand(calls[i], 201, errands[i]);
    }
    arena_release(&workplace.arena);
}

static void show(struct db *db, struct worker_call *call)
{
    struct arena arena = {0};
    struct errand errand = {0};
    errand.payment = reading_find_payment(db, money_path_id(call), &arena, &errand.denial);
    money_answer_errand(call, 200, &errand);
    arena_release(&arena);
}

void payment_routes_add(const struct money_routes *routes)
{
    money_route_add(
        routes, (struct worker_route){"POST", "/v1/payments", SCOPE_WRITE, .handle_batch = create});
    money_route_add(routes,
                    (struct worker_route){"GET", "/v1/payments/{id}", SCOPE_READ, .handle = show});
}
