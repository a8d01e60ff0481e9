/* What the gRPC, HTTP and probe routes share: the way to the gateway and its readiness. */
#pragma once

#include "gateway/gateway.h"
#include "net/loop.h"

struct api;

/* The loop and the gateway must outlive it. */
struct api *api_create(struct loop *loop, struct gateway *gateway);

/* After the servers have stopped and before loop_finish(), which frees it. */
void api_destroy(struct api *api);

struct gateway *api_gateway(const struct api *api);

/* Makes readiness depend on something besides the ledger. `find_obstacle` returns static text that
 * says why this instance is not ready, or NULL. */
void api_require(struct api *api, const char *(*find_obstacle)(void *context), void *context);

/* What that says at this moment, or NULL. */
const char *api_obstacle(const struct api *api);

/* The gateway's health at this moment. It is not ready while there is an obstacle. */
struct gateway_health api_health(const struct api *api);

/* Its owner sets `report`, which must not start or stop a watch. */
struct api_watcher {
    struct list link;
    bool ready; /* What it was last told. */
    void (*report)(struct api_watcher *watcher);
};

/* Reports readiness at once, then after each change. False, reporting nothing, if there are too
 * many watchers already. */
bool api_watch(struct api *api, struct api_watcher *watcher);

void api_unwatch(struct api *api, struct api_watcher *watcher);
