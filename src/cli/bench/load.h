/* The measured part of a run: makes its calls, checks every answer and keeps the figures. */
#pragma once

#include "cli/bench/clerk.h"
#include "cli/bench/latency.h"
#include "cli/bench/pacer.h"

struct bench_load {
    const struct bench_run *run;
    struct bench_question question; /* Without its events. */
    struct bench_pace pace;
    uint64_t warmup_ns;
    const struct buffer *sample; /* For lookups: the records to pick among. */
    struct buffer *chains;       /* For an audit: grows to hold each chain's outcome. Or NULL. */
};

enum { BENCH_CODES_MAX = 32, BENCH_GAPS_MAX = 1000, BENCH_GAP_MS = 250 };

struct bench_codes {
    uint64_t total;
    size_t count;
    struct bench_code {
        char name[48];
        uint64_t calls;
    } codes[BENCH_CODES_MAX];
};

struct bench_figures {
    uint64_t calls;
    uint64_t succeeded;                     /* Calls with the right answer for every event. */
    uint64_t wrong;                         /* Calls with an answer that cannot be true. */
    struct bench_codes refused;             /* Calls that provably did nothing. */
    struct bench_codes errors;              /* Other calls without results. */
    uint64_t outcomes[BENCH_OUTCOME_COUNT]; /* Of chains. */
    uint64_t reconnects;

    uint64_t started_wall_ns;
    uint64_t elapsed_ns;
    uint64_t cpu_ns;
    double rate; /* Successful calls a second, after the warm-up. */
    struct latency latency;
    struct latency refusal_latency;

    uint64_t longest_gap_ns; /* Without a success. */
    size_t gap_count;
    struct bench_gap {
        uint64_t from_ns; /* Since the start. */
        uint64_t to_ns;
    } gaps[BENCH_GAPS_MAX]; /* The first that lasted BENCH_GAP_MS. */
};

/* Prints progress to standard error. The caller frees the figures. */
struct bench_figures *bench_load_run(const struct bench_load *load, struct bench_target *target);
