/* Placing, capturing and releasing escrow holds. They are shown and listed as payments. */
#include "api/http/money/routes.h"
#include "money/wallets/escrow.h"

static void run(struct db *db, struct worker_call **calls, uint32_t count, const struct flow *flow,
                bool (*read)(struct escrow *escrow, const struct worker_call *call))
{
    struct workplace workplace = money_workplace(db, calls, count);
    struct escrow *escrows = arena_allocate_zeroed(&workplace.arena, count * sizeof *escrows);
    struct errand *errands[WORKER_BATCH_MAX];
    for (uint32_t i = 0; i < count; i++) {
        read(&escrows[i], calls[i]);
        errands[i] = &escrows[i].errand;
    }
    flow_run(&workplace, flow, errands, count);
    for (uint32_t i = 0; i < count; i++) {
        int status = 201;
        if (flow == &escrow_ending_flow && errands[i]->payment != NULL) {
            status = payment_is_in_flight(errands[i]->payment) ? 202 : 200;
        }
        money_answer_errand(calls[i], status, errands[i]);
    }
    arena_release(&workplace.arena);
}

static bool read_placing(struct escrow *escrow, const struct worker_call *call)
{
    return escrow_read_placing(escrow, call->body, worker_principal(call), call->idempotency_key);
}

static bool read_capture(struct escrow *escrow, const struct worker_call *call)
{
    return escrow_read_capture(escrow, money_path_id(call), call->body);
}

static bool read_release(struct escrow *escrow, const struct worker_call *call)
{
    return escrow_read_release(escrow, money_path_id(call), call->body);
}

static void place(struct db *db, struct worker_call **calls, uint32_t count)
{
    run(db, calls, count, &escrow_placing_flow, read_placing);
}

static void capture(struct db *db, struct worker_call **calls, uint32_t count)
{
    run(db, calls, count, &escrow_ending_flow, read_capture);
}

static void release(struct db *db, struct worker_call **calls, uint32_t count)
{
    run(db, calls, count, &escrow_ending_flow, read_release);
}

void escrow_routes_add(const struct money_routes *routes)
{
    money_route_add(
        routes, (struct worker_route){"POST", "/v1/escrows", SCOPE_WRITE, .handle_batch = place});
    money_route_add(routes, (struct worker_route){"POST", "/v1/escrows/{id}/capture", SCOPE_WRITE,
                                                  .handle_batch = capture});
    money_route_add(routes, (struct worker_route){"POST", "/v1/escrows/{id}/release", SCOPE_WRITE,
                                                  .handle_batch = release});
}
