/* A run's own accounts and transfers. Each is a pure function of the run and its index, so that
 * a resubmit sends the same bytes and an audit needs no record of what was sent. */
#pragma once

#include "ledger/records.h"

struct bench_run {
    uint64_t id;
    uint32_t ledger;
    uint32_t accounts;
    uint32_t chain;         /* Transfers in each chain. */
    uint32_t invalid_every; /* Or 0. */
};

/* Begins with the time in milliseconds, as TigerBeetle's own ids do, so ids keep rising. */
uint64_t bench_run_new_id(void);

/* Its user data holds the run's shape, so that a resubmit with another shape is noticed. */
struct ledger_account bench_run_account(const struct bench_run *run, uint64_t index);

struct ledger_transfer bench_run_transfer(const struct bench_run *run, uint64_t index);

/* Of an account or a transfer of any run. */
uint64_t bench_run_index(u128 id);

static inline bool bench_run_chain_is_invalid(const struct bench_run *run, uint64_t chain)
{
    return run->invalid_every != 0 && (chain + 1) % run->invalid_every == 0;
}
