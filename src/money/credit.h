/* Money that the rail has settled in our favour: pix.credited and ted.credited, and the returns of
 * what we sent, pix.returned and ted.returned. */
#pragma once

#include "money/flow.h"

void credit_add_handlers(struct inbox *inbox, struct money *money);

/* For a credit whose chain to its wallet the ledger has refused for good. */
void credit_divert_to_suspense(struct desk *desk, struct payment *payment);
