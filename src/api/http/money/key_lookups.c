/* Asking whose a Pix key or a BR Code is, ahead of a payment. */
#include "api/http/money/routes.h"
#include "money/lookup.h"

static void read_request(void *request, const struct worker_call *call)
{
    lookup_read_request(request, call->body, worker_principal(call), call->idempotency_key);
}

static void answer(struct worker_call *call, const void *item)
{
    const struct lookup_request *request = item;
    worker_answer(call, 201, lookup_describe(request->lookup, money_now_ns(money_of(call))));
}

static void create(struct db *db, struct worker_call **calls, uint32_t count)
{
    static const struct money_service service = {sizeof(struct lookup_request), read_request,
                                                 .flow = &lookup_flow, .answer = answer};
    money_serve(db, calls, count, &service);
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
    static const struct worker_route all[] = {
        {"POST", "/v1/key-lookups", SCOPE_WRITE, .handle_batch = create},
        {"GET", "/v1/key-lookups/{id}", SCOPE_READ, .handle = show},
    };
    MONEY_ROUTES_ADD(routes, all);
}
