/* The money path's ids. Records and the ledger store them: no derivation here can change.
 *
 *     | mark: 32 bits | minute: 26 | a hash, or the millisecond and a count: 62 | slot: 8 |
 *
 * A payment's id has slot zero, and each of its legs has the same id with a slot of its own. The
 * mark sets them apart from the ids of the ledger's other users, and the minute keeps them roughly
 * in order, which the ledger needs to be fast. */
#pragma once

#include <stdint.h>

#include "base/u128.h"
#include "gateway/fence.h"

enum { ID_SLOT_MASK = 0xff, ID_DEFAULT_LEDGER = 986 };

/* Any thread. Those of one process rise with each call, unless its clock goes back. */
u128 id_make(uint64_t wall_ns);

/* The id that a name, such as a rail id, always has on this ledger. The time is the one that the
 * name itself tells, or 0. */
u128 id_derive(uint32_t ledger, uint64_t wall_ns, const char *name);

/* Whether a payment, a leg or a wallet's ledger account could have this id. */
bool id_is_ours(u128 id);

/* The minute in an id. */
uint64_t id_time_ns(u128 id);

/* A hash of two texts, such as a principal and its Idempotency-Key. Never zero. */
u128 id_hash(const char *scope, const char *name);

/* The id of a wallet's ledger account, unless it was adopted. */
u128 id_of_ledger_account(u128 wallet_id);

/* The payment that brings an imported wallet's balance. It is in the order of the wallet's id. */
u128 id_of_opening_balance(u128 wallet_id);

/* The id that has these low 96 bits. */
u128 id_restore(u128 low_bits);

/* The ledger's id for an account of the chart, and back: 0 if it is none of them. */
u128 id_of_chart_account(uint32_t ledger, int64_t account);
int64_t id_to_chart_account(uint32_t ledger, u128 id);

/* The ledger and all the ids above, those of chart accounts yet to be added included. */
struct gateway_fence id_fence(uint32_t ledger);

/* A branch and a number, in their wire forms, as one value. Leading zeros make no difference.
 * A payment account may be named with an empty branch: that value is no wallet's own. */
u128 id_of_account(const char *branch, const char *number);

static inline bool id_lacks_branch(u128 account)
{
    return account >> 126 == 1;
}
