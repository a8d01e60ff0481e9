#include "cli/bench/run.h"

#include <sodium.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/random.h"

/* An id is the run's 64 bits, a tag that keeps it from other people's ids, and an index. */
enum { INDEX_BITS = 48, ACCOUNT_TAG = 0xbe0a, TRANSFER_TAG = 0xbe0b };

enum { CODE = 1, AMOUNT_MAX = 1000 };

static u128 make_id(const struct bench_run *run, uint64_t tag, uint64_t index)
{
    return (u128)run->id << 64 | tag << INDEX_BITS | index;
}

uint64_t bench_run_index(u128 id)
{
    return (uint64_t)id & ((UINT64_C(1) << INDEX_BITS) - 1);
}

uint64_t bench_run_new_id(void)
{
    ASSERT(sodium_init() >= 0);
    return clock_wall_ns() / NS_PER_MS << 16 | randombytes_uniform(1 << 16);
}

struct ledger_account bench_run_account(const struct bench_run *run, uint64_t index)
{
    return (struct ledger_account){
        .id = make_id(run, ACCOUNT_TAG, index),
        .user_data_64 = (uint64_t)run->invalid_every << 32 | run->accounts,
        .user_data_32 = run->chain,
        .ledger = run->ledger,
        .code = CODE,
    };
}

struct ledger_transfer bench_run_transfer(const struct bench_run *run, uint64_t index)
{
    struct random random = {run->id};
    random.state = random_next(&random) + index;
    uint64_t debit = random_below(&random, run->accounts);
    uint64_t credit = (debit + 1 + random_below(&random, run->accounts - 1)) % run->accounts;
    bool is_last = (index + 1) % run->chain == 0;

    /* That refusal, unlike a missing account, leaves the id usable, so a resubmit meets it too. */
    if (is_last && bench_run_chain_is_invalid(run, index / run->chain)) {
        credit = debit;
    }
    return (struct ledger_transfer){
        .id = make_id(run, TRANSFER_TAG, index),
        .debit_account_id = make_id(run, ACCOUNT_TAG, debit),
        .credit_account_id = make_id(run, ACCOUNT_TAG, credit),
        .amount = 1 + random_below(&random, AMOUNT_MAX),
        .ledger = run->ledger,
        .code = CODE,
        .flags = is_last ? 0 : TRANSFER_LINKED,
    };
}
