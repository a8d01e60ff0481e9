/* A lane's circuit breaker, which refuses calls at once while the ledger is plainly not answering.
 *
 *   closed --5 failures in a row--> open --cooldown, then one call--> half open --failure--> open
 *   any reply from the ledger closes it */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum breaker_state { BREAKER_CLOSED, BREAKER_HALF_OPEN, BREAKER_OPEN };

/* Zeroed, it is closed. */
struct breaker {
    enum breaker_state state;
    uint32_t failures;
    uint64_t probe_ns; /* When the next call may go through. */
};

bool breaker_admit(struct breaker *breaker, uint64_t now_ns);

/* Each returns whether it changed the state. */
bool breaker_fail(struct breaker *breaker, uint64_t now_ns);
bool breaker_succeed(struct breaker *breaker);
