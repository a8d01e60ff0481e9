/* Placing, capturing and releasing escrow holds. They are shown and listed as payments. */
#include "api/http/money/routes.h"
#include "money/wallets/escrow.h"

static void read_placing(void *escrow, const struct worker_call *call)
{
    escrow_read_placing(escrow, call->body, worker_principal(call), call->idempotency_key);
}

static void read_capture(void *escrow, const struct worker_call *call)
{
    escrow_read_capture(escrow, money_path_id(call), call->body);
}

static void read_release(void *escrow, const struct worker_call *call)
{
    escrow_read_release(escrow, money_path_id(call), call->body);
}

static void answer_ending(struct worker_call *call, const void *item)
{
    const struct errand *errand = item;
    money_answer_errand(call, payment_is_in_flight(errand->payment) ? 202 : 200, errand);
}

static void place(struct db *db, struct worker_call **calls, uint32_t count)
{
    static const struct money_service service = {sizeof(struct escrow), read_placing,
                                                 .flow = &escrow_placing_flow};
    money_serve(db, calls, count, &service);
}

static void capture(struct db *db, struct worker_call **calls, uint32_t count)
{
    static const struct money_service service = {
        sizeof(struct escrow), read_capture, .flow = &escrow_ending_flow, .answer = answer_ending};
    money_serve(db, calls, count, &service);
}

static void release(struct db *db, struct worker_call **calls, uint32_t count)
{
    static const struct money_service service = {
        sizeof(struct escrow), read_release, .flow = &escrow_ending_flow, .answer = answer_ending};
    money_serve(db, calls, count, &service);
}

void escrow_routes_add(const struct money_routes *routes)
{
    static const struct worker_route all[] = {
        {"POST", "/v1/escrows", SCOPE_WRITE, .handle_batch = place},
        {"POST", "/v1/escrows/{id}/capture", SCOPE_WRITE, .handle_batch = capture},
        {"POST", "/v1/escrows/{id}/release", SCOPE_WRITE, .handle_batch = release},
    };
    MONEY_ROUTES_ADD(routes, all);
}
