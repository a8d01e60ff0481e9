/* Whether a submitted record is a replay of the stored one with its id, by the ledger's rules.
 * Each function returns `exists`, or the `exists_with_different_*` status that comes first. */
#pragma once

#include "ledger/records.h"
#include "ledger/status.h"

uint32_t ledger_account_replay(const struct ledger_account *submitted,
                               const struct ledger_account *stored);

/* `pending` is the transfer that `stored` posts or voids, and is unused if it does neither. */
uint32_t ledger_transfer_replay(const struct ledger_transfer *submitted,
                                const struct ledger_transfer *stored,
                                const struct ledger_transfer *pending);

/* A post or void with the fields that it left open taken from its pending transfer. */
struct ledger_transfer ledger_transfer_inherit(const struct ledger_transfer *submitted,
                                               const struct ledger_transfer *pending);
