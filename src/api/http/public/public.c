#include "api/http/public/public.h"

#include "api/http/public/session.h"

bool public_api_start(struct public_api *api, struct loop *loop, struct db_pool *pool,
                      const char *url, struct error *error)
{
    api->limiter = limiter_create(pool, url, api->settings, error);
    if (api->limiter == NULL) {
        return false;
    }
    public_add_users(api);
    public_add_venue_events(api);
    public_add_decisions(api);
    if (api->router != NULL) {
        entrance_start(&api->entrance, loop, pool, api->limiter, api->settings);
        api->routes =
            worker_routes_guard(api->operator_routes, api->router, "public", session_admit);
        public_add_entries(api);
        public_add_sessions(api);
        public_add_activation(api);
        public_add_delegates(api);
    }
    return true;
}

void public_api_stop(struct public_api *api)
{
    hasher_stop(api->entrance.hasher);
}

void public_api_release(struct public_api *api)
{
    hasher_destroy(api->entrance.hasher);
    worker_routes_destroy(api->routes);
    limiter_destroy(api->limiter);
}
