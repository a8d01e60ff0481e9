/* A MED block: a claim on a wallet for a Pix that it received. What the block has taken lies in the
 * chart's blocked account. What it still wants is withheld from the wallet, and claims.h fills it.
 *
 * A block is guarded by the lock on its wallet. Money counts as a block's once the ledger has moved
 * it in, and stops counting as soon as a chain is planned to move it out. */
#pragma once

#include "money/denial.h"
#include "money/desk.h"

enum block_state { BLOCK_ACTIVE, BLOCK_RELEASED, BLOCK_REFUNDED, BLOCK_EXPIRED, BLOCK_STATE_COUNT };

/* See lastro.blocks. */
struct block {
    u128 id, key, digest, payment;
    struct wallet *wallet;
    int64_t amount, funded, refunding, refunded;
    uint64_t created_ns, changed_ns, expires_ns;
    bool is_fraud, is_confirmed;
    enum block_state state;

    int64_t counted_funded, counted_owed; /* Its part of the wallet's standing. */
};

extern const char *const block_state_names[]; /* It ends with NULL. */

/* What it still claims, and how much of that it lacks. */
int64_t block_remaining(const struct block *block);
int64_t block_owed(const struct block *block);

/* From a row of lastro.shown_blocks. The wallet has only its id and serial. */
struct block *block_read(const struct db_rows *rows, uint32_t row, struct arena *arena);

/* A new object. */
json_t *block_describe(const struct block *block);

/* Each gives NULL if there is none, or if its wallet is not on the desk. */
struct block *block_find(struct desk *desk, u128 id);
struct block *block_find_active(struct desk *desk, const struct wallet *wallet, u128 payment);

/* Nothing comes of it unless it is saved. */
struct block *block_draft(struct desk *desk, u128 id, struct wallet *wallet, u128 payment);

/* Brings the wallet's standing up to date with the block. False, changing nothing, if the wallet
 * would then owe less than chains in flight are about to pay. */
bool block_count(struct block *block, struct denial *denial);

/* Counts it, stores it and announces it. */
void block_save(struct desk *desk, struct block *block, const char *event);

/* For claims.h: a leg of this payment has applied. */
void block_book_caution(struct desk *desk, const struct payment *payment, struct wallet *wallet,
                        int64_t amount);
void block_book_fill(struct desk *desk, const struct payment *payment, struct wallet *wallet,
                     const struct leg *leg);
void block_book_outflow(struct desk *desk, const struct payment *payment, const struct leg *leg);

/* A return that a block pays for has settled, or is about to be voided. Both ignore other payments.
 */
void block_note_refunded(struct desk *desk, const struct payment *payment);
void block_note_rejected(struct desk *desk, const struct payment *payment);

/* The ledger has refused for good the opening chain that the payment still has. */
void block_note_refused(struct desk *desk, const struct payment *payment);
