/* The money path over HTTP: one file for each resource, and what they share. */
#pragma once

#include "api/http/worker_route.h"
#include "base/memory.h"
#include "money/action.h"
#include "money/flow.h"

struct money_routes {
    struct worker_routes *routes;
    struct money *money;
};

/* `money` must outlive the routes. */
void money_routes_add_all(struct worker_routes *routes, struct money *money);

void calendar_routes_add(const struct money_routes *routes);
void brcode_routes_add(const struct money_routes *routes);
void key_lookup_routes_add(const struct money_routes *routes);
void participant_list_routes_add(const struct money_routes *routes);
void book_routes_add(const struct money_routes *routes);
void escrow_routes_add(const struct money_routes *routes);
void directory_routes_add(const struct money_routes *routes);
void history_routes_add(const struct money_routes *routes);
void mending_routes_add(const struct money_routes *routes);
void reconciliation_routes_add(const struct money_routes *routes);
void import_routes_add(const struct money_routes *routes);
void restore_routes_add(const struct money_routes *routes);
void payment_routes_add(const struct money_routes *routes);
void block_routes_add(const struct money_routes *routes);
void limit_routes_add(const struct money_routes *routes);
void return_routes_add(const struct money_routes *routes);
void sandbox_routes_add(const struct money_routes *routes);
void wallet_care_routes_add(const struct money_routes *routes);
void schedule_routes_add(const struct money_routes *routes);
void wallet_routes_add(const struct money_routes *routes);

/* Adds it with `money` as its context and, unless it has its own, the money path's deadline. */
void money_route_add(const struct money_routes *routes, struct worker_route route);
#define MONEY_ROUTES_ADD(routes, array) money_route_add_each(routes, array, COUNT_OF(array))
void money_route_add_each(const struct money_routes *routes, const struct worker_route *all,
                          size_t count);

static inline struct money *money_of(const struct worker_call *call)
{
    return call->route->context;
}

/* For one call, or for a batch. Release its arena afterwards. */
struct workplace money_workplace(struct db *db, struct worker_call **calls, uint32_t count);

/* The path's {id}. One that is malformed is zero, which names nothing. */
u128 money_path_id(const struct worker_call *call);

void money_refuse(struct worker_call *call, const struct denial *denial);

/* Who calls and, if the body has a "reason", why. `members` are all that the body may have, or NULL
 * if the route checks that itself. If it is false, the call has been refused. */
bool money_read_action(struct worker_call *call, const char *members, struct action *action);

/* The errand's denial, or else its payment. */
void money_answer_errand(struct worker_call *call, int http_status, const struct errand *errand);

/* Answers with the object, whose reference it takes, or with the denial if it is NULL. */
void money_answer(struct worker_call *call, int http_status, json_t *object,
                  const struct denial *denial);

/* A route whose calls are each one errand. */
struct money_service {
    size_t item_size; /* Of the flow's own struct, whose first member is its errand. */
    void (*read)(void *item, const struct worker_call *call); /* The item is zeroed. */

    const struct flow *flow; /* For flow_run(), unless the next is set. */
    void (*run)(struct workplace *workplace, struct errand **errands, uint32_t count);

    /* For an item that was not denied. Without it, the answer is 201 with the errand's payment. */
    void (*answer)(struct worker_call *call, const void *item);
};

/* Reads, runs and answers a batch of calls. */
void money_serve(struct db *db, struct worker_call **calls, uint32_t count,
                 const struct money_service *service);
