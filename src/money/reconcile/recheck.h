/* Looking again at what was found, to close what has been mended or no longer holds. */
#pragma once

#include "money/reconcile/progress.h"

/* The next page of open findings, or of those about the rail alone. Balances are not looked at
 * here, since each pass compares them all. */
enum step_result recheck_findings(struct check *check, int64_t *after, bool only_of_rail);

/* Whether one finding of a transfer, or of the rail, holds now. It stores nothing. */
bool recheck_one(const struct money *money, struct db *db, const struct finding *finding,
                 bool *holds, struct denial *denial);
