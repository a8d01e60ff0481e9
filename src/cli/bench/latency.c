#include "cli/bench/latency.h"

#include "base/clock.h"

enum { STEPS = 1 << LATENCY_STEP_BITS };

/* Each doubling of the duration is cut into STEPS equal buckets. */
void latency_add(struct latency *latency, uint64_t duration_ns)
{
    unsigned shift = (unsigned)(63 - LATENCY_STEP_BITS - __builtin_clzll(duration_ns | STEPS));
    latency->buckets[shift * STEPS + (duration_ns >> shift)]++;
    latency->count++;
    latency->max_ns = duration_ns > latency->max_ns ? duration_ns : latency->max_ns;
    latency->over_600_ms += duration_ns > 600 * NS_PER_MS;
    latency->over_3000_ms += duration_ns > 3000 * NS_PER_MS;
}

uint64_t latency_percentile_ns(const struct latency *latency, uint32_t permille)
{
    uint64_t rank = (latency->count * permille + 999) / 1000;
    uint64_t bucket = 0;
    for (uint64_t seen = latency->buckets[0]; seen < rank; seen += latency->buckets[bucket]) {
        bucket++;
    }
    uint64_t shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    uint64_t top_ns = ((bucket - shift * STEPS + 1) << shift) - 1;
    return top_ns < latency->max_ns ? top_ns : latency->max_ns;
}
