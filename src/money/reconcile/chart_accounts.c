#include "money/reconcile/chart_accounts.h"

#include <sql.h>

#include "money/ids.h"
#include "money/reconcile/transfers.h"
#include "money/restore/difference.h"

enum { RECENT_POSTINGS_MAX = 20000, LOOKS_MAX = 8 };
enum { CATCH_UP_PAGE = 4000, CATCH_UP_PAGES_MAX = 20 };

/* By the number of each account. */
struct reading {
    struct ledger_account accounts[CHART_ACCOUNTS_MAX];
    struct gap gaps[CHART_ACCOUNTS_MAX];
};

static bool take_reading(struct check *check, const struct progress *progress,
                         struct reading *reading)
{
    enum { ACCOUNT, LEAST_GAIN, MOST_GAIN, IS_FAR_BEHIND };
    u128 ids[CHART_ACCOUNTS_MAX];
    for (int64_t number = 0; number < CHART_ACCOUNTS_MAX; number++) {
        ids[number] = id_of_chart_account(check->money->ledger, -number);
    }
    struct ledger_transfer newest;
    struct db_rows rows;
    if (!difference_read_newest(check->money, check->db, &newest) ||
        !bridge_lookup(check->money->bridge, LEDGER_LOOKUP_ACCOUNTS, ids, CHART_ACCOUNTS_MAX,
                       reading->accounts, check_terms(check)) ||
        !DB_READ(check->db, &rows, sql_money_reconcile_chart_since,
                 DB_TIME(progress->booked_through_ns), DB_INTEGER(newest.timestamp),
                 DB_INTEGER(RECENT_POSTINGS_MAX), DB_ID(progress->posting_through))) {
        return false;
    }
    bool is_far_behind = rows.count > 0 && db_boolean(&rows, 0, IS_FAR_BEHIND);
    for (int64_t number = 0; number < CHART_ACCOUNTS_MAX; number++) {
        int64_t gap = finding_posted(&reading->accounts[number]) - progress->chart_sums[number];
        reading->gaps[number] =
            is_far_behind ? (struct gap){INT64_MIN, INT64_MAX} : (struct gap){gap, gap};
    }
    for (uint32_t row = 0; !is_far_behind && row < rows.count; row++) {
        int64_t number = -db_integer(&rows, row, ACCOUNT);
        if (number < CHART_ACCOUNTS_MAX) {
            reading->gaps[number].least -= db_integer(&rows, row, MOST_GAIN);
            reading->gaps[number].most -= db_integer(&rows, row, LEAST_GAIN);
        }
    }
    return true;
}

static bool differs(const struct reading *reading, int64_t number)
{
    return chart_account_name(-number) != NULL &&
           (!gap_allows(reading->gaps[number], 0) || reading->accounts[number].id == 0);
}

/* A stray transfer made since this pass traced the ledger would be found twice: here, and as
 * itself by the next pass. STEP_DONE if there is none. */
static enum step_result trace_latest(struct check *check, struct progress *progress)
{
    enum step_result result = STEP_MORE;
    check->page = CATCH_UP_PAGE;
    for (int pages = 0; result == STEP_MORE && pages < CATCH_UP_PAGES_MAX; pages++) {
        result = transfers_trace_ledger(check, progress);
    }
    return result == STEP_DONE && check->found.size > 0 ? STEP_MORE : result;
}

static void raise_differences(struct check *check, const struct reading *reading)
{
    for (int64_t number = 0; number < CHART_ACCOUNTS_MAX; number++) {
        struct gap gap = reading->gaps[number];
        int64_t surely = gap.least > 0 ? gap.least : gap.most < 0 ? gap.most : 0;
        if (differs(reading, number)) {
            check_find(check, (struct finding){FINDING_DIVERGENT_ACCOUNT,
                                               id_of_chart_account(check->money->ledger, -number),
                                               .credit = -number, .amount = finding_clamp(surely)});
        }
    }
}

/* Those whose account may agree, and cannot differ by what they say. */
static bool close_disproved(struct check *check, const struct reading *reading)
{
    struct db_rows rows;
    if (!CHECK_READ(check, &rows,
                    "SELECT * FROM lastro.shown_findings "
                    "WHERE state = 'open' AND kind = 'divergent_account' AND credit < 0")) {
        return false;
    }
    for (uint32_t row = 0; row < rows.count; row++) {
        struct finding finding = finding_read(&rows, row);
        if (!differs(reading, -finding.credit) &&
            (finding.amount == 0 || !gap_allows(reading->gaps[-finding.credit], finding.amount))) {
            check_close_stored(check, &finding);
        }
    }
    return true;
}

enum step_result chart_accounts_check(struct check *check, struct progress *progress)
{
    struct reading reading;
    if (!take_reading(check, progress, &reading) || !close_disproved(check, &reading)) {
        return STEP_FAILED;
    }
    bool any_differs = false;
    for (int64_t number = 0; number < CHART_ACCOUNTS_MAX; number++) {
        any_differs |= differs(&reading, number);
    }
    enum step_result traced = any_differs ? trace_latest(check, progress) : STEP_DONE;
    if (traced == STEP_DONE) {
        raise_differences(check, &reading);
    }
    return traced == STEP_FAILED ? STEP_FAILED : STEP_DONE;
}

bool chart_accounts_measure(struct check *check, int64_t account, struct gap *gap)
{
    struct db_rows rows;
    if (!DB_READ(check->db, &rows, "SELECT " PROGRESS_COLUMNS " FROM lastro.reconciliation")) {
        return false;
    }
    struct progress progress = progress_read(&rows);
    struct reading reading;
    int looks = 0;
    do {
        if (!take_reading(check, &progress, &reading)) {
            return false;
        }
        *gap = reading.gaps[-account];
    } while (gap->least < gap->most && gap->most < INT64_MAX && ++looks < LOOKS_MAX);
    return true;
}
