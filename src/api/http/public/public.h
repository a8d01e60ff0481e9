/* The public listener's routes, and the operator's routes that look after it. */
#pragma once

#include "api/http/worker_route.h"
#include "onboarding/entrance.h"

/* Zero it, then set the first five. The money path's routes must have been added. */
struct public_api {
    const struct settings *settings;
    struct money *money;
    struct router *operator_router;
    struct worker_routes *operator_routes;
    struct router *router; /* NULL without PUBLIC_ADDR, which leaves the operator's routes. */

    struct limiter *limiter;
    struct entrance entrance;
    struct worker_routes *routes; /* Each of these needs a session. */
};

bool public_api_start(struct public_api *api, struct loop *loop, struct db_pool *pool,
                      const char *url, struct error *error);

/* The first comes before the pool stops, and the second after the loop has finished. Both accept
 * one that never started. */
void public_api_stop(struct public_api *api);
void public_api_release(struct public_api *api);

/* Each file's routes. */
void public_add_entries(struct public_api *api);
void public_add_sessions(struct public_api *api);
void public_add_activation(struct public_api *api);
void public_add_delegates(struct public_api *api);
void public_add_users(struct public_api *api);
void public_add_venue_events(struct public_api *api);
void public_add_decisions(struct public_api *api);
