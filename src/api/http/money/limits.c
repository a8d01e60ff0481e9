/* A wallet's limits, its overdraft and its cautionary blocks. */
#include "api/http/money/routes.h"
#include "money/balance.h"
#include "money/rules/terms.h"

static void answer(struct worker_call *call, const struct wallet *wallet,
                   const struct denial *denial)
{
    const struct money *money = money_of(call);
    if (denial->code != NULL) {
        money_refuse(call, denial);
    } else {
        worker_answer(call, 200, terms_describe(money, wallet, money_now_ns(money)));
    }
}

static void show(struct db *db, struct worker_call *call)
{
    struct wallet wallet;
    struct denial denial = {0};
    balance_find_wallet(db, money_path_id(call), &wallet, &denial);
    answer(call, &wallet, &denial);
}

static void change(struct db *db, struct worker_call *call,
                   bool (*read)(struct terms_change *, const json_t *, const char *))
{
    struct workplace workplace = money_workplace(db, &call, 1);
    struct terms_change asked = {.wallet_id = money_path_id(call)};
    struct errand *errand = &asked.errand;
    read(&asked, call->body, worker_principal(call));
    flow_transact(&workplace, &terms_flow, &errand, 1);
    answer(call, asked.wallet, &errand->denial);
    arena_release(&workplace.arena);
}

static void set_limits(struct db *db, struct worker_call *call)
{
    change(db, call, terms_read_limits);
}

static void set_overdraft(struct db *db, struct worker_call *call)
{
    change(db, call, terms_read_overdraft);
}

static void set_caution(struct db *db, struct worker_call *call)
{
    change(db, call, terms_read_caution);
}

void limit_routes_add(const struct money_routes *routes)
{
    static const struct worker_route all[] = {
        {"GET", "/v1/wallets/{id}/limits", SCOPE_READ, .handle = show},
        {"PATCH", "/v1/wallets/{id}/limits", SCOPE_WRITE, .handle = set_limits},
        {"PUT", "/v1/wallets/{id}/overdraft", SCOPE_ADMIN, .handle = set_overdraft},
        {"PUT", "/v1/wallets/{id}/caution", SCOPE_ADMIN, .handle = set_caution},
    };
    MONEY_ROUTES_ADD(routes, all);
}
