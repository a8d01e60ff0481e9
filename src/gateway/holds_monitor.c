#include "gateway/holds_monitor.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/metrics.h"

enum { START_POLL_MS = 20, RETRY_MS = 1000, UNKNOWN = -1 };

struct holds_monitor {
    struct gateway *gateway;
    const struct settings *settings;
    struct holds_scan *scan;
    uv_timer_t timer;
    struct gateway_call call;
    _Alignas(16) struct ledger_query_filter filter;
    bool asking;
    bool current; /* A pass has ended, and nothing has failed since. */
    struct error failure;

    struct {
        struct metric *count, *oldest_age, *scanned_at, *ok, *failures, *transfers;
    } metrics;
};

static void register_metrics(struct holds_monitor *monitor)
{
    monitor->metrics.count = metrics_gauge(
        "tbgw_stuck_holds", "Pending transfers left open past HOLDS_AGE_S; -1 if unknown.", NULL);
    monitor->metrics.oldest_age = metrics_gauge("tbgw_stuck_holds_oldest_age_seconds",
                                                "The age of the oldest; -1 if unknown.", NULL);
    monitor->metrics.scanned_at =
        metrics_gauge("tbgw_holds_last_scan_timestamp_seconds",
                      "Unix time of the last complete scan; 0 before the first.", NULL);
    monitor->metrics.ok = metrics_gauge(
        "tbgw_holds_scan_ok", "1 if a scan has completed and none has failed since.", NULL);
    monitor->metrics.failures =
        metrics_counter("tbgw_holds_scan_failures_total", "Pages that could not be read.", NULL);
    monitor->metrics.transfers =
        metrics_counter("tbgw_holds_scanned_transfers_total", "Transfers read by the scan.", NULL);
}

/* After a failure, holds that were known to be stuck still show, but "none" does not. */
static void publish(struct holds_monitor *monitor)
{
    const struct holds_report *report = holds_scan_report(monitor->scan);
    bool found = report != NULL && report->count > 0;
    int64_t otherwise = monitor->current ? 0 : UNKNOWN;
    metric_set(monitor->metrics.count, found ? report->count : otherwise);
    metric_set(monitor->metrics.oldest_age,
               found ? (int64_t)holds_age_s(report, &report->listed[0]) : otherwise);
    metric_set(monitor->metrics.scanned_at,
               report != NULL ? (int64_t)(report->as_of_ns / NS_PER_S) : 0);
    metric_set(monitor->metrics.ok, monitor->current);
}

static void ask(uv_timer_t *timer);

static void fail(struct holds_monitor *monitor)
{
    if (monitor->call.error == GATEWAY_SHUTTING_DOWN) {
        return;
    }
    if (holds_monitor_failure(monitor) == NULL) {
        LOG(LOG_ERROR, "holds_scan_failed", LOG_TEXT("cause", monitor->call.detail));
    }
    error_set(&monitor->failure, "%s", monitor->call.detail);
    monitor->current = false;
    metric_add(monitor->metrics.failures, 1);
    publish(monitor);
    uv_timer_start(&monitor->timer, ask, RETRY_MS, 0);
}

static void end_pass(struct holds_monitor *monitor)
{
    const struct holds_report *report = holds_scan_report(monitor->scan);
    if (report->count != metric_value(monitor->metrics.count)) {
        LOG(report->count > 0 ? LOG_WARNING : LOG_INFO, "stuck_holds",
            LOG_NUMBER("count", report->count));
    }
    monitor->current = true;
    publish(monitor);
}

static void on_page(struct gateway_call *call)
{
    struct holds_monitor *monitor = CONTAINER_OF(call, struct holds_monitor, call);
    monitor->asking = false;
    if (call->error != GATEWAY_OK) {
        fail(monitor);
        return;
    }
    monitor->failure.message[0] = '\0';
    metric_add(monitor->metrics.transfers, call->result_count);
    uint64_t wait_ms = monitor->settings->holds_pause_ms;
    if (holds_scan_take(monitor->scan, call->results, call->result_count)) {
        end_pass(monitor);
        wait_ms = monitor->settings->holds_interval_ms;
    }
    uv_timer_start(&monitor->timer, ask, wait_ms, 0);
}

static void ask(uv_timer_t *timer)
{
    struct holds_monitor *monitor = timer->data;
    uint64_t now_ns = clock_monotonic_ns();
    if (!gateway_health(monitor->gateway, now_ns).started) {
        uv_timer_start(timer, ask, START_POLL_MS, 0);
        return;
    }
    monitor->filter = holds_scan_ask(monitor->scan, clock_wall_ns());
    monitor->call = (struct gateway_call){
        .operation = LEDGER_QUERY_TRANSFERS,
        .event_count = 1,
        .events = &monitor->filter,
        .bulk = true,
        .done = on_page,
    };
    monitor->asking = gateway_submit(monitor->gateway, &monitor->call, now_ns);
    if (!monitor->asking) {
        fail(monitor);
    }
}

struct holds_monitor *holds_monitor_start(struct loop *loop, struct gateway *gateway,
                                          const struct settings *settings, struct error *error)
{
    if (settings->holds_age_s >= settings->holds_lookback_s) {
        error_set_usage(error,
                        "HOLDS_LOOKBACK_S must be more than HOLDS_AGE_S, or the scan would start "
                        "after every hold that is old enough to report");
        return NULL;
    }
    struct holds_limits limits = {
        .age_ns = settings->holds_age_s * NS_PER_S,
        .lookback_ns = settings->holds_lookback_s * NS_PER_S,
        .tracked_max = (uint32_t)settings->holds_tracked_max,
    };
    struct holds_monitor *monitor = memory_allocate_zeroed(1, sizeof *monitor);
    monitor->gateway = gateway;
    monitor->settings = settings;
    monitor->scan = holds_scan_create(&limits, clock_wall_ns());
    register_metrics(monitor);
    publish(monitor);
    uv_timer_init(&loop->uv, &monitor->timer);
    monitor->timer.data = monitor;
    uv_timer_start(&monitor->timer, ask, 0, 0);
    return monitor;
}

void holds_monitor_stop(struct holds_monitor *monitor)
{
    if (monitor->asking) {
        gateway_cancel(monitor->gateway, &monitor->call);
    }
    holds_scan_destroy(monitor->scan);
    loop_close_and_free(&monitor->timer);
}

const struct holds_scan *holds_monitor_scan(const struct holds_monitor *monitor)
{
    return monitor->scan;
}

const char *holds_monitor_failure(const struct holds_monitor *monitor)
{
    return monitor->failure.message[0] != '\0' ? monitor->failure.message : NULL;
}

const struct holds_report *holds_monitor_report(const struct holds_monitor *monitor)
{
    return monitor->current ? holds_scan_report(monitor->scan) : NULL;
}
