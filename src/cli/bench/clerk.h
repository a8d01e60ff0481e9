/* The work around a load, one call at a time: opening a run's accounts, sampling what exists and
 * auditing. Its calls are small enough for any cluster, and are repeated until they are answered.
 */
#pragma once

#include "base/buffer.h"
#include "cli/bench/run.h"
#include "cli/bench/target.h"

struct bench_clerk {
    struct bench_target *target;
    uint64_t timeout_ms;
    struct error *error; /* Set whenever a function below returns false. */
};

/* Whether the run's first account exists. Fails if it does, but with another shape. */
bool bench_clerk_find_run(const struct bench_clerk *clerk, const struct bench_run *run,
                          bool *found);

bool bench_clerk_open_accounts(const struct bench_clerk *clerk, const struct bench_run *run);

/* Appends up to `count` of the newest records of the kind that a lookup returns, and at least one.
 */
bool bench_clerk_sample(const struct bench_clerk *clerk, enum ledger_operation lookup,
                        uint64_t count, struct buffer *records);

/* What an audit keeps for each chain, in one byte: a gateway_outcome or BENCH_NOT_SENT, plus what
 * the ledger held before the load. */
enum {
    BENCH_NOT_SENT = GATEWAY_OUTCOME_COUNT,
    BENCH_OUTCOME_COUNT,
    BENCH_OUTCOME_MASK = 0x0f,
    BENCH_STORED_BEFORE = 0x10,
};

/* clang-format off */
#define BENCH_VIOLATIONS(X) \
    X(lost)       /* Chains answered created or exists, or seen before, that are not stored. */ \
    X(phantom)    /* Chains answered failed or not sent, or invalid, that the load stored. */ \
    X(duplicate)  /* Chains answered created that were stored before. */ \
    X(partial)    /* Chains with only some of their transfers stored. */ \
    X(altered)    /* Transfers stored with other fields than were sent. */ \
    X(unbalanced) /* Accounts whose balances are not the sums of the stored transfers. */
/* clang-format on */

#define BENCH_VIOLATION_MEMBER(name) uint64_t name;

struct bench_audit {
    uint64_t chains;
    uint64_t stored;
    uint64_t missing; /* Valid chains that are not stored. */
    BENCH_VIOLATIONS(BENCH_VIOLATION_MEMBER)
};

/* Holds the first `count` chains against the ledger, and marks those that are stored as
 * BENCH_STORED_BEFORE for the next audit. The run must have no later transfers. */
bool bench_clerk_audit(const struct bench_clerk *clerk, const struct bench_run *run,
                       uint8_t *chains, uint64_t count, struct bench_audit *audit);

#define BENCH_VIOLATION_TERM(name) +audit->name

static inline uint64_t bench_audit_violations(const struct bench_audit *audit)
{
    return 0 BENCH_VIOLATIONS(BENCH_VIOLATION_TERM);
}
