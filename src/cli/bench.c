/* `lastro bench`: puts a load on a cluster or a gateway, and reports on it. Set-up and audits go
 * straight to the cluster whenever TB_ADDRESSES is set, so that no gateway vouches for itself. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/bench/plan.h"
#include "cli/bench/report.h"
#include "cli/command.h"

struct bench {
    const struct settings *settings;
    struct error *error;
    struct loop loop;
    struct bench_plan plan;
    struct buffer sample;
    struct buffer chains;
    json_t *report;
    enum exit_code code; /* Once the work is done. */
    bool untimed;        /* A load had no latency to report. */
};

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number)
{
    (void)number;
    interrupted = true;
}

/* The first signal ends the load early, with its audit and report. The next one kills. */
static void catch_interrupts(void)
{
    const struct sigaction action = {.sa_handler = on_interrupt,
                                     .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static struct bench_target *open_target(struct bench *bench, bool direct,
                                        const struct bench_target_options *options)
{
    struct bench_target *target = direct ? bench_direct_open(&bench->loop, options, bench->error)
                                         : bench_remote_open(&bench->loop, options, bench->error);
    if (target != NULL &&
        !bench_target_connect(target, bench->settings->connect_timeout_ms, bench->error)) {
        target->methods->close(target);
        return NULL;
    }
    return target;
}

/* The clerk's session is not kept through the load, where it would count against the cluster's. */
static bool with_clerk(struct bench *bench,
                       bool (*work)(struct bench *, const struct bench_clerk *))
{
    const struct bench_target_options options = {bench->settings, 1, 1, 0};
    const struct bench_clerk clerk = {
        open_target(bench, bench->settings->tb_addresses != NULL, &options),
        bench->settings->connect_timeout_ms, bench->error};
    if (clerk.target == NULL) {
        return false;
    }
    bool done = work(bench, &clerk);
    clerk.target->methods->close(clerk.target);
    return done;
}

static bool audit_as(struct bench *bench, const struct bench_clerk *clerk, const char *name)
{
    struct bench_audit audit;
    fprintf(stderr, "auditing %zu chains\n", bench->chains.size);
    if (!bench_clerk_audit(clerk, &bench->plan.run, bench->chains.data, bench->chains.size,
                           &audit)) {
        return false;
    }
    json_object_set_new(bench->report, name, bench_report_audit(&audit));
    if (bench_audit_violations(&audit) > 0) {
        bench->code = EXIT_FAILED;
    }
    return true;
}

static bool audit(struct bench *bench, const struct bench_clerk *clerk)
{
    return audit_as(bench, clerk, "audit");
}

static bool prepare_run(struct bench *bench, const struct bench_clerk *clerk)
{
    const struct bench_plan *plan = &bench->plan;
    bool found = false;
    fprintf(stderr, "run id %" PRIu64 "\n", plan->run.id);
    if (!bench_clerk_find_run(clerk, &plan->run, &found)) {
        return false;
    }
    if (found != (plan->earlier_chains > 0)) {
        return error_set(bench->error,
                         found ? "run %" PRIu64 " is already in the ledger; add --resubmit, or "
                                 "leave out --run-id"
                               : "run %" PRIu64 " is not in this ledger",
                         plan->run.id);
    }
    memset(buffer_reserve(&bench->chains, plan->earlier_chains), 0, plan->earlier_chains);
    bench->chains.size = plan->earlier_chains;
    if (plan->profile == BENCH_AUDIT) {
        return audit(bench, clerk);
    }
    return bench_clerk_open_accounts(clerk, &plan->run) &&
           (!bench->settings->resubmit || audit_as(bench, clerk, "audit_before"));
}

static bool prepare(struct bench *bench, const struct bench_clerk *clerk)
{
    const struct bench_question *question = &bench->plan.load.question;
    bool has_run = bench->settings->allow_writes || bench->plan.profile == BENCH_AUDIT;
    if (has_run) {
        json_object_set_new(bench->report, "run_id", json_sprintf("%" PRIu64, bench->plan.run.id));
    }
    return (!has_run || prepare_run(bench, clerk)) &&
           (question->operation == LEDGER_CREATE_TRANSFERS ||
            bench_clerk_sample(clerk, question->operation, bench->settings->sample,
                               &bench->sample));
}

static bool fits_batch(struct bench *bench, const struct bench_target *target)
{
    const struct bench_question *question = &bench->plan.load.question;
    uint32_t most = ledger_events_max(question->operation, target->batch_max);
    return target->batch_max == 0 || question->event_count <= most ||
           error_set(bench->error, "--events is above this cluster's limit of %u", most);
}

/* Returns the load's part of the report, or NULL. */
static json_t *measure(struct bench *bench, bool direct)
{
    struct bench_plan *plan = &bench->plan;
    struct bench_target *target =
        open_target(bench, direct, direct ? &plan->direct : &plan->remote);
    if (target == NULL) {
        return NULL;
    }
    json_t *report = NULL;
    if (fits_batch(bench, target)) {
        catch_interrupts();
        struct bench_figures *figures = bench_load_run(&plan->load, target);
        report = bench_report_figures(&plan->load, figures);
        if (figures->wrong > 0) {
            bench->code = EXIT_FAILED;
        } else if (figures->succeeded < figures->calls && bench->code == EXIT_OK) {
            bench->code = EXIT_DEGRADED;
        }
        bench->untimed |= figures->latency.count == 0;
        free(figures);
    }
    target->methods->close(target);
    return report;
}

static bool compare(struct bench *bench)
{
    static const char *const ways[] = {"direct", "gateway"};
    double p50_ms[2];
    for (size_t i = 0; i < 2; i++) {
        json_t *report = measure(bench, i == 0);
        if (report == NULL) {
            return false;
        }
        p50_ms[i] = json_real_value(json_object_get(report, "p50_ms"));
        json_object_set_new(bench->report, ways[i], report);
    }
    json_object_set_new(bench->report, "hop_ms",
                        bench->untimed ? json_null()
                                       : json_real(round((p50_ms[1] - p50_ms[0]) * 1000) / 1000));
    return true;
}

static bool work(struct bench *bench)
{
    const struct settings *settings = bench->settings;
    struct bench_load *load = &bench->plan.load;
    load->sample = &bench->sample;
    load->chains = settings->audit || settings->resubmit ? &bench->chains : NULL;
    load->pace.stop = &interrupted;
    if (!with_clerk(bench, prepare)) {
        return false;
    }
    if (bench->plan.profile == BENCH_AUDIT || bench->plan.profile == BENCH_COMPARE) {
        return bench->plan.profile == BENCH_AUDIT || compare(bench);
    }
    json_t *figures = measure(bench, settings->gateway == NULL);
    if (figures == NULL) {
        return false;
    }
    json_object_update_new(bench->report, figures);

    /* The figures are worth having even if the audit cannot be made. */
    if (load->chains != NULL && !with_clerk(bench, audit)) {
        bench->code = EXIT_FAILED;
    }
    return true;
}

/* Before anything is written. */
static bool gateway_options_are_usable(struct bench *bench)
{
    struct bench_target *target =
        bench_remote_open(&bench->loop, &bench->plan.remote, bench->error);
    if (target != NULL) {
        target->methods->close(target);
    }
    return target != NULL;
}

static enum exit_code run(const struct settings *settings, struct error *error)
{
    struct bench bench = {.settings = settings, .error = error, .code = EXIT_USAGE};
    loop_init(&bench.loop);
    if (bench_plan_make(settings, &bench.plan, error) &&
        (settings->gateway == NULL || gateway_options_are_usable(&bench))) {
        bench.code = EXIT_OK;
        bench.report = json_pack("{ssss}", "profile", settings->profile, "operation",
                                 ledger_operations[bench.plan.load.question.operation].name);
        if (work(&bench)) {
            bench_report_print(bench.report, settings->json);
        } else {
            bench.code = EXIT_FAILED;
        }
    }
    if (bench.code == EXIT_OK && bench.untimed) {
        bench.code = EXIT_DEGRADED;
        error_set(error, "the run ended before it timed a call, so its rates and latencies mean "
                         "nothing; give it more --calls or less --warmup-ms");
    } else if (error->message[0] == '\0') {
        error_set(error,
                  bench.code == EXIT_DEGRADED
                      ? "some calls did not succeed"
                      : "an answer was wrong, or the ledger contradicts one; see the report");
    }
    json_decref(bench.report);
    buffer_release(&bench.sample);
    buffer_release(&bench.chains);
    loop_finish(&bench.loop);
    return bench.code;
}

const struct command bench_command = {
    .name = "bench",
    .summary = "measure and audit a cluster, directly or through a gateway",
    .example =
        "lastro bench --profile compare --tb-addresses 3000 --gateway grpc://127.0.0.1:50051",
    .settings_groups = SETTINGS_CLUSTER | SETTINGS_BENCH | SETTINGS_REPORT,
    .run = run,
};
