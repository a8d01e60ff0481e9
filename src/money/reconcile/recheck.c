#include "money/reconcile/recheck.h"

#include <sql.h>

#include "money/reconcile/chart_accounts.h"
#include "money/reconcile/matching.h"
#include "money/reconcile/transfers.h"

enum { PAGE_MAX = 512 };

static bool find_again(struct check *again, const struct finding *findings, uint32_t count)
{
    u128 transfer_ids[PAGE_MAX];
    uint32_t transfer_count = 0;
    struct db_array payment_ids = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (finding_is_of_transfer(findings[i].kind)) {
            transfer_ids[transfer_count++] = findings[i].subject;
        } else if (finding_is_of_rail(findings[i].kind)) {
            db_array_add_id(&payment_ids, findings[i].subject);
        }
    }
    bool answered = transfers_trace_ids(again, transfer_ids, transfer_count) &&
                    (payment_ids.count == 0 || matching_judge(again, &payment_ids));
    db_array_release(&payment_ids);
    return answered;
}

static bool is_among(const struct finding *finding, const struct check *again)
{
    uint32_t count = 0;
    const struct finding *found = check_findings(again, &count);
    for (uint32_t i = 0; i < count; i++) {
        if (found[i].subject == finding->subject && found[i].kind == finding->kind &&
            found[i].amount == finding->amount) {
            return true;
        }
    }
    return false;
}

/* A line of a statement that still differs, but otherwise: as when the credit that was missed
 * arrives with another amount. Nothing else would look at that line again. */
static void find_successor(struct check *check, const struct finding *finding,
                           const struct check *again)
{
    uint32_t count = 0;
    const struct finding *found = check_findings(again, &count);
    for (uint32_t i = 0; i < count; i++) {
        if (found[i].subject == finding->subject &&
            (found[i].kind == FINDING_MISSED_SETTLEMENT ||
             found[i].kind == FINDING_MISMATCHED_SETTLEMENT)) {
            check_find(check, found[i]);
        }
    }
}

bool recheck_one(const struct money *money, struct db *db, const struct finding *finding,
                 enum recheck_result *result, struct denial *denial)
{
    struct check again = {money, db, .page = 1};
    bool answered = false;
    if (finding->kind == FINDING_DIVERGENT_ACCOUNT) {
        struct gap gap = {0};
        answered = chart_accounts_measure(&again, finding->credit, &gap);
        *result = !gap_allows(gap, finding->amount) ? RECHECK_GONE
                  : gap.least == gap.most           ? RECHECK_HOLDS
                                                    : RECHECK_UNSURE;
    } else {
        answered = find_again(&again, finding, 1);
        *result = is_among(finding, &again) ? RECHECK_HOLDS : RECHECK_GONE;
    }
    check_release(&again);
    return answered || (db_error(db)->fault != DB_NO_FAULT ? deny_for_database(denial, db)
                                                           : deny_for_ledger(denial));
}

enum step_result recheck_findings(struct check *check, int64_t *after, bool only_of_rail)
{
    uint32_t limit = check->page < PAGE_MAX ? check->page : PAGE_MAX;
    struct db_rows rows;
    if (!CHECK_READ(check, &rows, sql_money_reconcile_open_findings, DB_INTEGER(*after),
                    DB_BOOLEAN(only_of_rail), DB_INTEGER(limit))) {
        return STEP_FAILED;
    }
    struct finding *findings = arena_allocate(&check->arena, rows.count * sizeof *findings);
    for (uint32_t row = 0; row < rows.count; row++) {
        findings[row] = finding_read(&rows, row);
        *after = findings[row].number;
    }
    struct check again = {check->money, check->db, .page = check->page};
    bool answered = find_again(&again, findings, rows.count);
    for (uint32_t row = 0; answered && row < rows.count; row++) {
        const struct finding *finding = &findings[row];
        bool was_sought =
            finding_is_of_transfer(finding->kind) || finding_is_of_rail(finding->kind);
        bool was_released = db_boolean(&rows, row, db_column_count(&rows) - 1);
        if (finding->adjustment_state == PAYMENT_SETTLED) {
            check_close_stored(check, finding);
        } else if (was_released || (was_sought && !is_among(finding, &again))) {
            check_close_stored(check, finding);
            find_successor(check, finding, &again);
        }
    }
    check_release(&again);
    return !answered ? STEP_FAILED : rows.count < limit ? STEP_DONE : STEP_MORE;
}
