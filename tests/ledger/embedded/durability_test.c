/* Power loss and failing writes, on a simulated disk. This program defines the system calls that
 * write and sync, so LMDB's go through it. It keeps what a disk would be sure to hold, apart from
 * the writes that a power cut may keep or drop sector by sector. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/random.h"
#include "ledger/embedded/caller.h"
#include "support/unit.h"

enum { SECTOR_BYTES = 512, ACCOUNTS = 50, BATCH = 20 };

struct sector {
    size_t offset;
    size_t size;
    uint8_t bytes[SECTOR_BYTES];
};

enum operation { WRITE, SYNC, COMMIT_WRITE /* LMDB's last, which is synchronous. */ };

/* The writer thread uses this only while a test waits for it. */
static struct disk {
    bool attached;
    bool ignores_syncs;
    struct buffer durable;
    struct buffer unsynced; /* Sectors. */
    bool named;             /* Whether the directory was synced with the ledger's file in it. */
    struct random random;

    /* Runs once each operation's bytes are visible, but before they are durable. Returns an errno
     * for the operation to fail with, or 0. */
    int (*during)(enum operation operation);
    int countdown;
} disk;

static struct scratch scratch;

static void put_sector(struct buffer *image, const struct sector *sector)
{
    size_t end = sector->offset + sector->size;
    if (end > image->size) {
        memset(buffer_reserve(image, end - image->size), 0, end - image->size);
        image->size = end;
    }
    memcpy(image->data + sector->offset, sector->bytes, sector->size);
}

/* Ends an operation that makes the unsynced sectors from byte `from` on durable. */
static int finish(enum operation operation, size_t from)
{
    int error = disk.during != NULL ? disk.during(operation) : 0;
    if (error != 0) {
        errno = error;
        return -1;
    }
    if (operation != WRITE && !disk.ignores_syncs) {
        for (size_t at = from; at < disk.unsynced.size; at += sizeof(struct sector)) {
            put_sector(&disk.durable, (struct sector *)(disk.unsynced.data + at));
        }
        disk.unsynced.size = from;
    }
    return 0;
}

static ssize_t write_at(int file, const struct iovec *parts, int count, off_t offset)
{
    ssize_t written = syscall(SYS_pwritev, file, parts, count, offset, 0);
    if (!disk.attached || written < 0) {
        return written;
    }
    size_t from = disk.unsynced.size;
    for (int i = 0; i < count; offset += (off_t)parts[i++].iov_len) {
        for (size_t at = 0; at < parts[i].iov_len; at += SECTOR_BYTES) {
            size_t left = parts[i].iov_len - at;
            struct sector sector = {.offset = (size_t)offset + at,
                                    .size = left < SECTOR_BYTES ? left : SECTOR_BYTES};
            memcpy(sector.bytes, (uint8_t *)parts[i].iov_base + at, sector.size);
            buffer_append(&disk.unsynced, &sector, sizeof sector);
        }
    }
    return finish(fcntl(file, F_GETFL) & O_DSYNC ? COMMIT_WRITE : WRITE, from) == 0 ? written : -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */
ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    return write_at(file, &(struct iovec){(void *)bytes, size}, 1, offset);
}

ssize_t pwritev(int file, const struct iovec *parts, int count, off_t offset)
{
    return write_at(file, parts, count, offset);
}

ssize_t writev(int file, const struct iovec *parts, int count)
{
    ssize_t written = write_at(file, parts, count, lseek(file, 0, SEEK_CUR));
    lseek(file, written > 0 ? written : 0, SEEK_CUR);
    return written;
}

int fdatasync(int file)
{
    if (disk.attached && faccessat(file, "ledger.mdb", F_OK, 0) == 0) {
        disk.named = true;
    }
    struct stat status;
    return disk.attached && fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? finish(SYNC, 0)
                                                                                 : 0;
}

