/* Makes calls on a target at a given pace, and sees that each ends exactly once. */
#pragma once

#include <signal.h>

#include "cli/bench/target.h"

struct bench_pace {
    uint64_t calls_max;
    uint64_t duration_ns; /* After which no call starts. */
    uint32_t concurrency; /* The most calls in flight. */
    uint64_t timeout_ns;  /* For a carrier to have room, and again for the answer. */

    /* An open loop starts `span_calls` evenly over each `span_ns`, and times each from when it
     * should have started. With zeros, each call starts when another ends. */
    uint64_t span_calls;
    uint64_t span_ns;

    const volatile sig_atomic_t *stop; /* Optional. Once set, no call starts. */
};

struct bench_job {
    /* The question, which need last only until the next is asked. */
    const struct bench_question *(*question)(struct bench_job *job, uint64_t number);
    void (*answered)(struct bench_job *job, const struct bench_call *call,
                     const struct bench_answer *answer);
    void (*tick)(struct bench_job *job, uint64_t now_ns); /* Optional. Every few milliseconds. */
};

/* Runs the loop until the last call has ended. Calls are numbered from zero. */
void bench_pace_run(struct bench_target *target, const struct bench_pace *pace,
                    struct bench_job *job);

/* Runs the loop until every carrier is up. */
bool bench_target_connect(struct bench_target *target, uint64_t timeout_ms, struct error *error);

/* Makes one call, again and again until it has an answer with no unknown outcome. Returns the
 * number of results, which go to `results`, or -1 with `error` set. */
int64_t bench_target_ask(struct bench_target *target, const struct bench_question *question,
                         uint64_t timeout_ms, void *results, struct error *error);
