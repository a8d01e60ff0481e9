/* Opening wallets, a batch at a time: the ledger's account first, then the record and its event.
 * A wallet's id, number and ledger account all derive from its request's key, so a repeat finds the
 * same ones, even in a restored database. An account left without a record is empty and harmless.
 */
#pragma once

#include "money/fields.h"
#include "money/flow.h"

struct opening {
    struct errand errand;
    u128 id, digest;
    const char *name;
    char tax_id[TAX_ID_BYTES];
    char ispb[ISPB_BYTES];
    bool verified;

    struct wallet *wallet; /* Unless it is denied. */
};

/* The id of the wallet that this key, which is a hash, opens. */
u128 opening_id(const struct money *money, u128 key);

/* Fills a zeroed opening from a request, or denies its errand. The body must outlive it. Without an
 * Idempotency-Key, each call opens another wallet. */
bool opening_read(struct opening *opening, const struct money *money, const json_t *body,
                  const char *principal, const char *idempotency_key);

/* Takes the errands of openings. */
void opening_run(struct workplace *workplace, struct errand **errands, uint32_t count);

/* A restored database may know a wallet only from its ledger account. An opening with that id, an
 * empty name and nothing else records it, blocked, until its request or its import comes again. */
static inline bool opening_is_nameless(const struct wallet *wallet)
{
    return wallet->tax_id[0] == '\0';
}

/* Gives a nameless wallet the holder, number and state of `named`. */
void opening_name(struct desk *desk, struct wallet *wallet, const struct wallet *named);

/* The steps that an import and a rebuild share. */

struct ledger_account opening_account(uint32_t ledger, const struct wallet *wallet);

/* Denies the errand of each wallet whose account may not exist. */
void opening_create_accounts(struct workplace *workplace, const struct wallet *const *wallets,
                             struct errand **errands, uint32_t count);

/* Gives the id and the serial of each that it stored. A desk's first try bets that no id, number or
 * ledger account is taken, and fails if one is. A later try leaves those wallets out. */
void opening_insert_many(struct desk *desk, const struct wallet *const *wallets, uint32_t count,
                         struct db_rows *stored);
