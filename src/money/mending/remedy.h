/* Which legs mend which finding. Every leg has code 9116 and the sink on one side.
 *
 * Where the ledger and the records differ, noted legs first bring the records to the ledger. If the
 * records were right, real legs then take both back. The books so show the error and its reversal,
 * and replaying them gives the same balances. */
#pragma once

#include "money/posting.h"
#include "money/reconcile/recheck.h"

enum keep { KEEP_UNSAID, KEEP_RECORDS, KEEP_LEDGER };

struct remedy {
    struct finding finding;
    enum keep keep;
    bool writes_off;               /* The sink bears what a wallet can no longer give back. */
    struct ledger_account account; /* A divergent wallet's, read after `wallet_version`. */
    int64_t wallet_version;
    enum recheck_result recheck; /* Much may have happened since the last pass. */
    u128 suspended;              /* The credit, if the subject is a return of it from suspense. */

    /* Set by remedy_plan(). A hold is mended by this transfer alone, which no payment could plan.
     */
    struct ledger_transfer direct;
    int64_t excused; /* What the chain may take from its wallet beyond the guard's allowance. */
};

/* Reads the finding and what else is needed before the locks. */
bool remedy_load(struct remedy *remedy, const struct money *money, struct db *db, int64_t number,
                 struct denial *denial);

void remedy_want(struct desk *desk, const struct remedy *remedy);

/* Gives the posting's payment its wallets and amount, and adds legs, if any are needed. */
bool remedy_plan(struct desk *desk, struct remedy *remedy, struct posting *posting,
                 struct denial *denial);

/* Adds legs that move `amount` from one account to the other through the sink. A negative amount
 * goes the other way, and an account that is 0 is left to the sink. */
void remedy_add_legs(struct posting *posting, int64_t debit, int64_t credit, int64_t amount,
                     enum leg_mode mode);
