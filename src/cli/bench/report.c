#include "cli/bench/report.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"

static void set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

static json_t *rounded(double value)
{
    return json_real(round(value * 1000) / 1000);
}

static json_t *milliseconds(uint64_t ns)
{
    return rounded((double)ns / (double)NS_PER_MS);
}

static void set_latency(json_t *object, const struct latency *latency)
{
    json_object_set_new(object, "p50_ms", milliseconds(latency_percentile_ns(latency, 500)));
    json_object_set_new(object, "p99_ms", milliseconds(latency_percentile_ns(latency, 990)));
    json_object_set_new(object, "max_ms", milliseconds(latency->max_ns));
    set_count(object, "over_600_ms", latency->over_600_ms);
    set_count(object, "over_3000_ms", latency->over_3000_ms);
}

static json_t *describe_codes(const struct bench_codes *codes)
{
    json_t *by_code = json_object();
    for (size_t i = 0; i < codes->count; i++) {
        set_count(by_code, codes->codes[i].name, codes->codes[i].calls);
    }
    return json_pack("{sIso}", "calls", (json_int_t)codes->total, "codes", by_code);
}

static json_t *describe_outcomes(const uint64_t outcomes[static BENCH_OUTCOME_COUNT])
{
    json_t *object = json_object();
    for (enum gateway_outcome outcome = 0; outcome < GATEWAY_OUTCOME_COUNT; outcome++) {
        set_count(object, gateway_outcome_name(outcome), outcomes[outcome]);
    }
    set_count(object, "not_sent", outcomes[BENCH_NOT_SENT]);
    return object;
}

static json_t *describe_gaps(const struct bench_figures *figures)
{
    json_t *gaps = json_array();
    for (size_t i = 0; i < figures->gap_count; i++) {
        json_array_append_new(gaps,
                              json_pack("{soso}", "from_ms", milliseconds(figures->gaps[i].from_ns),
                                        "to_ms", milliseconds(figures->gaps[i].to_ns)));
    }
    return gaps;
}

json_t *bench_report_figures(const struct bench_load *load, const struct bench_figures *figures)
{
    json_t *report = json_object();
    set_count(report, "started_unix_ms", figures->started_wall_ns / NS_PER_MS);
    json_object_set_new(report, "elapsed_ms", milliseconds(figures->elapsed_ns));
    set_count(report, "calls", figures->calls);
    set_count(report, "succeeded", figures->succeeded);
    set_count(report, "wrong", figures->wrong);
    json_object_set_new(report, "rate", rounded(figures->rate));
    json_object_set_new(report, "event_rate", rounded(figures->rate * load->question.event_count));
    set_latency(report, &figures->latency);
    if (load->question.operation == LEDGER_CREATE_TRANSFERS) {
        json_object_set_new(report, "outcomes", describe_outcomes(figures->outcomes));
    }
    json_t *refused = describe_codes(&figures->refused);
    set_latency(refused, &figures->refusal_latency);
    json_object_set_new(report, "refused", refused);
    json_object_set_new(report, "errors", describe_codes(&figures->errors));
    set_count(report, "reconnects", figures->reconnects);
    json_object_set_new(report, "longest_gap_ms", milliseconds(figures->longest_gap_ns));
    json_object_set_new(report, "gaps", describe_gaps(figures));
    json_object_set_new(report, "generator_cpu_ms", milliseconds(figures->cpu_ns));
    return report;
}

#define SET_VIOLATION(name) set_count(report, #name, audit->name);

json_t *bench_report_audit(const struct bench_audit *audit)
{
    json_t *report = json_pack("{sb}", "passed", bench_audit_violations(audit) == 0);
    set_count(report, "chains", audit->chains);
    set_count(report, "stored", audit->stored);
    set_count(report, "missing", audit->missing);
    BENCH_VIOLATIONS(SET_VIOLATION)
    return report;
}

enum { DUMP_FLAGS = JSON_ENCODE_ANY | JSON_REAL_PRECISION(12), VALUE_COLUMN = 22 };

/* Leaves out what is empty, and groups of no calls. */
static void print_members(json_t *object, int indent)
{
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value)
    {
        json_t *calls = json_object_get(value, "calls");
        if ((json_is_array(value) && json_array_size(value) == 0) ||
            (calls != NULL && json_integer_value(calls) == 0)) {
            continue;
        }
        if (json_is_object(value)) {
            printf("%*s%s\n", indent, "", name);
            print_members(value, indent + 2);
            continue;
        }
        printf("%*s%-*s ", indent, "", VALUE_COLUMN - indent, name);
        if (json_is_string(value)) {
            fputs(json_string_value(value), stdout);
        } else {
            json_dumpf(value, stdout, DUMP_FLAGS);
        }
        putchar('\n');
    }
}

void bench_report_print(json_t *report, bool as_json)
{
    if (as_json) {
        json_dumpf(report, stdout, DUMP_FLAGS);
        putchar('\n');
    } else {
        print_members(report, 0);
    }
}
