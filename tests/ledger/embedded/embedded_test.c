/* Sessions at work at the same time. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "ledger/embedded/caller.h"
#include "support/unit.h"

enum { ACCOUNTS = 100, IN_FLIGHT = 16, BATCH = 8, ROUNDS = 60 };

struct write {
    struct ledger_request request;
    struct ledger_transfer transfers[BATCH];
    struct ledger_create_result results[BATCH];
};

static struct random dice = {3};
static u128 last_id;

static struct write *submit_writes(struct caller *caller)
{
    struct write *writes = memory_allocate_zeroed(IN_FLIGHT, sizeof *writes);
    for (struct write *write = writes; write < writes + IN_FLIGHT; write++) {
        for (size_t i = 0; i < BATCH; i++) {
            uint64_t debit = random_below(&dice, ACCOUNTS);
            write->transfers[i] = (struct ledger_transfer){
                ++last_id, 1 + debit, 1 + (debit + 1 + i) % ACCOUNTS, 1, .ledger = 1, .code = 1};
        }
        write->request = (struct ledger_request){LEDGER_CREATE_TRANSFERS, BATCH, write->transfers,
                                                 .results = write->results};
        caller_submit(caller, &write->request);
    }
    return writes;
}

/* The total that has moved, from one read that has to show whole requests only. */
static uint64_t read_total(struct caller *caller)
{
    struct ledger_account accounts[ACCOUNTS];
    struct ledger_query_filter all = {.limit = ACCOUNTS};
    assert_int_equal(caller_ask(caller, LEDGER_QUERY_ACCOUNTS, &all, 1, accounts), ACCOUNTS);
    uint64_t debits = 0;
    uint64_t credits = 0;
    for (size_t i = 0; i < ACCOUNTS; i++) {
        debits += (uint64_t)accounts[i].debits_posted;
        credits += (uint64_t)accounts[i].credits_posted;
    }
    assert_int_equal(debits, credits);
    assert_int_equal(debits % BATCH, 0);
    return debits;
}

static void open_ledger(struct scratch *scratch)
{
    scratch_init(scratch);
    scratch->tuning.journal_rows = 150;
    scratch->tuning.map_bytes = 1 << 19;
    scratch_open(scratch);
    scratch_add_accounts(scratch, ACCOUNTS, 0);
}

TEST(another_session_reads_balanced_books_with_every_acknowledged_write)
{
    struct scratch scratch;
    struct caller payments;
    open_ledger(&scratch);
    caller_open(&payments, scratch.ledger);
    uint64_t acknowledged = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        struct write *writes = submit_writes(&payments);
        for (size_t i = 0; i < IN_FLIGHT; i++) {
            /* In some rounds the reader sleeps, and falls behind the journal. */
            assert_true(round % 5 < 3 || read_total(&scratch.caller) >= acknowledged);
            assert_ptr_equal(caller_await(&payments), &writes[i].request);
            acknowledged += writes[i].request.result_count;
        }
        free(writes);
    }
    assert_int_equal(read_total(&scratch.caller), ROUNDS * IN_FLIGHT * BATCH);
    caller_close(&payments);
    scratch_remove(&scratch);
}

/* The sanitizers would report a request or a wake that outlived its session. */
TEST(a_session_closes_with_requests_outstanding)
{
    struct scratch scratch;
    open_ledger(&scratch);
    for (size_t round = 0; round < ROUNDS; round++) {
        struct caller *caller = memory_allocate(sizeof *caller);
        caller_open(caller, scratch.ledger);
        struct write *writes = submit_writes(caller);
        if (round % 2 == 0) {
            read_total(&scratch.caller);
        }
        caller_close(caller);
        free(caller);
        free(writes);
    }
    assert_in_range(read_total(&scratch.caller), 0, ROUNDS * IN_FLIGHT * BATCH);
    scratch_remove(&scratch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_session_reads_balanced_books_with_every_acknowledged_write),
        cmocka_unit_test(a_session_closes_with_requests_outstanding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
