/* Timestamps and expiry, at the instants that no test against a real clock can choose. */
#include <unistd.h>

#include "base/clock.h"
#include "ledger/embedded/caller.h"
#include "support/unit.h"

static struct scratch scratch;
static u128 last_id;

static int set_up(__attribute__((unused)) void **state)
{
    scratch_init(&scratch);
    scratch.tuning.run_records = embedded_defaults.run_records;
    scratch_open(&scratch);
    scratch_add_accounts(&scratch, 2, ACCOUNT_HISTORY);
    scratch_wall_ns += NS_PER_S;
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    scratch_remove(&scratch);
    return 0;
}

static struct ledger_transfer payment(uint16_t flags, uint32_t timeout)
{
    return (struct ledger_transfer){.id = ++last_id,
                                    .debit_account_id = 1,
                                    .credit_account_id = 2,
                                    .amount = 10,
                                    .ledger = 1,
                                    .code = 1,
                                    .flags = flags,
                                    .timeout = timeout};
}

static struct ledger_transfer post_of(u128 hold_id)
{
    struct ledger_transfer post = payment(TRANSFER_POST_PENDING_TRANSFER, 0);
    post.pending_id = hold_id;
    return post;
}

/* Checks the status and returns the timestamp. */
static uint64_t expect(uint32_t status, struct ledger_transfer transfer)
{
    _Alignas(16) struct ledger_create_result result;
    caller_ask(&scratch.caller, LEDGER_CREATE_TRANSFERS, &transfer, 1, &result);
    assert_string_equal(ledger_status_name(LEDGER_CREATE_TRANSFERS, result.status),
                        ledger_status_name(LEDGER_CREATE_TRANSFERS, status));
    return result.timestamp;
}

static struct ledger_account payer(void)
{
    struct ledger_account account;
    assert_int_equal(caller_ask(&scratch.caller, LEDGER_LOOKUP_ACCOUNTS, &(u128){1}, 1, &account),
                     1);
    return account;
}

static void restart_at(uint64_t wall_ns)
{
    scratch_close(&scratch);
    scratch_wall_ns = wall_ns;
    scratch_open(&scratch);
}

TEST(timestamps_increase_when_the_clock_steps_back_and_across_a_restart)
{
    uint64_t first = expect(LEDGER_CREATED, payment(0, 0));
    assert_int_equal(first, scratch_wall_ns + 1);
    scratch_wall_ns -= 3600 * NS_PER_S;
    assert_int_equal(expect(LEDGER_CREATED, payment(0, 0)), first + 1);
    restart_at(1);
    assert_int_equal(expect(LEDGER_CREATED, payment(0, 0)), first + 2);
}

TEST(a_hold_can_be_posted_until_the_nanosecond_that_it_expires)
{
    struct ledger_transfer early = payment(TRANSFER_PENDING, 1);
    struct ledger_transfer late = payment(TRANSFER_PENDING, 2);
    uint64_t early_expiry = expect(LEDGER_CREATED, early) + NS_PER_S;
    uint64_t late_expiry = expect(LEDGER_CREATED, late) + 2 * NS_PER_S;
    scratch_wall_ns = early_expiry - 2;
    assert_int_equal(expect(LEDGER_CREATED, post_of(early.id)), early_expiry - 1);
    scratch_wall_ns = late_expiry - 1;
    assert_int_equal(expect(TRANSFER_PENDING_TRANSFER_EXPIRED, post_of(late.id)), late_expiry);
    restart_at(early_expiry);
    expect(TRANSFER_PENDING_TRANSFER_EXPIRED, post_of(late.id));
    assert_true(payer().debits_pending == 0 && payer().debits_posted == 10);
}

