/* Making a payment, and showing one. */
#include "api/http/money/routes.h"
#include "money/order.h"
#include "money/reading.h"

static void read_order(void *order, const struct worker_call *call)
{
    order_read(order, call->body, worker_principal(call), call->idempotency_key);
}

static void create(struct db *db, struct worker_call **calls, uint32_t count)
{
    money_serve(db, calls, count,
                &(struct money_service){sizeof(struct order), read_order, .flow = &order_flow});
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
    static const struct worker_route all[] = {
        {"POST", "/v1/payments", SCOPE_WRITE, .handle_batch = create},
        {"GET", "/v1/payments/{id}", SCOPE_READ, .handle = show},
    };
    MONEY_ROUTES_ADD(routes, all);
}
