#include "api/api.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"

enum { WATCHERS_MAX = 16384, WATCH_INTERVAL_MS = 100 };

struct api {
    struct gateway *gateway;
    const char *(*find_obstacle)(void *context);
    void *obstacle_context;
    struct list watchers;
    uint32_t watcher_count;

    /* Readiness also changes with time alone, so it is polled while anyone watches. */
    uv_timer_t watch_timer;
};

struct api *api_create(struct loop *loop, struct gateway *gateway)
{
    struct api *api = memory_allocate_zeroed(1, sizeof *api);
    api->gateway = gateway;
    list_init(&api->watchers);
    uv_timer_init(&loop->uv, &api->watch_timer);
    api->watch_timer.data = api;
    return api;
}

void api_destroy(struct api *api)
{
    ASSERT(api->watcher_count == 0);
    loop_close_and_free(&api->watch_timer);
}

struct gateway *api_gateway(const struct api *api)
{
    return api->gateway;
}

void api_require(struct api *api, const char *(*find_obstacle)(void *context), void *context)
{
    api->find_obstacle = find_obstacle;
    api->obstacle_context = context;
}

const char *api_obstacle(const struct api *api)
{
    return api->find_obstacle != NULL ? api->find_obstacle(api->obstacle_context) : NULL;
}

struct gateway_health api_health(const struct api *api)
{
    struct gateway_health health = gateway_health(api->gateway, clock_monotonic_ns());
    health.ready = health.ready && api_obstacle(api) == NULL;
    return health;
}

static void report_changes(uv_timer_t *timer)
{
    struct api *api = timer->data;
    bool ready = api_health(api).ready;
    for (struct list *link = api->watchers.next; link != &api->watchers; link = link->next) {
        struct api_watcher *watcher = CONTAINER_OF(link, struct api_watcher, link);
        if (watcher->ready != ready) {
            watcher->ready = ready;
            watcher->report(watcher);
        }
    }
}

bool api_watch(struct api *api, struct api_watcher *watcher)
{
    if (api->watcher_count == WATCHERS_MAX) {
        return false;
    }
    if (api->watcher_count++ == 0) {
        uv_timer_start(&api->watch_timer, report_changes, WATCH_INTERVAL_MS, WATCH_INTERVAL_MS);
    }
    list_push_back(&api->watchers, &watcher->link);
    watcher->ready = api_health(api).ready;
    watcher->report(watcher);
    return true;
}

void api_unwatch(struct api *api, struct api_watcher *watcher)
{
    list_remove(&watcher->link);
    if (--api->watcher_count == 0) {
        uv_timer_stop(&api->watch_timer);
    }
}
