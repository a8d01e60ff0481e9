/* `lastro rebuild`: replays the records into an empty ledger. It opens both stores itself, since no
 * server can run on that ledger until it is done. */
#include "money/restore/rebuild.h"

#include <inttypes.h>

#include "cli/command.h"
#include "cli/database.h"
#include "cli/progress.h"
#include "cli/service.h"

static void show_progress(void *progress, const char *stage, uint64_t done, uint64_t total)
{
    progress_show(progress, stage, done, total);
}

static void print_json(const struct rebuild_report *report, bool dry_run)
{
    printf("{\"dry_run\":%s,\"resumed\":%s,\"wallets\":%" PRIu64 ",\"chains\":%" PRIu64
           ",\"in_flight\":%" PRIu64 ",\"overdrawn\":%" PRIu64,
           dry_run ? "true" : "false", report->was_resumed ? "true" : "false", report->wallets,
           report->chains, report->in_flight, report->overdrawn);
    if (!dry_run) {
        printf(",\"transfers\":%" PRIu64 ",\"open_holds\":%" PRIu64, report->transfers,
               report->open_holds);
    }
    puts("}");
}

static void print_text(const struct rebuild_report *report, bool dry_run)
{
    if (report->was_resumed) {
        puts("The ledger has part of an earlier rebuild, which this one continues.");
    }
    printf("%s %" PRIu64 " wallets and %" PRIu64 " chains", dry_run ? "Would replay" : "Replayed",
           report->wallets, report->chains);
    if (dry_run) {
        puts(".");
    } else {
        printf(": %" PRIu64 " transfers, of which %" PRIu64 " are open holds.\n"
               "Every balance agrees with the records. Servers can start on this ledger.\n",
               report->transfers, report->open_holds);
    }
    if (report->in_flight > 0) {
        printf("Chains in flight, which the first server will send: %" PRIu64 ".\n",
               report->in_flight);
    }
    if (report->overdrawn > 0) {
        printf("Wallets that owe money, whose accounts get no limit: %" PRIu64 ".\n",
               report->overdrawn);
    }
}

static bool pause_on_loop(void *loop, uint64_t duration_ms)
{
    loop_run_until(loop, NULL, NULL, duration_ms);
    return true;
}

static bool rebuild(struct loop *loop, struct gateway_driver *driver, const char *url,
                    const struct settings *settings, struct error *error)
{
    struct progress progress = {0};
    struct rebuild_options options = {settings->dry_run, settings->reason, show_progress,
                                      &progress};
    struct rebuild_report report;
    struct money money = {.bridge = bridge_open(loop, gateway_driver_core(driver))};
    struct db *db = db_open(url, "rebuild");
    bool rebuilt = rebuild_run(&money, db, &options, &report, error);
    db_close(db);
    bridge_close(money.bridge);
    bridge_destroy(money.bridge);
    if (rebuilt) {
        (settings->json ? print_json : print_text)(&report, settings->dry_run);
    }
    return rebuilt;
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    struct ledger *ledger =
        database_check(settings, error) ? service_open_ledger(settings, error) : NULL;
    if (ledger == NULL) {
        return EXIT_FAILED;
    }
    struct loop loop;
    loop_init(&loop);
    struct gateway_limits limits = service_limits(settings);
    limits.read_deadline_ns = limits.write_deadline_ns; /* Nobody is waiting. */
    struct gateway_driver *driver = gateway_driver_start(&loop, ledger, &limits);
    struct database database = {0};
    bool rebuilt = gateway_driver_connect(driver, settings->connect_timeout_ms, error) &&
                   database_open(&database, settings, pause_on_loop, &loop, error) &&
                   rebuild(&loop, driver, database.url, settings, error);
    gateway_driver_stop(driver);
    ledger->methods->close(ledger);
    loop_finish(&loop);
    database_close(&database);
    return rebuilt ? EXIT_OK : EXIT_FAILED;
}

const struct command rebuild_command = {
    .name = "rebuild",
    .summary = "replay the records into an empty ledger, and verify every balance",
    .example = "DATABASE_URL=postgres://db/lastro TB_ADDRESSES=3000 lastro rebuild --dry-run\n"
               "  lastro rebuild --data ./data --reason 'Lost the disk'",
    .settings_groups = SETTINGS_CLUSTER | SETTINGS_REBUILD | SETTINGS_REPORT,
    .quiet = true,
    .run = run,
};
