/* Opening a wallet, and showing one with its balance. */
#include "api/http/money/routes.h"
#include "money/balance.h"
#include "money/opening.h"

static void read_opening(void *opening, const struct worker_call *call)
{
    opening_read(opening, money_of(call), call->body, worker_principal(call),
                 call->idempotency_key);
}

static void answer(struct worker_call *call, const void *item)
{
    const struct opening *opening = item;
    worker_answer(call, 201, wallet_describe(opening->wallet, money_of(call)->ledger));
}

static void create(struct db *db, struct worker_call **calls, uint32_t count)
{
    static const struct money_service service = {sizeof(struct opening), read_opening,
                                                 .run = opening_run, .answer = answer};
    money_serve(db, calls, count, &service);
}

static void show(struct db *db, struct worker_call *call)
{
    struct denial denial;
    money_answer(call, 200, balance_describe(money_of(call), db, money_path_id(call), &denial),
                 &denial);
}

void wallet_routes_add(const struct money_routes *routes)
{
    static const struct worker_route all[] = {
        {"POST", "/v1/wallets", SCOPE_WRITE, .handle_batch = create},
        {"GET", "/v1/wallets/{id}", SCOPE_READ, .handle = show},
    };
    MONEY_ROUTES_ADD(routes, all);
}
