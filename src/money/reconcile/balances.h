/* Comparing wallets' balances in the records with those in the ledger, while both keep moving. */
#pragma once

#include "money/reconcile/progress.h"

/* The next page of wallets. One that never stands still is only counted as busy. */
enum step_result balances_check_wallets(struct check *check, struct progress *progress);

/* How the ledger's account differs from the wallet. It means nothing while a chain is in flight. */
struct finding balances_compare(const struct wallet *wallet, const struct ledger_account *account);
