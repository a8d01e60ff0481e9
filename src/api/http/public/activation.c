/* Activation: the money path's own opening, a batch at a time, of wallets that are not verified. */
#include "api/http/money/routes.h"
#include "api/http/public/session.h"
#include "money/opening.h"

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

void public_add_activation(struct public_api *api)
{
    worker_routes_add(
        api->routes, &(struct worker_route){"POST", "/v1/public/wallet", SCOPE_NONE, .context = api,
                                            .deadline_ms = api->settings->money_deadline_ms,
                                            .handle_batch = activate});
}
