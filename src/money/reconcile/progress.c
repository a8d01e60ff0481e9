#include "money/reconcile/progress.h"

#include <sql.h>

struct progress progress_read(const struct db_rows *rows)
{
    enum { LEDGER_THROUGH, BOOKED_THROUGH, POSTING_THROUGH, CHART_SUMS };
    struct progress progress = {.ledger_through = (uint64_t)db_integer(rows, 0, LEDGER_THROUGH),
                                .booked_through_ns = db_time_ns(rows, 0, BOOKED_THROUGH),
                                .posting_through = db_id(rows, 0, POSTING_THROUGH)};
    for (uint32_t i = 0; i < db_item_count(rows, 0, CHART_SUMS) && i < CHART_ACCOUNTS_MAX; i++) {
        progress.chart_sums[i] = db_item(rows, 0, CHART_SUMS, i);
    }
    return progress;
}

void progress_save(struct db_transaction *transaction, const struct progress *progress,
                   const char *phase, uint64_t now_ns)
{
    struct db_array sums = {0};
    for (size_t i = 0; i < CHART_ACCOUNTS_MAX; i++) {
        db_array_add_integer(&sums, progress->chart_sums[i]);
    }
    DB_QUEUE(transaction, NULL, sql_money_reconcile_save_pass, DB_TEXT(phase), DB_TIME(now_ns),
             DB_INTEGER(progress->wallets), DB_INTEGER(progress->busy_wallets),
             DB_INTEGER(progress->transfers), DB_INTEGER(progress->postings),
             DB_INTEGER(progress->ledger_through), DB_TIME(progress->booked_through_ns),
             DB_ID(progress->posting_through), DB_INTEGERS(&sums));
    db_array_release(&sums);
}
