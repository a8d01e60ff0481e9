/* Queries on a ledger large enough for runs of many chunks, checked against a plain scan at every
 * stage of their merging. */
#include "base/random.h"
#include "ledger/embedded/caller.h"
#include "ledger/embedded/index.h"
#include "ledger/embedded/store.h"
#include "support/unit.h"

enum { ACCOUNTS = 300, BATCH = 90, BATCHES = 330, TRANSFERS = BATCH * BATCHES, LIMIT_MAX = 600 };

static struct scratch scratch;
static struct random dice = {7};
static struct ledger_transfer stored[TRANSFERS];
static struct ledger_transfer found[LIMIT_MAX];
static uint32_t stored_count;

static uint32_t below(uint32_t bound)
{
    return (uint32_t)random_below(&dice, bound);
}

static void add_batch(void)
{
    struct ledger_transfer *batch = &stored[stored_count];
    _Alignas(16) struct ledger_create_result results[BATCH];
    for (uint32_t i = 0; i < BATCH; i++) {
        batch[i] = (struct ledger_transfer){.id = ++stored_count, .amount = 1, .ledger = 1};
        batch[i].debit_account_id = 1 + below(below(2) == 0 ? 2 : ACCOUNTS);
        batch[i].credit_account_id =
            1 + (batch[i].debit_account_id + below(ACCOUNTS - 1)) % ACCOUNTS;
        batch[i].user_data_64 = stored_count;
        batch[i].user_data_32 = below(3);
        batch[i].code = (uint16_t)(1 + below(2));
    }
    caller_ask(&scratch.caller, LEDGER_CREATE_TRANSFERS, batch, BATCH, results);
    for (uint32_t i = 0; i < BATCH; i++) {
        assert_int_equal(results[i].status, LEDGER_CREATED);
        batch[i].timestamp = results[i].timestamp;
    }
}

static bool selects(const struct ledger_account_filter *filter, const struct ledger_transfer *one)
{
    return (((filter->flags & ACCOUNT_FILTER_DEBITS) &&
             one->debit_account_id == filter->account_id) ||
            ((filter->flags & ACCOUNT_FILTER_CREDITS) &&
             one->credit_account_id == filter->account_id)) &&
           (filter->user_data_32 == 0 || filter->user_data_32 == one->user_data_32) &&
           (filter->code == 0 || filter->code == one->code) &&
           one->timestamp >= filter->timestamp_min &&
           (filter->timestamp_max == 0 || one->timestamp <= filter->timestamp_max);
}

static void check_a_random_filter(void)
{
    struct ledger_account_filter filter = {.account_id =
                                               stored[below(stored_count)].debit_account_id};
    filter.user_data_32 = below(3);
    filter.code = (uint16_t)below(3);
    filter.timestamp_min = below(2) == 0 ? stored[below(stored_count)].timestamp : 0;
    filter.timestamp_max = below(2) == 0 ? stored[below(stored_count)].timestamp : 0;
    filter.limit = 1 + below(LIMIT_MAX);
    bool reversed = below(2) == 0;
    filter.flags = (1 + below(3)) | (reversed ? ACCOUNT_FILTER_REVERSED : 0);
    uint32_t count = caller_ask(&scratch.caller, LEDGER_GET_ACCOUNT_TRANSFERS, &filter, 1, found);
    uint32_t expected = 0;
    for (uint32_t i = 0; i < stored_count && expected < filter.limit; i++) {
        const struct ledger_transfer *one = &stored[reversed ? stored_count - 1 - i : i];
        if (selects(&filter, one)) {
            assert_memory_equal(&found[expected++], one, sizeof *one);
        }
    }
    assert_int_equal(count, expected);
}

TEST(queries_equal_a_scan_while_runs_are_merged_and_the_file_outgrows_its_map)
{
    scratch_init(&scratch);
    scratch.tuning.run_records = BATCH;
    scratch.tuning.map_bytes = 1 << 20;
    scratch_open(&scratch);
    scratch_add_accounts(&scratch, ACCOUNTS, 0);
    for (size_t batch = 0; batch < BATCHES; batch++) {
        add_batch();
        for (size_t i = 0; i < 3; i++) {
            check_a_random_filter();
        }
    }
    scratch_close(&scratch);
}

static struct store *begin_on_the_file(struct transaction *transaction)
{
    struct error error;
    struct store *store = store_open(scratch.directory, embedded_defaults.map_bytes, &error);
    assert_non_null(store);
    store_begin(store, transaction, true);
    return store;
}

TEST(the_runs_and_the_journal_stay_bounded)
{
    struct transaction transaction;
    struct store *store = begin_on_the_file(&transaction);
    assert_in_range(index_run_count(&transaction, BOOK_TRANSFERS), 1, 3 * INDEX_FANOUT);
    /* Six postings a transfer, and at most twice over while a merge is under way. */
    assert_in_range(table_count(&transaction, TABLE_INDEX), 1,
                    sizeof(u128) * 2 * 6 * TRANSFERS / VALUE_BYTES_MAX);
    assert_in_range(table_count(&transaction, TABLE_JOURNAL), 1, scratch.tuning.journal_rows);
    store_end(store, &transaction);
    store_close(store);
}

/* Every other record is made unreadable, so a query that touched one would fail. */
TEST(a_selective_query_reads_only_what_it_returns)
{
    const struct ledger_transfer *wanted = &stored[TRANSFERS / 2];
    struct transaction transaction;
    struct store *store = begin_on_the_file(&transaction);
    for (const struct ledger_transfer *one = stored; one < stored + TRANSFERS; one++) {
        if (one != wanted) {
            table_replace(&transaction, TABLE_TRANSFER_LOG, key_of_number(one->timestamp), "", 0);
        }
    }
    assert_int_equal(store_commit(store, &transaction), STORE_COMMITTED);
    store_close(store);

    scratch_open(&scratch);
    struct ledger_query_filter filter = {
        .user_data_64 = wanted->user_data_64, .ledger = 1, .code = wanted->code, .limit = 9};
    assert_int_equal(caller_ask(&scratch.caller, LEDGER_QUERY_TRANSFERS, &filter, 1, found), 1);
    assert_memory_equal(found, wanted, sizeof *wanted);
    filter.user_data_64 = 0;
    struct ledger_request broad =
        caller_call(&scratch.caller, LEDGER_QUERY_TRANSFERS, &filter, 1, found);
    assert_int_equal(broad.reply, LEDGER_REFUSED);
    assert_non_null(strstr(broad.cause, "damaged"));
    scratch_remove(&scratch);
}

/* In this order, on one ledger. */
int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queries_equal_a_scan_while_runs_are_merged_and_the_file_outgrows_its_map),
        cmocka_unit_test(the_runs_and_the_journal_stay_bounded),
        cmocka_unit_test(a_selective_query_reads_only_what_it_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
