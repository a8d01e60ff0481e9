/* The generic cell rate algorithm. A bucket is one number: when it will be full again. Over any
 * time t it admits at most burst + t / interval requests. A bucket never seen is 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct gcra_rule {
    uint32_t burst;
    uint64_t interval_ns;
};

struct gcra_step {
    bool admitted;
    uint32_t remaining; /* How many more it would admit now. */
    uint64_t full_ns;   /* The bucket afterwards. A refusal leaves it as it was. */
    uint64_t wait_ns;   /* Until it admits one, if it refused; else until it is full. */
};

static inline struct gcra_step gcra_take(struct gcra_rule rule, uint64_t full_ns, uint64_t now_ns)
{
    uint64_t capacity_ns = rule.burst * rule.interval_ns;
    uint64_t debt_ns = (full_ns > now_ns ? full_ns - now_ns : 0) + rule.interval_ns;
    if (debt_ns > capacity_ns) {
        return (struct gcra_step){.full_ns = full_ns, .wait_ns = debt_ns - capacity_ns};
    }
    uint32_t remaining = (uint32_t)((capacity_ns - debt_ns) / rule.interval_ns);
    return (struct gcra_step){true, remaining, now_ns + debt_ns, debt_ns};
}

/* The bucket after one admitted request is given back. */
static inline uint64_t gcra_refund(struct gcra_rule rule, uint64_t full_ns)
{
    return full_ns > rule.interval_ns ? full_ns - rule.interval_ns : 0;
}
