/* A running server: the ledger, the gateway and its listeners, from start-up to the end of a drain.
 * SIGHUP reloads the tokens and certificates. SIGTERM or SIGINT drains; a second one cuts that
 * short. */
#pragma once

#include "api/api.h"
#include "base/settings.h"
#include "gateway/driver.h"
#include "net/edge.h"
#include "net/router.h"

enum service_listener {
    SERVICE_GRPC,
    SERVICE_HTTP,
    SERVICE_PUBLIC,
    SERVICE_METRICS,
    SERVICE_LISTENER_COUNT,
};

enum { SERVICE_SIGNAL_COUNT = 3 };

struct service {
    const struct settings *settings;
    struct loop loop;
    uv_signal_t signals[SERVICE_SIGNAL_COUNT];
    unsigned stop_signals;

    struct ledger *ledger;
    struct gateway_driver *driver;
    struct gateway *gateway;
    struct api *api;
    struct tokens *tokens;
    struct tls *tls;
    struct tls *public_tls;
    struct edge edge;
    struct router *routers[SERVICE_LISTENER_COUNT];
    struct server *servers[SERVICE_LISTENER_COUNT];
    struct native_server *native;
    struct holds_monitor *holds;
};

struct gateway_limits service_limits(const struct settings *settings);

/* The cluster or the embedded ledger, as the settings say, or NULL. The caller closes it. */
struct ledger *service_open_ledger(const struct settings *settings, struct error *error);

/* Prepares all but the listeners, so that a command can add its own routes. Call service_close()
 * afterwards, even on failure. */
bool service_open(struct service *service, const struct settings *settings, struct error *error);

bool service_has_public(const struct service *service);

/* Listens, waits for the ledger, and serves until a signal and the drain that follows it. */
bool service_run(struct service *service, struct error *error);

void service_close(struct service *service);
