/* What follows, in the records, from each thing that the ledger can prove of a chain in flight. */
#pragma once

#include "money/stored_chain.h"

/* What is due once a chain has been booked and its payment has moved. */
void sequel_follow(struct desk *desk, struct payment *payment);

void sequel_applied(struct desk *desk, struct payment *payment, uint64_t ledger_timestamp);

/* The chain can never apply, and `status` says why. */
void sequel_refused(struct desk *desk, struct payment *payment, uint32_t status);

/* The ledger has a different chain under the same first id. */
void sequel_found_another(struct desk *desk, struct payment *payment,
                          const struct stored_chain *stored);
