#include "api/http/holds.h"

#include <inttypes.h>

#include "api/http/json.h"
#include "base/clock.h"

void api_holds_encode(const struct holds_report *report, struct buffer *out)
{
    buffer_format(out,
                  "{\"count\":%" PRIu32 ",\"at_least\":%s,\"older_than_s\":%" PRIu64
                  ",\"since\":\"%" PRIu64 "\",\"as_of\":\"%" PRIu64 "\",\"holds\":[",
                  report->count, report->at_least ? "true" : "false", report->age_ns / NS_PER_S,
                  report->since_ns, report->as_of_ns);
    for (uint32_t i = 0; i < report->listed_count; i++) {
        buffer_format(out, "%s{\"age_s\":%" PRIu64 ",\"transfer\":", i > 0 ? "," : "",
                      holds_age_s(report, &report->listed[i]));
        json_encode_record(ledger_operations[LEDGER_QUERY_TRANSFERS].result, &report->listed[i],
                           out);
        buffer_append_text(out, "}");
    }
    buffer_append_text(out, "]}\n");
}

static void refuse_as_unknown(struct exchange *exchange, const struct holds_monitor *monitor)
{
    struct error why;
    const char *failure = holds_monitor_failure(monitor);
    if (failure != NULL) {
        error_set(&why, "the scan is failing: %s", failure);
    } else {
        error_set(&why, "the scan is %" PRIu32 "%% done",
                  holds_scan_progress(holds_monitor_scan(monitor)).percent);
    }
    exchange_fail(exchange, &(struct problem){.http_status = 503,
                                              .code = "holds_unknown",
                                              .detail = why.message,
                                              .retry_after_s = 1});
}

static void show_holds(struct exchange *exchange)
{
    const struct holds_monitor *monitor = exchange->route->context;
    if (monitor == NULL) {
        exchange_fail(exchange,
                      &(struct problem){.http_status = 404,
                                        .code = "holds_monitor_off",
                                        .detail = "start lastro with HOLDS_MONITOR=true"});
    } else if (holds_monitor_report(monitor) == NULL) {
        refuse_as_unknown(exchange, monitor);
    } else {
        api_holds_encode(holds_monitor_report(monitor), exchange_output(exchange));
        exchange_respond(exchange, 200, "application/json");
    }
}

void api_holds_add_route(struct router *router, struct holds_monitor *monitor)
{
    router_add(router, &(struct route){ROUTE_HTTP, "GET", "/v1/holds", SCOPE_READ, show_holds,
                                       .context = monitor});
}
