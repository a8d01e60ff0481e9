/* The scan against a list of transfers, compared with the answer worked out the slow way. */
#include "gateway/holds.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "support/unit.h"

enum { TRANSFERS_MAX = 8000 };

#define START_NS (1000000 * NS_PER_S)

struct history {
    struct ledger_transfer transfers[TRANSFERS_MAX]; /* Each one's id is its index. */
    bool resolved[TRANSFERS_MAX];
    uint32_t count;
    uint64_t now_ns;
};

static struct history *history_create(void)
{
    struct history *history = memory_allocate_zeroed(1, sizeof *history);
    history->now_ns = START_NS;
    return history;
}

static void append(struct history *history, struct ledger_transfer transfer)
{
    assert_true(history->count < TRANSFERS_MAX);
    transfer.id = history->count;
    transfer.timestamp = ++history->now_ns;
    history->transfers[history->count++] = transfer;
}

static bool is_open(const struct history *history, uint32_t index)
{
    const struct ledger_transfer *hold = &history->transfers[index];
    return (hold->flags & TRANSFER_PENDING) && !history->resolved[index] &&
           (hold->timeout == 0 || hold->timestamp + hold->timeout * NS_PER_S > history->now_ns);
}

static void append_at_random(struct history *history, struct random *random)
{
    history->now_ns += random_below(random, NS_PER_S / 10);
    bool oldest = random_below(random, 2) == 0;
    uint32_t chosen = oldest ? 0 : (uint32_t)random_below(random, history->count + 1);
    while (chosen < history->count && !is_open(history, chosen)) {
        chosen++;
    }
    if (chosen < history->count && random_below(random, 10) < 7) {
        history->resolved[chosen] = true;
        append(history,
               (struct ledger_transfer){.pending_id = chosen,
                                        .flags = chosen % 2 == 0 ? TRANSFER_POST_PENDING_TRANSFER
                                                                 : TRANSFER_VOID_PENDING_TRANSFER});
        return;
    }
    for (uint64_t left = random_below(random, 8); left > 0; left--) {
        uint32_t timeout = left % 2 == 0 ? 0 : (uint32_t)random_below(random, 60);
        append(history, (struct ledger_transfer){.flags = TRANSFER_PENDING, .timeout = timeout});
    }
    append(history, (struct ledger_transfer){0});
}

static bool serve_page(const struct history *history, struct holds_scan *scan)
{
    struct ledger_query_filter filter = holds_scan_ask(scan, history->now_ns);
    uint32_t first = 0;
    while (first < history->count && history->transfers[first].timestamp < filter.timestamp_min) {
        first++;
    }
    uint32_t left = history->count - first;
    return holds_scan_take(scan, history->transfers + first,
                           left < filter.limit ? left : filter.limit);
}

static const struct holds_report *run_pass(const struct history *history, struct holds_scan *scan)
{
    for (int pages = 0; !serve_page(history, scan); pages++) {
        assert_true(pages < TRANSFERS_MAX);
    }
    return holds_scan_report(scan);
}

static void check_report(const struct history *history, const struct holds_report *report)
{
    uint32_t stuck = 0;
    for (uint32_t i = 0; i < history->count; i++) {
        if (is_open(history, i) &&
            history->transfers[i].timestamp + report->age_ns <= history->now_ns) {
            assert_true(stuck >= report->listed_count || report->listed[stuck].id == i);
            stuck++;
        }
    }
    assert_true(report->at_least ? report->count > 0 && report->count <= stuck
                                 : report->count == stuck);
}

TEST(every_pass_agrees_with_the_whole_history_however_little_memory_it_has)
{
    unsigned lower_bounds = 0;
    unsigned rereads = 0;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct random random = {seed};
        struct history *history = history_create();
        const struct holds_limits limits = {random_below(&random, 20) * NS_PER_S, 3600 * NS_PER_S,
                                            seed % 4 == 0 ? TRANSFERS_MAX : 2 + (uint32_t)seed};
        struct holds_scan *scan = holds_scan_create(&limits, history->now_ns);
        while (history->count < TRANSFERS_MAX / 2) {
            for (uint64_t left = random_below(&random, 1200); left > 0; left--) {
                append_at_random(history, &random);
            }
            const struct holds_report *report = run_pass(history, scan);
            check_report(history, report);
            lower_bounds += report->at_least;
        }
        uint64_t read = holds_scan_progress(scan).transfers_read;
        assert_true(limits.tracked_max < TRANSFERS_MAX || read == history->count);
        rereads += read > history->count;
        holds_scan_destroy(scan);
        free(history);
    }
    assert_true(lower_bounds > 0 && rereads > 0);
}

TEST(the_look_back_bounds_the_start_but_a_hold_once_found_stays)
{
    struct history *history = history_create();
    append(history, (struct ledger_transfer){.flags = TRANSFER_PENDING});
    history->now_ns += 100 * NS_PER_S;
    append(history, (struct ledger_transfer){.flags = TRANSFER_PENDING});
    const struct holds_limits limits = {10 * NS_PER_S, 50 * NS_PER_S, 100};
    struct holds_scan *scan = holds_scan_create(&limits, history->now_ns);
    assert_null(holds_scan_report(scan));
    assert_int_equal(run_pass(history, scan)->count, 0);

    history->now_ns += 1000 * NS_PER_S;
    const struct holds_report *report = run_pass(history, scan);
    assert_true(report->count == 1 && report->listed[0].id == 1);
    assert_int_equal(holds_age_s(report, &report->listed[0]), 1000);
    holds_scan_destroy(scan);
    free(history);
}

TEST(a_pass_ends_even_if_transfers_come_as_fast_as_they_are_read)
{
    struct history *history = history_create();
    const struct holds_limits limits = {0, NS_PER_S, 100};
    struct holds_scan *scan = holds_scan_create(&limits, history->now_ns);
    for (int page = 0; page < 2; page++) {
        for (int i = 0; i < 2 * HOLDS_PAGE; i++) {
            append(history, (struct ledger_transfer){0});
        }
        assert_int_equal(serve_page(history, scan), page == 1);
    }
    holds_scan_destroy(scan);
    free(history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pass_agrees_with_the_whole_history_however_little_memory_it_has),
        cmocka_unit_test(the_look_back_bounds_the_start_but_a_hold_once_found_stays),
        cmocka_unit_test(a_pass_ends_even_if_transfers_come_as_fast_as_they_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
