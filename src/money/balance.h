/* A wallet's balance, from both the records and the ledger. It informs; only the guard authorises.
 */
#pragma once

#include "money/denial.h"
#include "money/money.h"

/* The records' wallet with this id. Its text lasts until db_start(). */
bool balance_find_wallet(struct db *db, u128 id, struct wallet *wallet, struct denial *denial);

/* A new object: the wallet with its "balance". NULL if it is denied. A ledger that does not answer
 * is never taken for an empty one. */
json_t *balance_describe(const struct money *money, struct db *db, u128 id, struct denial *denial);

/* Whether the ledger's account says what the records do. It need not while a chain is in flight. */
bool balance_agrees(const struct wallet *wallet, const struct ledger_account *account);
