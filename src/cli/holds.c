/* `lastro holds`: one pass of the stuck-holds monitor, on a gateway core of its own. */
#include "api/http/holds.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "cli/cluster.h"
#include "cli/command.h"
#include "cli/service.h"
#include "ledger/embedded/embedded.h"

enum { PROGRESS_INTERVAL_MS = 2000 };

/* A mistyped directory must not become a new ledger with no stuck holds in it. */
static struct ledger *open_ledger(const struct settings *settings, struct error *error)
{
    if (settings->tb_addresses != NULL) {
        return cluster_open(settings, error);
    }
    if (settings->data == NULL) {
        error_set_usage(error, "no ledger: set TB_ADDRESSES, or give --data DIR");
        return NULL;
    }
    if (!embedded_exists(settings->data)) {
        error_set(error, "there is no ledger that this user can read in %s", settings->data);
        return NULL;
    }
    struct ledger *ledger = embedded_open(settings->data, error);
    if (ledger == NULL) {
        error_set(error,
                  "%s. If a gateway has it open, run that with HOLDS_MONITOR=true and ask it: "
                  "GET /v1/holds",
                  error->message);
    }
    return ledger;
}

struct watch {
    const struct holds_monitor *monitor;
    uint64_t patience_ns;
    uint64_t failing_since_ns; /* Or 0. */
};

/* A long scan outlives a short fault, since it goes on from the page that failed. */
static bool has_ended(void *context)
{
    struct watch *watch = context;
    if (holds_monitor_failure(watch->monitor) == NULL) {
        watch->failing_since_ns = 0;
        return holds_monitor_report(watch->monitor) != NULL;
    }
    uint64_t now_ns = clock_monotonic_ns();
    if (watch->failing_since_ns == 0) {
        watch->failing_since_ns = now_ns;
    }
    return now_ns - watch->failing_since_ns >= watch->patience_ns;
}

static const struct holds_report *await_report(struct loop *loop, struct watch *watch,
                                               struct error *error)
{
    loop_run_until(loop, has_ended, watch, PROGRESS_INTERVAL_MS);
    while (!has_ended(watch)) {
        struct holds_progress progress = holds_scan_progress(holds_monitor_scan(watch->monitor));
        fprintf(stderr, "read %" PRIu64 " transfers, %" PRIu32 "%% of the look-back\n",
                progress.transfers_read, progress.percent);
        loop_run_until(loop, has_ended, watch, PROGRESS_INTERVAL_MS);
    }
    const char *failure = holds_monitor_failure(watch->monitor);
    if (failure != NULL) {
        error_set(error, "the scan failed, so there may be stuck holds: %s", failure);
    }
    return holds_monitor_report(watch->monitor);
}

static void describe_hold(const struct holds_report *report, const struct ledger_transfer *hold,
                          struct buffer *out)
{
    const u128 values[] = {hold->id, hold->amount, hold->debit_account_id, hold->credit_account_id};
    char texts[4][U128_TEXT_BYTES];
    for (size_t i = 0; i < 4; i++) {
        u128_format(values[i], texts[i]);
    }
    uint64_t age_s = holds_age_s(report, hold);
    buffer_format(out,
                  "%4" PRIu64 ":%02" PRIu64 ":%02" PRIu64 "  id %s  amount %s  debit %s  credit %s"
                  "  ledger %" PRIu32 "  code %u\n",
                  age_s / 3600, age_s / 60 % 60, age_s % 60, texts[0], texts[1], texts[2], texts[3],
                  hold->ledger, hold->code);
}

static void describe_report(const struct holds_report *report, struct buffer *out)
{
    char since[32];
    struct tm parts;
    time_t since_s = (time_t)(report->since_ns / NS_PER_S);
    strftime(since, sizeof since, "%F %T UTC", gmtime_r(&since_s, &parts));
    buffer_format(out, "Holds made since %s and still open after %" PRIu64 " s: %s%" PRIu32 "\n",
                  since, report->age_ns / NS_PER_S, report->at_least ? "at least " : "",
                  report->count);
    for (uint32_t i = 0; i < report->listed_count; i++) {
        describe_hold(report, &report->listed[i], out);
    }
    if (report->listed_count < report->count) {
        buffer_format(out, "These are the oldest %" PRIu32 ".\n", report->listed_count);
    }
    if (report->at_least) {
        buffer_append_text(out, "Raise HOLDS_TRACKED_MAX to count them all.\n");
    }
}

static enum exit_code print_report(const struct holds_report *report, bool as_json)
{
    struct buffer out = {0};
    (as_json ? api_holds_encode : describe_report)(report, &out);
    fwrite(out.data, 1, out.size, stdout);
    buffer_release(&out);
    return report->count > 0 ? EXIT_DEGRADED : EXIT_OK;
}

static enum exit_code scan(struct loop *loop, struct gateway_driver *driver,
                           const struct settings *settings, struct error *error)
{
    struct holds_monitor *monitor =
        holds_monitor_start(loop, gateway_driver_core(driver), settings, error);
    if (monitor == NULL) {
        return EXIT_USAGE;
    }
    struct watch watch = {monitor, settings->connect_timeout_ms * NS_PER_MS, 0};
    const struct holds_report *report =
        gateway_driver_connect(driver, settings->connect_timeout_ms, error)
            ? await_report(loop, &watch, error)
            : NULL;
    enum exit_code code = report != NULL ? print_report(report, settings->json) : EXIT_FAILED;
    holds_monitor_stop(monitor);
    return code;
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    struct ledger *ledger = open_ledger(settings, error);
    if (ledger == NULL) {
        return EXIT_FAILED;
    }
    struct loop loop;
    loop_init(&loop);
    struct gateway_limits limits = service_limits(settings);
    struct gateway_driver *driver = gateway_driver_start(&loop, ledger, &limits);
    enum exit_code code = scan(&loop, driver, settings, error);
    gateway_driver_stop(driver);
    ledger->methods->close(ledger);
    loop_finish(&loop);
    return code;
}

const struct command holds_command = {
    .name = "holds",
    .summary = "list pending transfers left open past an age; exits with 3 if there are any",
    .example = "TB_ADDRESSES=3000 lastro holds --holds-age-s 900",
    .settings_groups = SETTINGS_CLUSTER | SETTINGS_HOLDS | SETTINGS_REPORT,
    .quiet = true,
    .run = run,
};
