/* Comparing the institution's own accounts in the ledger with their postings. These accounts never
 * stand still. But a chain that the ledger had before they were read is surely in them, and any
 * other that the records know of afterwards may be, so a difference is known within bounds. */
#pragma once

#include "money/reconcile/progress.h"

/* How much more the ledger has than the records and the other findings explain. */
struct gap {
    int64_t least, most;
};

static inline bool gap_allows(struct gap gap, int64_t difference)
{
    return gap.least <= difference && difference <= gap.most;
}

/* All of them, once the postings have been traced. */
enum step_result chart_accounts_check(struct check *check, struct progress *progress);

/* One of them, now, from where the last pass left off. False if it could not tell. */
bool chart_accounts_measure(struct check *check, int64_t account, struct gap *gap);
