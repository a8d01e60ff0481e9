/* What can be done with a MED block: opening one for fraud, confirming, refunding and releasing it,
 * and its expiry. Money that moves for a block alone is a payment of the kind `med`. */
#pragma once

#include "money/action.h"
#include "money/returns.h"
#include "money/rules/block.h"

enum med_verb { MED_OPEN, MED_CONFIRM, MED_REFUND, MED_RELEASE, MED_EXPIRE };

struct med_order {
    struct errand errand; /* Its payment is the refund, or whatever moves the block's money. */
    enum med_verb verb;
    u128 block_id; /* The flow sets it for MED_OPEN. */
    u128 payment_id;
    u128 key, digest;
    struct return_terms terms;
    struct action action;
};

/* Fills an order that has only its verb and its block's id, or denies its errand. The body must
 * outlive it. */
bool med_read(struct med_order *order, const json_t *body, const char *principal,
              const char *idempotency_key);

extern const struct flow med_flow;

/* After any chain has applied: a block that opened while that was in flight had no part in it, and
 * takes its money now. The wallet may be NULL. */
void med_sweep(struct desk *desk, struct wallet *wallet);

/* Ends a batch of the blocks whose time is up. True if it ended a full batch. */
bool med_expire_due(const struct money *money, struct db *db);
