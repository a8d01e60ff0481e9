/* A wallet's optional credit line. A payment draws what it lacks by a first leg from the chart's
 * credit line, so the wallet's own account never goes below zero. claims.h repays it. */
#pragma once

#include "money/posting.h"

/* What it may draw now. Nothing is lent while any of its money is withheld. */
int64_t overdraft_room(const struct wallet *wallet);

/* As posting_check_debit(), for a payment that may draw. */
bool overdraft_check_debit(const struct desk *desk, const struct wallet *wallet, int64_t amount,
                           struct denial *denial);

/* For the chain of a payment out of its wallet. Adds nothing if the line cannot cover it all. */
void overdraft_cover(const struct desk *desk, struct posting *posting);
