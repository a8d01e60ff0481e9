#include "api/native/native.h"

#include <stdlib.h>

#include "api/native/checksum.h"
#include "api/native/job.h"
#include "base/memory.h"
#include "net/listener.h"

enum { MIB = 1 << 20 };

static const char *const arrival_labels[NATIVE_ARRIVAL_COUNT] = {
    [NATIVE_ARRIVAL_RUNNING] = "of=\"running\"",
    [NATIVE_ARRIVAL_ANSWERED] = "of=\"answered\"",
    [NATIVE_ARRIVAL_DROPPED] = "of=\"dropped\"",
    [NATIVE_ARRIVAL_STALE] = "of=\"stale\"",
};

static bool read_networks(struct networks *networks, const struct settings *settings,
                          struct error *error)
{
    if (settings->native_allowed_networks != NULL) {
        return networks_parse(networks, "NATIVE_ALLOWED_NETWORKS",
                              settings->native_allowed_networks, error);
    }
    struct address address;
    struct sockaddr_storage host;
    if (!address_parse(settings->native_addr, &address, error) ||
        !address_resolve(&address, NULL, &host, error)) {
        return error_set(error, "NATIVE_ADDR: %s", error->message);
    }
    return networks_parse(networks, "NATIVE_ALLOWED_NETWORKS", "127.0.0.0/8, ::1", error) &&
           (networks_contain(networks, (struct sockaddr *)&host) ||
            error_set_usage(
                error,
                "NATIVE_ADDR %s is not a loopback address, and TigerBeetle's protocol has no "
                "authentication: list who may connect in NATIVE_ALLOWED_NETWORKS",
                settings->native_addr));
}

static struct listener *start_listening(struct native_server *server, struct error *error)
{
    const struct settings *settings = server->settings;
    if (!native_checksum_is_supported()) {
        error_set(error, "NATIVE_ADDR needs a processor with AES instructions, and this has none");
        return NULL;
    }
    if (!read_networks(&server->networks, settings, error)) {
        return NULL;
    }
    const struct listener_options options = {
        .name = "native",
        .address = settings->native_addr,
        .connections_max = (uint32_t)settings->max_connections,
        .write_timeout_ms = settings->request_timeout_ms,
        .handlers = &native_peer_handlers,
        .context = server,
    };
    struct listener *listener = listener_start(server->loop, &options, error);
    if (listener == NULL) {
        error_set(error, "NATIVE_ADDR: %s", error->message);
    }
    return listener;
}

struct native_server *native_server_start(struct loop *loop, struct gateway *gateway,
                                          const struct settings *settings, struct error *error)
{
    struct native_server *server = memory_allocate_zeroed(1, sizeof *server);
    server->loop = loop;
    server->gateway = gateway;
    server->settings = settings;
    server->listener = start_listening(server, error);
    if (server->listener == NULL) {
        free(server);
        return NULL;
    }
    /* Apart, so that a request that has its memory never waits for another request's. */
    size_t budget_bytes = settings->max_inflight_mib * MIB / 2;
    native_budget_init(&server->requests, loop, budget_bytes, "for=\"requests\"");
    native_budget_init(&server->replies, loop, budget_bytes / 2, "for=\"replies\"");
    native_budget_init(&server->scans, loop, budget_bytes / 2, "for=\"scans\"");
    native_clients_init(&server->clients, settings->native_reply_cache_mib * MIB);
    native_reports_init(&server->reports);
    native_jobs_init(server);

    server->connected = metrics_gauge("lastro_native_clients", "Native clients connected.", NULL);
    server->arrivals[NATIVE_ARRIVAL_NEW] = metrics_counter(
        "lastro_native_requests_total", "Native requests, not counting resends.", NULL);
    for (int arrival = NATIVE_ARRIVAL_NEW + 1; arrival < NATIVE_ARRIVAL_COUNT; arrival++) {
        server->arrivals[arrival] = metrics_counter(
            "lastro_native_resends_total", "Native requests that came again and were not run.",
            arrival_labels[arrival]);
    }
    return server;
}

void native_server_drain(struct native_server *server)
{
    server->draining = true;
    listener_stop_accepting(server->listener);
}

bool native_server_is_idle(const struct native_server *server)
{
    return listener_connection_count(server->listener) == 0 && list_is_empty(&server->jobs);
}

void native_server_stop(struct native_server *server)
{
    listener_stop(server->listener);
    native_jobs_abandon(server);
    native_clients_release(&server->clients);
    native_budget_finish(&server->requests);
    native_budget_finish(&server->replies);
    native_budget_finish(&server->scans);
    loop_close_and_free(&server->retry_timer);
}
