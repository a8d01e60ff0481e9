/* A person's wallet begins: they activate it, and the operator vouches for them. */
#include "api/http/money/routes.h"
#include "api/http/public/session.h"
#include "base/log.h"
#include "base/memory.h"
#include "money/opening.h"
#include "money/outbound.h"

static void activate(struct db *db, struct worker_call **calls, uint32_t count)
{
    const struct public_api *api = calls[0]->route->context;
    struct workplace workplace = {api->money, db, .answer_by_ns = calls[0]->deadline_ns};
    struct person *people = arena_allocate(&workplace.arena, count * sizeof *people);
    struct opening *openings = arena_allocate_zeroed(&workplace.arena, count * sizeof *openings);
    struct errand *errands[WORKER_BATCH_MAX];
    uint32_t errand_count = 0;
    session_find_all(db, calls, count, people);
    for (uint32_t i = 0; i < count; i++) {
        if (people[i].id != 0) {
            /* The user is the request: its every activation is a repeat of the first. */
            openings[i] = (struct opening){
                .id = people[i].wallet_id, .digest = people[i].id, .name = people[i].name};
            snprintf(openings[i].tax_id, TAX_ID_BYTES, "%s", people[i].tax_id);
            fields_allow(&(struct fields){calls[i]->body, "", &openings[i].errand.denial}, "");
            errands[errand_count++] = &openings[i].errand;
        }
    }
    opening_run(&workplace, errands, errand_count);
    for (uint32_t i = 0; i < count; i++) {
        const struct errand *errand = &openings[i].errand;
        if (errand->denial.code != NULL) {
            money_refuse(calls[i], &errand->denial);
        } else if (people[i].id != 0) {
            worker_answer(calls[i], 201, wallet_describe(openings[i].wallet, api->money->ledger));
        }
    }
    arena_release(&workplace.arena);
}

struct verification {
    struct errand errand;
    u128 wallet_id;
    bool verified;
    struct wallet shown;
};

static void ask(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_WALLET_ID, CONTAINER_OF(errand, struct verification, errand)->wallet_id);
}

static void decide(struct desk *desk, struct errand *errand)
{
    struct verification *verification = CONTAINER_OF(errand, struct verification, errand);
    struct wallet *wallet = desk_wallet(desk, DESK_WALLET_ID, verification->wallet_id);
    if (wallet == NULL) {
        outbound_check_wallet(wallet, &errand->denial);
        return;
    }
    if (wallet->verified != verification->verified) {
        wallet->verified = verification->verified;
        wallet->is_changed = true;
        desk_announce_wallet(desk, wallet,
                             wallet->verified ? "wallet.verified" : "wallet.unverified");
    }
    verification->shown = *wallet;
    verification->shown.version += wallet->is_changed;
}

static void verify(struct db *db, struct worker_call *call)
{
    static const struct flow flow = {.ask = ask, .decide = decide};
    struct workplace workplace = money_workplace(db, &call, 1);
    struct verification verification = {.wallet_id = money_path_id(call)};
    struct errand *errand = &verification.errand;
    struct fields fields = {call->body, "", &errand->denial};
    if (fields_allow(&fields, "verified") &&
        (json_is_boolean(fields_get(&fields, "verified")) ||
         fields_refuse(&fields, "verified", "must be true or false"))) {
        verification.verified = json_is_true(fields_get(&fields, "verified"));
        flow_transact(&workplace, &flow, &errand, 1);
    }
    if (errand->denial.code != NULL) {
        money_refuse(call, &errand->denial);
    } else {
        LOG(LOG_INFO, verification.verified ? "wallet_verified" : "wallet_unverified",
            LOG_TEXT("wallet_id", worker_parameter(call, "id")),
            LOG_TEXT("by", worker_principal(call)));
        worker_answer(call, 200, wallet_describe(&verification.shown, workplace.money->ledger));
    }
    arena_release(&workplace.arena);
}

void public_add_activation(struct public_api *api)
{
    worker_routes_add(
        api->routes, &(struct worker_route){"POST", "/v1/public/wallet", SCOPE_NONE, .context = api,
                                            .deadline_ms = api->settings->money_deadline_ms,
                                            .handle_batch = activate});
}

void public_add_verification(struct public_api *api)
{
    money_route_add(&(struct money_routes){api->operator_routes, api->money},
                    (struct worker_route){"PUT", "/v1/wallets/{id}/verification", SCOPE_ADMIN,
                                          .handle = verify});
}
