/* Giving back money that was received. A return is a payment of its original's kind, whose `origin`
 * is that original. Once it is held it takes the outbound path, like any other. credit.h has those
 * that come to us. */
#pragma once

#include "money/fields.h"
#include "money/flow.h"

/* What to give back. */
struct return_terms {
    int64_t amount;          /* Zero for all that is left. */
    const char *reason;      /* The rail's code, or NULL for that of the holder's own wish. */
    const char *description; /* Or NULL. */
    bool is_refund;          /* Of a block, so the wallet's state does not stop it. */
};

/* Reads amount, amount_centavos, return_reason and description, all of them optional. */
bool return_read_terms(struct return_terms *terms, const struct fields *fields);

static inline bool return_is_one(const struct payment *payment)
{
    return payment->origin != 0 && payment->kind <= PAYMENT_INTERNAL;
}

/* When it settled, by our own clock. A credit may have waited in suspense since. */
static inline uint64_t return_settled_ns(const struct payment *original)
{
    return original->inbound ? original->created_ns : original->changed_ns;
}

/* The wallet that a payment was credited to, or NULL. */
struct wallet *return_receiver(const struct payment *original);

/* How much of a payment on the desk no return has taken, counting those in flight and those of this
 * desk. For one in suspense, adjustments count too, either way. */
int64_t return_left(struct desk *desk, const struct payment *original);

/* Whether the rail has returned any of a payment that we sent, which proves that it settled. */
static inline bool return_has_come(struct desk *desk, const struct payment *sent)
{
    return return_left(desk, sent) < sent->amount;
}

/* That this much of it could be returned now. An amount of zero becomes all that is left. */
bool return_check(struct desk *desk, const struct payment *original, int64_t *amount,
                  struct denial *denial);

/* Returns a payment on the desk: one that a wallet received, or one in suspense, whose return has
 * no wallet. Gives the new payment, `pending`, with this key, for the caller to add a digest. NULL
 * if it is denied, and then nothing has changed. */
struct payment *return_send(struct desk *desk, struct payment *original,
                            const struct return_terms *terms, u128 key, struct denial *denial);

/* A caller's request to return what a wallet received. */
struct return_order {
    struct errand errand;
    u128 key, digest;
    u128 original_id;
    struct return_terms terms;
};

/* Fills a zeroed order, or denies its errand. The body must outlive it. */
bool return_order_read(struct return_order *order, u128 original_id, const json_t *body,
                       const char *principal, const char *idempotency_key);

extern const struct flow return_flow;
