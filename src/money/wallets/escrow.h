/* Escrow: money that stays in its wallet, held, until it is captured for another wallet or
 * released. It is a payment of its own kind, whose hold no timer ends. */
#pragma once

#include "money/fields.h"
#include "money/flow.h"

struct escrow {
    struct errand errand;
    u128 id, key, digest;
    u128 wallet_id; /* Whose money is held or, for a capture, who gets it. Zero for a release. */
    int64_t amount; /* For a capture, zero is all of it. */
    const char *description;
};

/* Each fills a zeroed escrow, or denies its errand. The body must outlive it. */
bool escrow_read_placing(struct escrow *escrow, const json_t *body, const char *principal,
                         const char *idempotency_key);
bool escrow_read_capture(struct escrow *escrow, u128 id, const json_t *body);
bool escrow_read_release(struct escrow *escrow, u128 id, const json_t *body);

/* An escrow ends once, so a capture or a release needs no key to be safe to repeat. */
extern const struct flow escrow_placing_flow, escrow_ending_flow;
