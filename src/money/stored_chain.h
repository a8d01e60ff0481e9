/* A chain as the ledger has it. The records can lack one, or have planned it otherwise, only after
 * the database was restored from a backup. */
#pragma once

#include "money/desk.h"
#include "money/ids.h"

struct stored_chain {
    u128 first_id; /* A payment's id, with the slot of its opening or its resolving chain. */
    struct ledger_transfer *transfers;
    uint32_t count; /* 0 if there is no such chain, or the ledger did not answer. */
};

static inline u128 stored_chain_payment_id(const struct stored_chain *chain)
{
    return chain->first_id & ~(u128)ID_SLOT_MASK;
}

/* Fills each, on the arena, from its `first_id`. */
void stored_chains_fetch(const struct money *money, struct arena *arena,
                         struct stored_chain **chains, uint32_t count, struct bridge_terms terms);

/* Whether it is its payment's first. */
bool stored_chain_opens(const struct stored_chain *chain);

enum leg_mode stored_chain_mode(const struct ledger_transfer *transfer);

void stored_chain_want_wallets(struct desk *desk, const struct stored_chain *chain);

/* Gives the payment, which is not in flight, the chain's legs and the wallets and fee that they
 * imply. False, changing nothing, if a leg is not one of the chart's or a wallet is unknown. */
bool stored_chain_adopt(struct desk *desk, const struct stored_chain *chain,
                        struct payment *payment);
