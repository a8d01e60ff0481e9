/* Ties a database to its ledger, for good, and creates the institution's own accounts. */
#pragma once

#include "money/money.h"

/* At start-up, before any flow. False if the ledger is not this database's own, has lost its data,
 * or cannot be asked. Sets the money path's `identity`. */
bool binding_establish(struct money *money, struct db *db, struct error *error);
