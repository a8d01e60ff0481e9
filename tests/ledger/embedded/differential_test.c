/* Holds the embedded ledger to real TigerBeetle, byte for byte.
 *
 *     ledger_embedded_differential_test
 *         replays the traces in traces/
 *     ledger_embedded_differential_test LIBRARY ADDRESSES SEED REQUESTS [TRACE]
 *         drives a fresh cluster and the embedded ledger alike, and records a trace
 *     ledger_embedded_differential_test STORE
 *         keeps a store of the current format, for later releases to prove that they open it
 *
 * The real server answers first. The embedded ledger's clock is then set to the time that the
 * server used, so that even timestamps must be equal. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "ledger/embedded/caller.h"
#include "ledger/embedded/workload.h"
#include "ledger/tigerbeetle/tigerbeetle.h"
#include "support/unit.h"

enum { STATUS_LIMIT = 128, EXPIRY_ROUNDS = 3, RESTART_EVERY = 211 };

/* The files in stores/ hold the ledger as it stands this far into this trace. */
#define STORED_TRACE "traces/0.17.3-seed-1.gz"
enum { STORED_STEPS = 700 };

/* A trace is a gzipped series of these, each followed by its events and its results. */
struct step {
    uint64_t wall_ns;
    uint32_t operation;
    uint32_t event_count;
    uint32_t result_count;
    uint32_t reserved;
};

struct comparison {
    struct scratch scratch;
    uint64_t steps;
    FILE *trace; /* Being recorded, or NULL. */
};

static char **arguments;
static uint64_t statuses_seen[LEDGER_CREATE_TRANSFERS + 1][STATUS_LIMIT];
static uint64_t results_seen[LEDGER_OPERATION_COUNT];
static struct ledger_transfer expected[LEDGER_BATCH_MAX];
static struct ledger_transfer actual[LEDGER_BATCH_MAX];

static void print_record(const char *label, const struct ledger_record *record, const void *bytes)
{
    print_error("%s:", label);
    for (size_t i = 0; i < record->field_count; i++) {
        char text[U128_TEXT_BYTES];
        u128_format(ledger_field_get(&record->fields[i], bytes), text);
        print_error(" %s=%s", record->fields[i].name, text);
    }
    print_error("\n");
}

static void print_difference(enum ledger_operation operation, const void *events, uint32_t at)
{
    const struct ledger_operation_schema *schema = &ledger_operations[operation];
    if (schema->kind != LEDGER_CREATE) {
        print_record("expected", schema->result, &expected[at]);
        print_record("actual", schema->result, &actual[at]);
        return;
    }
    const struct ledger_create_result *want = (struct ledger_create_result *)expected + at;
    const struct ledger_create_result *got = (struct ledger_create_result *)actual + at;
    print_record("event", schema->event, (const struct ledger_transfer *)events + at);
    print_error("expected %s at %lu, not %s at %lu\n", ledger_status_name(operation, want->status),
                want->timestamp, ledger_status_name(operation, got->status), got->timestamp);
}

/* Checks the embedded ledger's answer against `expected`. */
static void compare(struct comparison *comparison, const struct step *step, const void *events)
{
    const struct ledger_operation_schema *schema = &ledger_operations[step->operation];
    if (++comparison->steps % RESTART_EVERY == 0) {
        scratch_close(&comparison->scratch);
        scratch_open(&comparison->scratch);
    }
    scratch_wall_ns = step->wall_ns;
    uint32_t count =
        caller_ask(&comparison->scratch.caller, step->operation, events, step->event_count, actual);
    if (count != step->result_count) {
        fail_msg("step %lu, %s: %u results, not %u", comparison->steps, schema->name, count,
                 step->result_count);
    }
    for (uint32_t i = 0; i < count; i++) {
        size_t offset = i * schema->result_size;
        if (memcmp((char *)expected + offset, (char *)actual + offset, schema->result_size) != 0) {
            print_difference(step->operation, events, i);
            fail_msg("step %lu, %s: result %u differs", comparison->steps, schema->name, i);
        }
        if (schema->kind == LEDGER_CREATE) {
            statuses_seen[step->operation]
                         [((struct ledger_create_result *)actual)[i].status % STATUS_LIMIT]++;
        }
    }
    results_seen[step->operation] += count;
}

