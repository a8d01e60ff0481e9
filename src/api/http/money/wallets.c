/* Opening a wallet, and showing one with its balance. */
#include "api/http/money/routes.h"
#include "money/balance.h"
#include "money/opening.h"

static void create(struct db *db, struct worker_call **calls, uint32_t count)
{
    struct workplace workplace = money_workplace(db, calls, count);
    struct opening *openings = arena_allocate_zeroed(&workplace.arena, count * sizeof *openings);
    struct errand *errands[WORKER_BATCH_MAX];
    for (uint32_t i = 0; i < count; i++) {
        opening_read(&openings[i], workplace.money, calls[i]->body, worker_principal(calls[i]),
                     calls[i]->idempotency_key);
        errands[i] = &openings[i].errand;
    }
    opening_run(&workplace, errands, count);
    for (uint32_t i = 0; i < count; i++) {
        if (errands[i]->denial.code != NULL) {
            money_refuse(calls[i], &errands[i]->denial);
        } else {
            worker_answer(calls[i], 201,
                          wallet_describe(openings[i].wallet, workplace.money->ledger));
        }
    }
    arena_release(&workplace.arena);
}

static void show(struct db *db, struct worker_call *call)
{
    struct denial denial;
    json_t *wallet = balance_describe(money_of(call), db, money_path_id(call), &denial);
    if (wallet != NULL) {
        worker_answer(call, 200, wallet);
    } else {
        money_refuse(call, &denial);
    }
}

void wallet_routes_add(const struct money_routes *routes)
{
    money_route_add(
        routes, (struct worker_route){"POST", "/v1/wallets", SCOPE_WRITE, .handle_batch = create});
    money_route_add(routes,
                    (struct worker_route){"GET", "/v1/wallets/{id}", SCOPE_READ, .handle = show});
}
