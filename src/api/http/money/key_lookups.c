/* Asking whose a Pix key or a BR Code is, ahead of a payment. */
#include "api/http/money/routes.h"
#include "money/lookup.h"

static void create(struct db *db, struct worker_call **calls, uint32_t count)
{
    struct workplace workplace = money_workplace(db, calls, count);
    struct lookup_request *requests =
        arena_allocate_zeroed(&workplace.arena, count * sizeof *requests);
    struct errand *errands[WORKER_BATCH_MAX];
    for (uint32_t i = 0; i < count; i++) {
        lookup_read_request(&requests[i], calls[i]->body, worker_principal(calls[i]),
                            calls[i]->idempotency_key);
        errands[i] = &requests[i].errand;
    }
    flow_transact(&workplace, &lookup_flow, errands, count);
    for (uint32_t i = 0; i < count; i++) {
        if (errands[i]->denial.code != NULL) {
            money_refuse(calls[i], &errands[i]->denial);
        } else {
            worker_answer(calls[i], 201,
                          lookup_describe(requests[i].lookup, money_now_ns(workplace.money)));
        }
    }
    arena_release(&workplace.arena);
}

static void show(struct db *db, struct worker_call *call)
{
    struct arena arena = {0};
    struct lookup lookup;
    struct denial denial;
    if (lookup_find(db, money_path_id(call), &arena, &lookup, &denial)) {
        worker_answer(call, 200, lookup_describe(&lookup, money_now_ns(money_of(call))));
    } else {
        money_refuse(call, &denial);
    }
    arena_release(&arena);
}

void key_lookup_routes_add(const struct money_routes *routes)
{
    money_route_add(routes, (struct worker_route){"POST", "/v1/key-lookups", SCOPE_WRITE,
                                                  .handle_batch = create});
    money_route_add(
        routes, (struct worker_route){"GET", "/v1/key-lookups/{id}", SCOPE_READ, .handle = show});
}
