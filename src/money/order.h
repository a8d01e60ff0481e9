/* A caller's request for a payment: reading it, and the flow that takes it in. */
#pragma once

#include "money/lookup.h"
#include "money/outbound.h"
#include "money/schedule_date.h"

struct order {
    struct errand errand;
    u128 key, digest;
    enum payment_kind kind;
    u128 wallet_id;
    int64_t amount;          /* Zero if it is left to a BR Code. */
    struct party creditor;   /* With a key, only what the caller expects of it. */
    u128 creditor_wallet_id; /* Instead of the creditor's account, for an internal payment. */
    const char *description;
    struct schedule_date date;
    struct initiation initiation;
    u128 lookup_id; /* Instead of the initiation. */
    const json_t *body;

    /* The flow's, for an order with a look-up. */
    const struct lookup *lookup;
    struct map *used;
};

/* Fills a zeroed order, or denies its errand. The body must outlive it. */
bool order_read(struct order *order, const json_t *body, const char *principal,
                const char *idempotency_key);

/* For the errand of any flow: a payment that the ledger has refused for good is denied, though it
 * is recorded. */
void order_review(struct errand *errand);

extern const struct flow order_flow;
