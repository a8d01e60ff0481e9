/* How far a pass of reconciliation has come. A step moves it on, and a step that fails is undone
 * by throwing away the copy that it was given. */
#pragma once

#include "money/reconcile/check.h"

enum step_result { STEP_FAILED, STEP_MORE, STEP_DONE };

/* See lastro.reconciliation. */
struct progress {
    /* These last from pass to pass. */
    uint64_t ledger_through;
    uint64_t booked_through_ns;
    u128 posting_through;
    int64_t chart_sums[CHART_ACCOUNTS_MAX];

    int64_t wallets, busy_wallets, transfers, postings;

    /* Zero when a phase begins. */
    int64_t after; /* A wallet's serial, or a finding's number. */
    uint64_t end;  /* A timestamp of the ledger, or an instant. */
};

/* What lasts from pass to pass, from a row that starts with these. */
#define PROGRESS_COLUMNS "ledger_through, booked_through, posting_through, chart_sums"
struct progress progress_read(const struct db_rows *rows);

/* Queues it. `phase` is NULL once the pass has ended. */
void progress_save(struct db_transaction *transaction, const struct progress *progress,
                   const char *phase, uint64_t now_ns);
