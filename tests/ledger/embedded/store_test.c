/* What the ledger makes of the files that it finds. */
#include <sys/stat.h>
#include <unistd.h>

#include "ledger/embedded/caller.h"
#include "ledger/embedded/store.h"
#include "support/unit.h"

static struct scratch scratch;

static int set_up(__attribute__((unused)) void **state)
{
    scratch_init(&scratch);
    scratch_open(&scratch);
    scratch_add_accounts(&scratch, 2000, 0);
    scratch_close(&scratch);
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    scratch_remove(&scratch);
    return 0;
}

/* Also checks that the file is left as it was. */
static void expect_refusal(const char *cause)
{
    struct error error;
    scratch_run(&scratch, "cp $DATA/ledger.mdb $DATA/before");
    assert_null(embedded_open(scratch.directory, &error));
    assert_non_null(strstr(error.message, scratch.directory));
    if (strstr(error.message, cause) == NULL) {
        fail_msg("%s", error.message);
    }
    scratch_run(&scratch, "cmp $DATA/ledger.mdb $DATA/before");
}

static void expect_accounts(uint32_t count)
{
    struct ledger_account found[2];
    scratch_open(&scratch);
    assert_int_equal(
        caller_ask(&scratch.caller, LEDGER_LOOKUP_ACCOUNTS, (u128[]){1, 2000}, 2, found), count);
}

TEST(the_directory_is_refused_while_it_is_open)
{
    expect_accounts(2);
    expect_refusal("in use by another process");
}

TEST(files_are_private)
{
    scratch_run(&scratch, "test \"$(stat -c %a $DATA/* | xargs)\" = '600 600'");
}

TEST(a_newer_format_is_refused)
{
    struct error error;
    struct transaction transaction;
    struct store *store = store_open(scratch.directory, embedded_defaults.map_bytes, &error);
    store_begin(store, &transaction, true);
    table_replace(&transaction, TABLE_META, key_of_number(META_VERSION),
                  &(uint64_t){FORMAT_VERSION + 1}, sizeof(uint64_t));
    assert_int_equal(store_commit(store, &transaction), STORE_COMMITTED);
    store_close(store);
    expect_refusal("newer than this release");
}

TEST(a_file_that_was_cut_short_is_refused_and_never_taken_for_a_new_ledger)
{
    scratch_run(&scratch, "truncate -s -1 $DATA/ledger.mdb");
    expect_refusal("truncated");
    scratch_run(&scratch, "truncate -s 100K $DATA/ledger.mdb");
    expect_refusal("truncated");
    scratch_run(&scratch, "truncate -s 0 $DATA/ledger.mdb");
    expect_refusal("truncated");
}

TEST(another_kind_of_file_is_refused)
{
    scratch_run(&scratch, "seq 10000 >$DATA/ledger.mdb");
    expect_refusal("not a lastro ledger");
}

TEST(a_file_that_ends_before_its_last_free_pages_is_sound)
{
    struct error error;
    struct transaction transaction;
    struct store *store = store_open(scratch.directory, embedded_defaults.map_bytes, &error);
    /* With free pages on its list, LMDB puts pages that it took and freed there unwritten. */
    for (int round = 0; round < 4; round++) {
        store_begin(store, &transaction, true);
        transaction_mark(&transaction);
        for (uint64_t i = 0; i < (round < 3 ? 1 : 20000); i++) {
            table_insert(&transaction, TABLE_EXPIRIES, key_of_pair(i, i), "", 0);
        }
        transaction_settle(&transaction, false);
        assert_int_equal(store_commit(store, &transaction), STORE_COMMITTED);
    }
    MDB_envinfo map;
    struct stat file;
    int descriptor;
    store_begin(store, &transaction, false);
    mdb_env_info(mdb_txn_env(transaction.handle), &map);
    mdb_env_get_fd(mdb_txn_env(transaction.handle), &descriptor);
    fstat(descriptor, &file);
    assert_true((size_t)file.st_size <= map.me_last_pgno * (size_t)getpagesize());
    store_end(store, &transaction);
    store_close(store);
    expect_accounts(2);
}

TEST(a_creation_that_was_interrupted_starts_again)
{
    scratch_run(&scratch, "cd $DATA && head -c 5000 ledger.mdb >ledger.mdb.new && rm ledger.mdb");
    expect_accounts(0);
}

TEST(the_one_file_is_a_whole_backup)
{
    scratch_run(&scratch, "rm $DATA/ledger.mdb-lock");
    expect_accounts(2);
}

#define ON_LEDGER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_LEDGER(the_directory_is_refused_while_it_is_open),
        ON_LEDGER(files_are_private),
        ON_LEDGER(a_newer_format_is_refused),
        ON_LEDGER(a_file_that_was_cut_short_is_refused_and_never_taken_for_a_new_ledger),
        ON_LEDGER(another_kind_of_file_is_refused),
        ON_LEDGER(a_file_that_ends_before_its_last_free_pages_is_sound),
        ON_LEDGER(a_creation_that_was_interrupted_starts_again),
        ON_LEDGER(the_one_file_is_a_whole_backup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
