/* How long a sink waits before it tries an event again. */
#pragma once

#include <sodium.h>

/* Doubles with each attempt that has failed, up to `most_ms`. Half of it is left to chance. */
static inline uint64_t backoff_delay_ms(uint64_t first_ms, uint32_t most_ms, int64_t attempts)
{
    uint64_t delay_ms = first_ms << (attempts <= 32 ? attempts - 1 : 32);
    uint32_t half_ms = (uint32_t)(delay_ms < most_ms ? delay_ms : most_ms) / 2;
    return half_ms + randombytes_uniform(half_ms + 1);
}