/* Lists each status with how often it came, and returns how many never did. */
static size_t report_coverage(void)
{
    size_t missed = 0;
    for (enum ledger_operation operation = 0; operation < LEDGER_OPERATION_COUNT; operation++) {
        print_message("%s: %lu results\n", ledger_operations[operation].name,
                      results_seen[operation]);
        missed += results_seen[operation] == 0;
        for (uint32_t status = 0; operation <= LEDGER_CREATE_TRANSFERS && status < STATUS_LIMIT;
             status++) {
            const char *name = ledger_status_name(operation, status);
            /* No timeout is long enough to overflow a real clock before the year 2126. */
            bool reachable =
                operation != LEDGER_CREATE_TRANSFERS || status != TRANSFER_OVERFLOWS_TIMEOUT;
            if (name != NULL && reachable) {
                print_message("    %8lu %s\n", statuses_seen[operation][status], name);
                missed += statuses_seen[operation][status] == 0;
            }
        }
    }
    return missed;
}

/* Compares the steps from `first` up to `end`. */
static void replay(struct comparison *comparison, const char *path, uint64_t first, uint64_t end)
{
    setenv("TRACE", path, 1);
    FILE *trace = popen("gzip -dc \"$TRACE\"", "r");
    scratch_open(&comparison->scratch);
    struct step step;
    for (uint64_t at = 0; fread(&step, sizeof step, 1, trace) == 1; at++) {
        const struct ledger_operation_schema *schema = &ledger_operations[step.operation];
        struct ledger_transfer events[WORKLOAD_EVENTS_MAX];
        assert_in_range(step.event_count, 0, WORKLOAD_EVENTS_MAX);
        assert_in_range(step.result_count, 0, LEDGER_BATCH_MAX);
        assert_int_equal(fread(events, schema->event_size, step.event_count, trace),
                         step.event_count);
        assert_int_equal(fread(expected, schema->result_size, step.result_count, trace),
                         step.result_count);
        if (at >= first && at < end) {
            compare(comparison, &step, events);
        }
    }
    assert_int_equal(pclose(trace), 0);
    assert_true(comparison->steps > 0);
    scratch_close(&comparison->scratch);
}

static const char *source_path(const char *name)
{
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", scratch_sources(), name);
    return path;
}

TEST(every_recorded_answer_is_reproduced)
{
    glob_t traces;
    assert_int_equal(glob(source_path("traces/*.gz"), 0, NULL, &traces), 0);
    for (size_t i = 0; i < traces.gl_pathc; i++) {
        struct comparison comparison = {0};
        scratch_init(&comparison.scratch);
        if (i % 2 == 1) {
            comparison.scratch.tuning.journal_rows = embedded_defaults.journal_rows;
            comparison.scratch.tuning.run_records = embedded_defaults.run_records;
        }
        replay(&comparison, traces.gl_pathv[i], 0, UINT64_MAX);
        scratch_remove(&comparison.scratch);
    }
    globfree(&traces);
    assert_int_equal(report_coverage(), 0);
}

TEST(a_store_of_version_1_opens_and_carries_on)
{
    struct comparison comparison = {0};
    scratch_init(&comparison.scratch);
    scratch_run(&comparison.scratch, "gzip -dc \"$HERE/stores/version-1.gz\" >$DATA/ledger.mdb");
    replay(&comparison, source_path(STORED_TRACE), STORED_STEPS, UINT64_MAX);
    scratch_remove(&comparison.scratch);
}

TEST(a_store_is_kept)
{
    struct comparison comparison = {0};
    scratch_init(&comparison.scratch);
    replay(&comparison, source_path(STORED_TRACE), 0, STORED_STEPS);
    setenv("STORE", arguments[0], 1);
    scratch_run(&comparison.scratch, "gzip -9n <$DATA/ledger.mdb >\"$STORE\"");
    scratch_remove(&comparison.scratch);
}

