/* What the options of `lastro bench` ask for, checked and with its defaults filled in. */
#pragma once

#include "cli/bench/load.h"

enum bench_profile { BENCH_STEADY, BENCH_BURST, BENCH_COMPARE, BENCH_AUDIT };

struct bench_plan {
    enum bench_profile profile;
    struct bench_run run;
    struct bench_load load; /* Its run is the one above. */
    struct bench_target_options direct;
    struct bench_target_options remote;
    uint64_t earlier_chains; /* For an audit or a resubmit: how many the run had. */
};

bool bench_plan_make(const struct settings *settings, struct bench_plan *plan, struct error *error);