TEST(a_hold_expires_with_no_write_to_prompt_it_and_leaves_no_history)
{
    uint64_t held_at =
        expect(LEDGER_CREATED, payment(TRANSFER_PENDING | TRANSFER_CLOSING_DEBIT, 1));
    restart_at(held_at + NS_PER_S - 1);
    assert_true(payer().debits_pending == 10 && (payer().flags & ACCOUNT_CLOSED));
    scratch_wall_ns++;
    for (int waited_ms = 0; payer().debits_pending != 0; waited_ms++) {
        assert_true(waited_ms < 60000);
        usleep(1000);
    }
    assert_false(payer().flags & ACCOUNT_CLOSED);

    expect(LEDGER_CREATED, payment(0, 0));
    struct ledger_balance history[3];
    struct ledger_account_filter all = {
        .account_id = 1, .limit = 3, .flags = ACCOUNT_FILTER_DEBITS};
    assert_int_equal(caller_ask(&scratch.caller, LEDGER_GET_ACCOUNT_BALANCES, &all, 1, history), 2);
    assert_true(history[0].debits_pending == 10 && history[1].debits_pending == 0);
}

TEST(all_that_ran_out_while_the_ledger_was_closed_is_released_before_the_first_read)
{
    static struct ledger_transfer holds[LEDGER_BATCH_MAX];
    static _Alignas(16) struct ledger_create_result results[LEDGER_BATCH_MAX];
    for (size_t i = 0; i < LEDGER_BATCH_MAX; i++) {
        holds[i] = payment(TRANSFER_PENDING, 5);
    }
    caller_ask(&scratch.caller, LEDGER_CREATE_TRANSFERS, holds, LEDGER_BATCH_MAX, results);
    expect(LEDGER_CREATED, payment(TRANSFER_PENDING, 6));
    expect(LEDGER_CREATED, payment(TRANSFER_PENDING, 60));
    assert_true(payer().debits_pending == 10 * (LEDGER_BATCH_MAX + 2));
    restart_at(scratch_wall_ns + 7 * NS_PER_S);
    assert_true(payer().debits_pending == 10);
}

TEST(a_timeout_must_end_before_timestamps_do)
{
    scratch_wall_ns = LEDGER_TIMESTAMP_MAX - UINT32_MAX * NS_PER_S - 1;
    expect(LEDGER_CREATED, payment(TRANSFER_PENDING, UINT32_MAX));
    expect(TRANSFER_OVERFLOWS_TIMEOUT, payment(TRANSFER_PENDING, UINT32_MAX));
}

TEST(an_import_must_be_older_than_its_request)
{
    struct ledger_transfer import = payment(TRANSFER_IMPORTED, 0);
    import.timestamp = scratch_wall_ns + 1;
    expect(TRANSFER_IMPORTED_EVENT_TIMESTAMP_MUST_NOT_ADVANCE, import);
    scratch_wall_ns++;
    assert_int_equal(expect(LEDGER_CREATED, import), import.timestamp);
}

/* A real server aborts on this, so there is nothing to compare with. */
TEST(an_imported_post_ends_a_hold_that_has_a_timeout)
{
    struct ledger_transfer hold = payment(TRANSFER_PENDING, 5);
    struct ledger_transfer post = post_of(hold.id);
    post.flags |= TRANSFER_IMPORTED;
    post.timestamp = expect(LEDGER_CREATED, hold) + 1;
    scratch_wall_ns += NS_PER_S;
    expect(LEDGER_CREATED, post);
    restart_at(scratch_wall_ns + 60 * NS_PER_S);
    assert_true(payer().debits_pending == 0 && payer().debits_posted == 10);
}

#define ON_LEDGER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_LEDGER(timestamps_increase_when_the_clock_steps_back_and_across_a_restart),
        ON_LEDGER(a_hold_can_be_posted_until_the_nanosecond_that_it_expires),
        ON_LEDGER(a_hold_expires_with_no_write_to_prompt_it_and_leaves_no_history),
        ON_LEDGER(all_that_ran_out_while_the_ledger_was_closed_is_released_before_the_first_read),
        ON_LEDGER(a_timeout_must_end_before_timestamps_do),
        ON_LEDGER(an_import_must_be_older_than_its_request),
        ON_LEDGER(an_imported_post_ends_a_hold_that_has_a_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
