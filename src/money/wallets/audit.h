/* Whether a wallet's row, its entries, the journal's checkpoint and the ledger say the same. */
#pragma once

#include "money/fields.h"
#include "money/money.h"

/* A new object, or NULL if it is denied. It reads only the entries since the wallet's checkpoint,
 * unless the query asks for `full`. */
json_t *wallet_audit(const struct money *money, struct db *db, u128 id, const struct fields *query);