/* The server's clock just before a create's first event, from any result that shows it. */
static uint64_t server_clock(const struct workload_request *request, uint64_t fallback_ns)
{
    const struct ledger_create_result *results = (struct ledger_create_result *)expected;
    bool accounts = request->operation == LEDGER_CREATE_ACCOUNTS;
    for (uint32_t i = 0; i < request->event_count; i++) {
        bool exists = results[i].status == (accounts ? ACCOUNT_EXISTS : TRANSFER_EXISTS);
        if (!exists && results[i].timestamp != request->transfers[i].timestamp) {
            return results[i].timestamp - i - 1;
        }
    }
    return fallback_ns;
}

static void run_on_both(struct comparison *comparison, struct caller *server,
                        struct workload *workload, const struct workload_request *request)
{
    const struct ledger_operation_schema *schema = &ledger_operations[request->operation];
    struct step step = {clock_wall_ns(), request->operation, request->event_count, 0, 0};
    step.result_count =
        caller_ask(server, request->operation, request->ids, request->event_count, expected);
    if (schema->kind == LEDGER_CREATE) {
        step.wall_ns = server_clock(request, step.wall_ns);
        workload_observe(workload, request, (struct ledger_create_result *)expected);
    }
    if (comparison->trace != NULL) {
        fwrite(&step, sizeof step, 1, comparison->trace);
        fwrite(request->ids, schema->event_size, step.event_count, comparison->trace);
        fwrite(expected, schema->result_size, step.result_count, comparison->trace);
    }
    compare(comparison, &step, request->ids);
}

/* Neither ledger promises the instant at which it releases a hold, so nothing is compared until
 * both have: each sees to what is overdue once a request has come. */
static void wait_out_short_timeouts(struct comparison *comparison, struct caller *server,
                                    struct workload *workload)
{
    usleep(WORKLOAD_SHORT_TIMEOUT_S * 1000000 + 200000);
    static const struct workload_request nudge = {LEDGER_CREATE_TRANSFERS, .event_count = 1};
    for (int i = 0; i < 3; i++) {
        run_on_both(comparison, server, workload, &nudge);
    }
}

TEST(a_live_server_gives_the_same_answers)
{
    struct error error;
    struct tigerbeetle_options options = {.library = arguments[0], .addresses = arguments[1]};
    struct ledger *cluster = tigerbeetle_open(&options, &error);
    assert_non_null(cluster);
    struct caller server;
    caller_open(&server, cluster);
    struct workload *workload = memory_allocate_zeroed(1, sizeof *workload);
    workload->random.state = strtoull(arguments[2], NULL, 10);
    uint64_t requests = strtoull(arguments[3], NULL, 10);
    struct comparison comparison = {0};
    if (arguments[4] != NULL) {
        setenv("TRACE", arguments[4], 1);
        comparison.trace = popen("gzip -9n >\"$TRACE\"", "w");
    }
    scratch_init(&comparison.scratch);
    scratch_open(&comparison.scratch);

    for (uint64_t i = 1; i <= requests; i++) {
        struct workload_request request;
        bool expiring = i % (requests / (EXPIRY_ROUNDS + 1) + 1) == 0;
        workload_next(workload, expiring, &request);
        run_on_both(&comparison, &server, workload, &request);
        if (expiring) {
            wait_out_short_timeouts(&comparison, &server, workload);
        }
    }

    assert_true(comparison.trace == NULL || pclose(comparison.trace) == 0);
    scratch_remove(&comparison.scratch);
    free(workload);
    caller_close(&server);
    cluster->methods->close(cluster);
    report_coverage();
}

int main(int count, char **words)
{
    const struct CMUnitTest recorded[] = {
        cmocka_unit_test(every_recorded_answer_is_reproduced),
        cmocka_unit_test(a_store_of_version_1_opens_and_carries_on),
    };
    const struct CMUnitTest keeping[] = {cmocka_unit_test(a_store_is_kept)};
    const struct CMUnitTest live[] = {cmocka_unit_test(a_live_server_gives_the_same_answers)};
    arguments = words + 1;
    if (count == 2) {
        return cmocka_run_group_tests(keeping, NULL, NULL);
    }
    return count >= 5 ? cmocka_run_group_tests(live, NULL, NULL)
                      : cmocka_run_group_tests(recorded, NULL, NULL);
}
