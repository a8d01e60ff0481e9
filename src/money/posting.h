/* Planning a linked chain for the ledger, and the guard.
 *
 * A payment has at most two: the one that opens it, and one that resolves it later. A plan reserves
 * in the records all that the chain could take from a wallet, and is committed before the chain is
 * sent. Increases reach the records only after the ledger has them. So the records never allow more
 * than has really settled, and the ledger's own limit on the account refuses what it lacks. */
#pragma once

#include "money/denial.h"
#include "money/desk.h"

enum {
    POSTING_LEGS_MAX = 32,
    POSTING_OPENING_SLOT = 0,
    POSTING_SECOND_TRY_SLOT = 32,    /* For all legs but the first, after the ledger spent an id. */
    POSTING_LATER_OPENING_SLOT = 64, /* For a schedule whose first opening the ledger refused. */
    POSTING_RESOLVING_SLOT = 128,
};

/* Set `payment` and zero the rest. */
struct posting {
    struct payment *payment;
    struct leg legs[POSTING_LEGS_MAX];
    uint32_t count;
    bool is_cautious; /* The Pix that it credits is to be blocked, whatever the wallet's terms. */
};

/* Adds a leg of the chart, as a LEG_SINGLE, LEG_HOLD or LEG_NOTED, unless the amount is zero. */
void posting_add(struct posting *posting, enum chart_code code, int64_t amount, enum leg_mode mode);

/* For an adjustment, whose accounts the chart cannot tell. */
void posting_add_leg(struct posting *posting, struct leg leg);

/* Adds the shares of a fee that has reached the fees account. */
void posting_add_splits(struct posting *posting, const struct fees *fees, int64_t fee);

/* Adds a LEG_POST or a LEG_VOID for each of the payment's open holds. */
void posting_end_holds(struct posting *posting, enum leg_mode mode);

/* Whether the guard would now let this much out of the wallet. It reserves nothing. */
bool posting_check_debit(const struct desk *desk, const struct wallet *wallet, int64_t need,
                         struct denial *denial);

/* Each plans the chain, which leads to `next_state`, and keeps the payment. posting_open() also
 * moves it to `pending`. If the guard refuses, nothing has changed. A chain that takes nothing more
 * from a wallet is never refused, and may pass NULL for `denial`. */
bool posting_open(struct desk *desk, struct posting *posting, enum payment_state next_state,
                  struct denial *denial);
bool posting_resolve(struct desk *desk, struct posting *posting, enum payment_state next_state,
                     struct denial *denial);

/* For clearing. Takes back the plan in flight, with its reservations; the legs stay. */
void posting_withdraw(struct payment *payment);

/* After posting_withdraw(): plans an opening chain again, with ids that the first did not spend. */
void posting_reopen(struct desk *desk, struct posting *posting, enum payment_state next_state);

/* After posting_withdraw(): books the payment's legs, which the ledger has applied, and leaves it
 * with only its open holds. */
void posting_book(struct desk *desk, struct payment *payment, uint64_t ledger_timestamp);

/* The ledger's record for each of the payment's legs that is not noted. */
uint32_t posting_count_transfers(const struct payment *payment);
void posting_write_transfers(uint32_t ledger, const struct payment *payment,
                             struct ledger_transfer *transfers);
