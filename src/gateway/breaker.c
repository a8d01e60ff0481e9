#include "gateway/breaker.h"

#include "base/clock.h"

enum { FAILURES_TO_OPEN = 5 };
#define COOLDOWN_NS (5 * NS_PER_S)

bool breaker_admit(struct breaker *breaker, uint64_t now_ns)
{
    if (breaker->state == BREAKER_CLOSED) {
        return true;
    }
    if (now_ns < breaker->probe_ns) {
        return false;
    }
    /* Also when half open: a probe whose caller went away would never report back. */
    breaker->state = BREAKER_HALF_OPEN;
    breaker->probe_ns = now_ns + COOLDOWN_NS;
    return true;
}

bool breaker_fail(struct breaker *breaker, uint64_t now_ns)
{
    if (breaker->state == BREAKER_OPEN || ++breaker->failures < FAILURES_TO_OPEN) {
        return false;
    }
    breaker->state = BREAKER_OPEN;
    breaker->probe_ns = now_ns + COOLDOWN_NS;
    return true;
}

bool breaker_succeed(struct breaker *breaker)
{
    bool changed = breaker->state != BREAKER_CLOSED;
    *breaker = (struct breaker){0};
    return changed;
}
