#include "cli/service.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

#include "api/grpc/routes.h"
#include "api/http/console.h"
#include "api/http/holds.h"
#include "api/http/probes.h"
#include "api/http/routes.h"
#include "api/native/native.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/cluster.h"
#include "ledger/embedded/embedded.h"
#include "net/server.h"
#include "net/tls.h"
#include "net/tokens.h"

/* After the last deadline, for the last replies to be written. */
enum { DRAIN_GRACE_MS = 1000 };

static bool is_on(const char *address)
{
    return address != NULL && strcasecmp(address, "off") != 0;
}

static void log_reload(const char *what, bool reloaded, const struct error *error)
{
    if (reloaded) {
        LOG(LOG_INFO, "reloaded", LOG_TEXT("what", what));
    } else {
        LOG(LOG_ERROR, "reload_failed", LOG_TEXT("what", what), LOG_TEXT("cause", error->message));
    }
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct service *service = handle->data;
    if (number != SIGHUP) {
        service->stop_signals++;
        uv_stop(handle->loop);
        return;
    }
    struct error error;
    log_reload("tokens", tokens_reload(service->tokens, &error), &error);
    if (service->tls != NULL) {
        log_reload("tls", tls_reload(service->tls, &error), &error);
    }
    if (service->public_tls != NULL) {
        log_reload("public_tls", tls_reload(service->public_tls, &error), &error);
    }
}

/* Like mkdir -p, for the owner alone. */
static bool make_directory(const char *path, struct error *error)
{
    char partial[PATH_MAX];
    for (size_t end = 0; path[end] != '\0';) {
        end += 1 + strcspn(path + end + 1, "/");
        snprintf(partial, sizeof partial, "%.*s", (int)end, path);
        if (mkdir(partial, 0700) != 0 && errno != EEXIST) {
            return error_set(error, "cannot make the directory %s: %s", partial, strerror(errno));
        }
    }
    return true;
}

struct ledger *service_open_ledger(const struct settings *settings, struct error *error)
{
    if (settings->tb_addresses == NULL && settings->data == NULL) {
        error_set_usage(error, "no ledger: set TB_ADDRESSES to a TigerBeetle cluster, or give "
                               "--data DIR for the embedded ledger");
        return NULL;
    }
    if (settings->data != NULL && !make_directory(settings->data, error)) {
        return NULL;
    }
    return settings->tb_addresses != NULL ? cluster_open(settings, error)
                                          : embedded_open(settings->data, error);
}

static bool load_credentials(struct service *service, struct error *error)
{
    const struct settings *settings = service->settings;
    service->tokens = tokens_load(settings->token, settings->tokens_file, settings->data, error);
    if (service->tokens == NULL) {
        return false;
    }
    if (settings->tls_cert == NULL && settings->tls_key == NULL &&
        settings->tls_client_ca == NULL) {
        return true;
    }
    if (settings->tls_cert == NULL || settings->tls_key == NULL) {
        return error_set_usage(error, "TLS needs both TLS_CERT and TLS_KEY");
    }
    service->tls = tls_load(settings->tls_cert, settings->tls_key, settings->tls_client_ca, error);
    return service->tls != NULL;
}

bool service_has_public(const struct service *service)
{
    return is_on(service->settings->public_addr);
}

/* The public has no client certificates, so it never shares the operators' TLS. */
static bool prepare_public(struct service *service, struct error *error)
{
    const struct settings *settings = service->settings;
    if (!service_has_public(service)) {
        return true;
    }
    if ((settings->public_tls_cert == NULL) != (settings->public_tls_key == NULL)) {
        return error_set_usage(error, "TLS needs both PUBLIC_TLS_CERT and PUBLIC_TLS_KEY");
    }
    bool has_own = settings->public_tls_cert != NULL;
    const char *cert = has_own ? settings->public_tls_cert : settings->tls_cert;
    const char *key = has_own ? settings->public_tls_key : settings->tls_key;
    if (cert != NULL && (service->public_tls = tls_load(cert, key, NULL, error)) == NULL) {
        return false;
    }
    return edge_init(&service->edge, settings->public_proxies, settings->public_cors_origins,
                     error);
}

struct gateway_limits service_limits(const struct settings *settings)
{
    return (struct gateway_limits){
        .calls_max = (uint32_t)settings->max_inflight,
        .bytes_max = settings->max_inflight_mib << 20,
        .write_deadline_ns = settings->write_deadline_ms * NS_PER_MS,
        .read_deadline_ns = settings->read_deadline_ms * NS_PER_MS,
        .lookup_chunk = (uint32_t)settings->lookup_chunk,
    };
}

bool service_open(struct service *service, const struct settings *settings, struct error *error)
{
    *service = (struct service){.settings = settings};
    loop_init(&service->loop);
    const int numbers[SERVICE_SIGNAL_COUNT] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < SERVICE_SIGNAL_COUNT; i++) {
        uv_signal_init(&service->loop.uv, &service->signals[i]);
        service->signals[i].data = service;
        uv_signal_start(&service->signals[i], on_signal, numbers[i]);
    }
    service->ledger = service_open_ledger(settings, error);
    if (service->ledger == NULL || !load_credentials(service, error) ||
        !prepare_public(service, error)) {
        return false;
    }

    struct gateway_limits limits = service_limits(settings);
    service->driver = gateway_driver_start(&service->loop, service->ledger, &limits);
    service->gateway = gateway_driver_core(service->driver);
    service->api = api_create(&service->loop, service->gateway);
    for (size_t i = 0; i < SERVICE_LISTENER_COUNT; i++) {
        service->routers[i] = router_create();
    }
    api_grpc_add_routes(service->routers[SERVICE_GRPC], service->api);
    api_http_add_routes(service->routers[SERVICE_HTTP], service->api);
    api_console_add_routes(service->routers[SERVICE_HTTP], service->api);
    api_probes_add_routes(service->routers[SERVICE_METRICS], service->api);
    if (settings->holds_monitor) {
        service->holds = holds_monitor_start(&service->loop, service->gateway, settings, error);
        if (service->holds == NULL) {
            return false;
        }
    }
    api_holds_add_route(service->routers[SERVICE_HTTP], service->holds);
    return true;
}

