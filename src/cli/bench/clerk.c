#include "cli/bench/clerk.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/bench/pacer.h"
#include "cli/progress.h"

/* A cluster in development mode takes 253 creates or 2,031 ids. */
enum { CREATE_PAGE = 250, READ_PAGE = 2000 };

enum { AUDIT_TRIES = 5 };

static int64_t ask(const struct bench_clerk *clerk, enum ledger_operation operation,
                   const void *events, uint64_t count, void *results)
{
    const struct bench_question question = {
        .operation = operation, .event_count = (uint32_t)count, .events = events};
    return bench_target_ask(clerk->target, &question, clerk->timeout_ms, results, clerk->error);
}

static uint64_t least(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

bool bench_clerk_find_run(const struct bench_clerk *clerk, const struct bench_run *run, bool *found)
{
    const struct ledger_account first = bench_run_account(run, 0);
    struct ledger_account stored = {0};
    if (ask(clerk, LEDGER_LOOKUP_ACCOUNTS, &first.id, 1, &stored) < 0) {
        return false;
    }
    *found = stored.id != 0;
    return !*found ||
           (stored.ledger == first.ledger && stored.user_data_64 == first.user_data_64 &&
            stored.user_data_32 == first.user_data_32) ||
           error_set(clerk->error,
                     "run %" PRIu64 " was made with --ledger %u --accounts %u --chain %u "
                     "--invalid-every %u",
                     run->id, stored.ledger, (uint32_t)stored.user_data_64, stored.user_data_32,
                     (uint32_t)(stored.user_data_64 >> 32));
}

bool bench_clerk_open_accounts(const struct bench_clerk *clerk, const struct bench_run *run)
{
    struct ledger_account accounts[CREATE_PAGE];
    struct gateway_create_result results[CREATE_PAGE] = {0};
    struct progress progress = {0};
    for (uint64_t first = 0; first < run->accounts; first += CREATE_PAGE) {
        progress_show(&progress, "accounts opened", first, run->accounts);
        uint64_t count = least(CREATE_PAGE, run->accounts - first);
        for (uint64_t i = 0; i < count; i++) {
            accounts[i] = bench_run_account(run, first + i);
        }
        if (ask(clerk, LEDGER_CREATE_ACCOUNTS, accounts, count, results) < 0) {
            return false;
        }
        for (uint64_t i = 0; i < count; i++) {
            if (results[i].outcome == GATEWAY_FAILED) {
                return error_set(clerk->error, "the ledger refused the run's account %" PRIu64,
                                 first + i);
            }
        }
    }
    return true;
}

bool bench_clerk_sample(const struct bench_clerk *clerk, enum ledger_operation lookup,
                        uint64_t count, struct buffer *records)
{
    enum ledger_operation query =
        lookup == LEDGER_LOOKUP_ACCOUNTS ? LEDGER_QUERY_ACCOUNTS : LEDGER_QUERY_TRANSFERS;
    struct ledger_query_filter filter = {.flags = QUERY_FILTER_REVERSED};
    for (uint64_t left = count; left > 0; left -= filter.limit) {
        filter.limit = (uint32_t)least(READ_PAGE, left);
        /* Accounts and transfers have their timestamps in the same place. */
        struct ledger_account *page = (void *)buffer_reserve(records, filter.limit * sizeof *page);
        int64_t found = ask(clerk, query, &filter, 1, page);
        if (found < 0) {
            return false;
        }
        records->size += (size_t)found * sizeof *page;
        if (found < filter.limit) {
            break;
        }
        filter.timestamp_max = page[found - 1].timestamp - 1;
    }
    return records->size > 0 ||
           error_set(clerk->error, "the ledger has no %s to look up; --allow-writes can make some",
                     ledger_operations[lookup].result->plural);
}

struct sums {
    u128 debits;
    u128 credits;
};

struct auditor {
    const struct bench_clerk *clerk;
    const struct bench_run *run;
    struct bench_audit *audit;
    struct sums *sums;
    u128 ids[READ_PAGE];
    struct ledger_transfer transfers[READ_PAGE];
};

static bool read_accounts(struct auditor *auditor, struct ledger_account *accounts)
{
    for (uint64_t first = 0; first < auditor->run->accounts; first += READ_PAGE) {
        uint64_t count = least(READ_PAGE, auditor->run->accounts - first);
        for (uint64_t i = 0; i < count; i++) {
            auditor->ids[i] = bench_run_account(auditor->run, first + i).id;
        }
        if (ask(auditor->clerk, LEDGER_LOOKUP_ACCOUNTS, auditor->ids, count, accounts + first) <
            0) {
            return false;
        }
    }
    return true;
}

/* Returns how many of the chain's transfers are stored. */
static uint32_t add_up_chain(struct auditor *auditor, uint64_t chain,
                             const struct ledger_transfer *stored)
{
    const struct bench_run *run = auditor->run;
    uint32_t found = 0;
    for (uint32_t leg = 0; leg < run->chain; leg++) {
        if (stored[leg].id != 0) {
            struct ledger_transfer sent = bench_run_transfer(run, chain * run->chain + leg);
            sent.timestamp = stored[leg].timestamp;
            auditor->audit->altered += memcmp(&sent, &stored[leg], sizeof sent) != 0;
            auditor->sums[bench_run_index(sent.debit_account_id)].debits += sent.amount;
            auditor->sums[bench_run_index(sent.credit_account_id)].credits += sent.amount;
            found++;
        }
    }
    return found;
}

static void judge_chain(struct auditor *auditor, uint64_t chain, uint32_t found, uint8_t *state)
{
    struct bench_audit *audit = auditor->audit;
    unsigned outcome = *state & BENCH_OUTCOME_MASK;
    bool before = (*state & BENCH_STORED_BEFORE) != 0;
    bool invalid = bench_run_chain_is_invalid(auditor->run, chain);
    bool whole = found == auditor->run->chain;
    bool acknowledged = outcome == GATEWAY_CREATED || outcome == GATEWAY_EXISTS;
    bool denied = outcome == GATEWAY_FAILED || (outcome == BENCH_NOT_SENT && !before) || invalid;
    audit->stored += whole;
    audit->missing += found == 0 && !invalid;
    audit->partial += found > 0 && !whole;
    audit->lost += (acknowledged || before) && !whole;
    audit->phantom += denied && found > 0;
    audit->duplicate += outcome == GATEWAY_CREATED && before;
    *state = whole ? BENCH_STORED_BEFORE : 0;
}

static bool check_chains(struct auditor *auditor, uint8_t *chains)
{
    uint32_t legs = auditor->run->chain;
    uint64_t page = READ_PAGE / legs;
    struct progress progress = {0};
    for (uint64_t first = 0; first < auditor->audit->chains; first += page) {
        progress_show(&progress, "chains audited", first, auditor->audit->chains);
        uint64_t count = least(page, auditor->audit->chains - first);
        for (uint64_t i = 0; i < count * legs; i++) {
            auditor->ids[i] = bench_run_transfer(auditor->run, first * legs + i).id;
        }
        if (ask(auditor->clerk, LEDGER_LOOKUP_TRANSFERS, auditor->ids, count * legs,
                auditor->transfers) < 0) {
            return false;
        }
        for (uint64_t i = 0; i < count; i++) {
            uint32_t found = add_up_chain(auditor, first + i, auditor->transfers + i * legs);
            judge_chain(auditor, first + i, found, &chains[first + i]);
        }
    }
    return true;
}

static void check_balances(struct auditor *auditor, const struct ledger_account *accounts)
{
    for (uint64_t i = 0; i < auditor->run->accounts; i++) {
        struct ledger_account expected = bench_run_account(auditor->run, i);
        expected.debits_posted = auditor->sums[i].debits;
        expected.credits_posted = auditor->sums[i].credits;
        expected.timestamp = accounts[i].timestamp;
        auditor->audit->unbalanced += memcmp(&expected, &accounts[i], sizeof expected) != 0;
    }
}

/* A write with an unknown outcome may land during the audit. Balances that are the same before and
 * after show that none did. */
bool bench_clerk_audit(const struct bench_clerk *clerk, const struct bench_run *run,
                       uint8_t *chains, uint64_t count, struct bench_audit *audit)
{
    struct auditor *auditor = memory_allocate_zeroed(1, sizeof *auditor);
    auditor->clerk = clerk;
    auditor->run = run;
    auditor->audit = audit;
    auditor->sums = memory_allocate(run->accounts * sizeof *auditor->sums);
    struct ledger_account *before = memory_allocate_zeroed(run->accounts, 2 * sizeof *before);
    struct ledger_account *after = before + run->accounts;
    uint8_t *judged = memory_allocate(count + 1);
    bool answered = true;
    bool still = false;
    for (int tries = 0; answered && !still && tries < AUDIT_TRIES; tries++) {
        *audit = (struct bench_audit){.chains = count};
        memset(auditor->sums, 0, run->accounts * sizeof *auditor->sums);
        memcpy(judged, chains, count);
        answered = read_accounts(auditor, before) && check_chains(auditor, judged) &&
                   read_accounts(auditor, after);
        still = memcmp(before, after, run->accounts * sizeof *before) == 0;
    }
    check_balances(auditor, after);
    memcpy(chains, judged, count);
    free(judged);
    free(before);
    free(auditor->sums);
    free(auditor);
    return answered &&
           (still || error_set(clerk->error, "the run's accounts kept changing during the audit"));
}
