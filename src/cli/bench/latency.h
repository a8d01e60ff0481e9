/* A distribution of durations in fixed memory. Percentiles are at most 0.4% too high. */
#pragma once

#include <stdint.h>

enum { LATENCY_STEP_BITS = 8 };

/* A zeroed one is empty. */
struct latency {
    uint64_t count;
    uint64_t max_ns;
    uint64_t over_600_ms; /* The official client's first resend. */
    uint64_t over_3000_ms;
    uint64_t buckets[(64 - LATENCY_STEP_BITS + 1) << LATENCY_STEP_BITS];
};

void latency_add(struct latency *latency, uint64_t duration_ns);

/* The least duration that `permille` thousandths of them do not exceed; 0 if there are none. */
uint64_t latency_percentile_ns(const struct latency *latency, uint32_t permille);