static bool start_servers(struct service *service, struct error *error)
{
    const struct settings *settings = service->settings;
    const struct {
        const char *name;
        const char *setting;
        const char *address;
        struct tls *tls;
    } listeners[SERVICE_LISTENER_COUNT] = {
        [SERVICE_GRPC] = {"grpc", "GRPC_ADDR", settings->grpc_addr, service->tls},
        [SERVICE_HTTP] = {"http", "HTTP_ADDR", settings->http_addr, service->tls},
        [SERVICE_PUBLIC] = {"public", "PUBLIC_ADDR", settings->public_addr, service->public_tls},
        [SERVICE_METRICS] = {"metrics", "METRICS_ADDR", settings->metrics_addr, NULL},
    };
    for (size_t i = 0; i < SERVICE_LISTENER_COUNT; i++) {
        if (!is_on(listeners[i].address)) {
            continue;
        }
        struct server_options options = {
            .name = listeners[i].name,
            .address = listeners[i].address,
            .router = service->routers[i],
            .tokens = i == SERVICE_PUBLIC ? NULL : service->tokens,
            .tls = listeners[i].tls,
            .edge = i == SERVICE_PUBLIC ? &service->edge : NULL,
            .connections_max = (uint32_t)settings->max_connections,
            .request_timeout_ms = settings->request_timeout_ms,
            .idle_timeout_ms = settings->idle_timeout_ms,
        };
        service->servers[i] = server_start(&service->loop, &options, error);
        if (service->servers[i] == NULL) {
            return error_set(error, "%s: %s", listeners[i].setting, error->message);
        }
    }
    if (is_on(settings->native_addr)) {
        service->native = native_server_start(&service->loop, service->gateway, settings, error);
        return service->native != NULL;
    }
    return true;
}

static bool was_told_to_stop(void *context)
{
    const struct service *service = context;
    return service->stop_signals > 0;
}

static bool has_drained(void *context)
{
    const struct service *service = context;
    bool idle = service->native == NULL || native_server_is_idle(service->native);
    for (size_t i = 0; i < SERVICE_METRICS; i++) {
        idle = idle && (service->servers[i] == NULL || server_is_idle(service->servers[i]));
    }
    return idle;
}

/* The metrics listener stays, to say that this instance is not ready. */
static void drain(struct service *service)
{
    const struct settings *settings = service->settings;
    LOG(LOG_INFO, "draining",
        LOG_NUMBER("calls", gateway_health(service->gateway, clock_monotonic_ns()).calls));
    gateway_drain(service->gateway);
    for (size_t i = 0; i < SERVICE_METRICS; i++) {
        if (service->servers[i] != NULL) {
            server_drain(service->servers[i]);
        }
    }
    if (service->native != NULL) {
        native_server_drain(service->native);
    }
    uint64_t longest_ms = settings->write_deadline_ms > settings->read_deadline_ms
                              ? settings->write_deadline_ms
                              : settings->read_deadline_ms;
    loop_run_until(&service->loop, has_drained, service, longest_ms + DRAIN_GRACE_MS);
    LOG(LOG_INFO, "stopped", LOG_TEXT("drain", has_drained(service) ? "complete" : "cut short"));
}

bool service_run(struct service *service, struct error *error)
{
    const struct settings *settings = service->settings;
    if (!start_servers(service, error)) {
        return false;
    }
    if (gateway_driver_connect(service->driver, settings->connect_timeout_ms, error)) {
        LOG(LOG_INFO, "ready", LOG_TEXT("version", LASTRO_VERSION),
            LOG_TEXT("ledger", settings->tb_addresses != NULL ? "tigerbeetle" : "embedded"));
        loop_run_until(&service->loop, was_told_to_stop, service, UINT64_MAX);
    } else if (!was_told_to_stop(service)) {
        return false;
    }
    drain(service);
    return true;
}

void service_close(struct service *service)
{
    /* The listeners go first, since closing them cancels their calls in the gateway. */
    if (service->native != NULL) {
        native_server_stop(service->native);
    }
    for (size_t i = 0; i < SERVICE_LISTENER_COUNT; i++) {
        if (service->servers[i] != NULL) {
            server_stop(service->servers[i]);
        }
    }
    if (service->holds != NULL) {
        holds_monitor_stop(service->holds);
    }
    if (service->driver != NULL) {
        api_destroy(service->api);
        gateway_driver_stop(service->driver);
    }
    if (service->ledger != NULL) {
        service->ledger->methods->close(service->ledger);
    }
    for (size_t i = 0; i < SERVICE_SIGNAL_COUNT; i++) {
        uv_close((uv_handle_t *)&service->signals[i], NULL);
    }
    loop_finish(&service->loop);
    for (size_t i = 0; i < SERVICE_LISTENER_COUNT && service->routers[i] != NULL; i++) {
        router_destroy(service->routers[i]);
    }
    edge_release(&service->edge);
    tls_destroy(service->public_tls);
    tls_destroy(service->tls);
    tokens_destroy(service->tokens);
}