int fsync(int file)
{
    return fdatasync(file);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* What a power cut now might leave. Each unsynced sector survives with a chance of kept/2. */
static struct buffer cut_power(uint64_t kept)
{
    struct buffer image = {0};
    buffer_append(&image, disk.durable.data, disk.durable.size);
    for (size_t at = 0; at < disk.unsynced.size; at += sizeof(struct sector)) {
        if (random_below(&disk.random, 2) < kept) {
            put_sector(&image, (struct sector *)(disk.unsynced.data + at));
        }
    }
    return image;
}

static struct ledger_transfer transfer_number(uint32_t number)
{
    return (struct ledger_transfer){.id = number + 1,
                                    .debit_account_id = 1 + number % ACCOUNTS,
                                    .credit_account_id = 1 + (number * 7 + 1) % ACCOUNTS,
                                    .amount = number,
                                    .ledger = 1,
                                    .code = 1};
}

static struct ledger_request write_batch(uint32_t batch)
{
    struct ledger_transfer transfers[BATCH];
    struct ledger_create_result results[BATCH];
    for (uint32_t i = 0; i < BATCH; i++) {
        transfers[i] = transfer_number(batch * BATCH + i);
    }
    struct ledger_request request =
        caller_call(&scratch.caller, LEDGER_CREATE_TRANSFERS, transfers, BATCH, results);
    for (uint32_t i = 0; i < request.result_count; i++) {
        assert_int_equal(results[i].status, LEDGER_CREATED);
    }
    return request;
}

/* Checks that the log, the index and the balances agree. Returns the batches stored. */
static uint32_t audit(struct caller *caller)
{
    static struct ledger_transfer transfers[LEDGER_BATCH_MAX];
    struct ledger_account accounts[ACCOUNTS];
    struct ledger_query_filter all = {.ledger = 1, .limit = LEDGER_BATCH_MAX};
    uint32_t count = caller_ask(caller, LEDGER_QUERY_TRANSFERS, &all, 1, transfers);
    assert_int_equal(caller_ask(caller, LEDGER_QUERY_ACCOUNTS, &all, 1, accounts), ACCOUNTS);
    for (uint32_t i = 0; i < count; i++) {
        struct ledger_transfer expected = transfer_number(i);
        expected.timestamp = transfers[i].timestamp;
        assert_memory_equal(&transfers[i], &expected, sizeof expected);
        accounts[expected.debit_account_id - 1].debits_posted -= expected.amount;
        accounts[expected.credit_account_id - 1].credits_posted -= expected.amount;
    }
    for (size_t i = 0; i < ACCOUNTS; i++) {
        assert_true(accounts[i].debits_posted == 0 && accounts[i].credits_posted == 0);
    }
    assert_int_equal(count % BATCH, 0);
    return count / BATCH;
}

/* Opens a ledger on the image, which it frees, and audits it. */
static uint32_t recover(struct buffer image)
{
    disk.attached = false;
    struct scratch after;
    scratch_init(&after);
    char path[64];
    snprintf(path, sizeof path, "%s/ledger.mdb", after.directory);
    FILE *file = fopen(path, "wb");
    assert_int_equal(fwrite(image.data, 1, image.size, file), image.size);
    assert_int_equal(fclose(file), 0);
    buffer_release(&image);
    scratch_open(&after);
    uint32_t batches = audit(&after.caller);
    scratch_remove(&after);
    disk.attached = true;
    return batches;
}

static int set_up(__attribute__((unused)) void **state)
{
    disk = (struct disk){.attached = true, .random = {1}};
    scratch_init(&scratch);
    scratch_open(&scratch);
    scratch_add_accounts(&scratch, ACCOUNTS, 0);
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    scratch_remove(&scratch);
    buffer_release(&disk.durable);
    buffer_release(&disk.unsynced);
    return 0;
}

static struct buffer images[2];

static int cut_before_durable(enum operation operation)
{
    if (operation != WRITE) {
        images[operation == SYNC] = cut_power(1 + random_below(&disk.random, 2));
    }
    return 0;
}

TEST(a_power_cut_keeps_every_acknowledged_write_and_no_part_of_another)
{
    assert_true(disk.named);
    disk.during = cut_before_durable;
    for (uint32_t batch = 0; batch < 40; batch++) {
        assert_int_equal(write_batch(batch).reply, LEDGER_ANSWERED);
        assert_int_equal(recover(cut_power(0)), batch + 1);
        assert_in_range(recover(images[0]), batch, batch + 1);
        assert_in_range(recover(images[1]), batch, batch + 1);
    }
}

TEST(the_simulated_cut_does_lose_writes_that_were_not_synced)
{
    write_batch(0);
    disk.ignores_syncs = true;
    assert_int_equal(write_batch(1).reply, LEDGER_ANSWERED);
    assert_int_equal(recover(cut_power(0)), 1);
}

TEST(what_a_killed_process_left_unsynced_is_durable_before_it_is_read)
{
    disk.ignores_syncs = true;
    write_batch(0);
    scratch_close(&scratch);
    disk.ignores_syncs = false;
    scratch_open(&scratch);
    assert_int_equal(audit(&scratch.caller), 1);
    assert_int_equal(recover(cut_power(0)), 1);
}

static int fill_up_after_countdown(enum operation operation)
{
    return operation != COMMIT_WRITE && disk.countdown-- <= 0 ? ENOSPC : 0;
}

TEST(a_full_disk_refuses_writes_whole_and_answers_reads_until_space_returns)
{
    disk.during = fill_up_after_countdown;
    for (uint32_t batch = 0; batch < 20; batch++) {
        int refusals = 0;
        struct ledger_request request;
        /* Out of space at each of the commit's steps in turn, until it gets through. */
        for (disk.countdown = 0; (request = write_batch(batch)).reply != LEDGER_ANSWERED;
             disk.countdown = ++refusals) {
            assert_int_equal(request.reply, LEDGER_REFUSED);
            assert_string_equal(request.cause, "the embedded ledger's disk is full");
            assert_int_equal(audit(&scratch.caller), batch);
        }
        assert_true(refusals >= 2);
    }
    assert_int_equal(recover(cut_power(1)), 20);
}

static int fail_the_commit_write(enum operation operation)
{
    return operation == COMMIT_WRITE ? EIO : 0;
}

TEST(a_failure_at_the_commit_point_is_unknown_and_settles_for_good)
{
    write_batch(0);
    disk.during = fail_the_commit_write;
    struct ledger_request request = write_batch(1);
    assert_int_equal(request.reply, LEDGER_LOST);
    assert_non_null(request.cause);
    disk.during = NULL;
    uint32_t stored = audit(&scratch.caller);
    assert_int_equal(recover(cut_power(0)), stored);
    assert_int_equal(write_batch(stored).reply, LEDGER_ANSWERED);
    assert_int_equal(audit(&scratch.caller), stored + 1);
}

static sem_t stalled;
static sem_t resumed;

static int stall_once_at_the_commit_write(enum operation operation)
{
    if (operation == COMMIT_WRITE && disk.countdown++ == 0) {
        sem_post(&stalled);
        sem_wait(&resumed);
    }
    return 0;
}

static struct ledger_request request_for(const struct ledger_transfer *transfers, uint32_t count,
                                         struct ledger_create_result *results)
{
    return (struct ledger_request){.operation = LEDGER_CREATE_TRANSFERS,
                                   .event_count = count,
                                   .events = transfers,
                                   .results = results};
}

/* Returns with transfer 0 written in full, but not durable until `resumed` is posted. */
static void stall_the_writer(void)
{
    static struct ledger_transfer transfer;
    static _Alignas(16) struct ledger_create_result result;
    static struct ledger_request request;
    transfer = transfer_number(0);
    request = request_for(&transfer, 1, &result);
    disk.during = stall_once_at_the_commit_write;
    caller_submit(&scratch.caller, &request);
    sem_wait(&stalled);
}

TEST(reads_neither_wait_for_a_commit_nor_show_it_before_it_is_durable)
{
    stall_the_writer();
    assert_int_equal(audit(&scratch.caller), 0);
    sem_post(&resumed);
    assert_int_equal(caller_await(&scratch.caller)->reply, LEDGER_ANSWERED);
    struct ledger_transfer found;
    assert_int_equal(caller_ask(&scratch.caller, LEDGER_LOOKUP_TRANSFERS, &(u128){1}, 1, &found),
                     1);
}

TEST(waiting_writes_share_one_commit_and_keep_their_order)
{
    struct ledger_transfer transfers[BATCH];
    _Alignas(16) struct ledger_create_result results[BATCH];
    struct ledger_request requests[BATCH];
    stall_the_writer();
    for (uint32_t i = 1; i < BATCH; i++) {
        transfers[i] = transfer_number(i);
        requests[i] = request_for(&transfers[i], 1, &results[i]);
        caller_submit(&scratch.caller, &requests[i]);
    }
    sem_post(&resumed);
    for (uint32_t i = 0; i < BATCH; i++) {
        assert_int_equal(caller_await(&scratch.caller)->reply, LEDGER_ANSWERED);
    }
    assert_int_equal(disk.countdown, 2);
    assert_int_equal(audit(&scratch.caller), 1);
}

TEST(a_payment_does_not_wait_for_the_backlog_of_another_session)
{
    static struct ledger_transfer invalid[LEDGER_BATCH_MAX];
    static _Alignas(16) struct ledger_create_result results[3][LEDGER_BATCH_MAX];
    struct ledger_request requests[3];
    struct caller payments;
    caller_open(&payments, scratch.ledger);
    stall_the_writer();
    for (size_t i = 0; i < 2; i++) {
        requests[i] = request_for(invalid, LEDGER_BATCH_MAX, results[i]);
        caller_submit(&scratch.caller, &requests[i]);
    }
    struct ledger_transfer payment = transfer_number(1);
    requests[2] = request_for(&payment, 1, results[2]);
    caller_submit(&payments, &requests[2]);
    sem_post(&resumed);
    caller_await(&payments);
    for (size_t i = 0; i < 3; i++) {
        caller_await(&scratch.caller);
    }
    assert_true(results[2][0].timestamp < results[1][0].timestamp);
    caller_close(&payments);
}

#define ON_DISK(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    sem_init(&stalled, 0, 0);
    sem_init(&resumed, 0, 0);
    const struct CMUnitTest tests[] = {
        ON_DISK(a_power_cut_keeps_every_acknowledged_write_and_no_part_of_another),
        ON_DISK(the_simulated_cut_does_lose_writes_that_were_not_synced),
        ON_DISK(what_a_killed_process_left_unsynced_is_durable_before_it_is_read),
        ON_DISK(a_full_disk_refuses_writes_whole_and_answers_reads_until_space_returns),
        ON_DISK(a_failure_at_the_commit_point_is_unknown_and_settles_for_good),
        ON_DISK(reads_neither_wait_for_a_commit_nor_show_it_before_it_is_durable),
        ON_DISK(waiting_writes_share_one_commit_and_keep_their_order),
        ON_DISK(a_payment_does_not_wait_for_the_backlog_of_another_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
