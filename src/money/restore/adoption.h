/* Taking what the ledger has into records that have forgotten it. A chain tells its payment's id,
 * key, origin, wallets and amounts. The rest comes back when its request or event is replayed. */
#pragma once

#include "money/action.h"
#include "money/flow.h"
#include "money/restore/difference.h"

struct adoption {
    struct action action;
    uint64_t shown_through; /* Forgotten chains after this timestamp are not adopted. */
    u128 skipped;           /* The first id of a chain to leave out of the records, or 0. */

    uint32_t chain_count, wallet_count; /* Adopted by this call. */
    bool has_more;
    u128 blocked;         /* The first id of the chain that it stopped at, or 0. */
    const char *obstacle; /* Why. Static. */
};

/* The leg that says what the chain is for. */
const struct ledger_transfer *adoption_main_leg(const struct stored_chain *chain);

/* Each takes one page of the ledger, from the mark on, while the books are halted. */
bool adoption_run(struct workplace *workplace, struct adoption *adoption, struct denial *denial);

/* Adopts no forgotten chain. It lifts the halt once it has neither more to read nor an obstacle. */
bool adoption_resume(struct workplace *workplace, struct adoption *adoption, struct denial *denial);

/* Gives an adopted payment the rail's id that a replay has brought, and its digest unless that is
 * zero, and keeps it. */
void adoption_complete(struct desk *desk, struct payment *payment, const char *rail_id,
                       u128 digest);

/* Whether it was adopted, and the rail has yet to name it. The records may have known it before,
 * as a schedule or a Pix that awaited its key. */
bool adoption_is_bare(const struct payment *payment);
