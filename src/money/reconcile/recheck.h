/* Looking again at what was found, to close what has been mended or no longer holds. */
#pragma once

#include "money/reconcile/progress.h"

/* The next page of open findings, or of those about the rail alone. Balances are not looked at
 * here, since each pass compares them all. */
enum step_result recheck_findings(struct check *check, int64_t *after, bool only_of_rail);

enum recheck_result { RECHECK_GONE, RECHECK_HOLDS, RECHECK_UNSURE };

/* Whether one finding of a transfer or of an account of the chart holds now, just as it says. That
 * is unsure for an account with chains in flight. It stores nothing. */
bool recheck_one(const struct money *money, struct db *db, const struct finding *finding,
                 enum recheck_result *result, struct denial *denial);
