/* The static BR Codes that lastro makes for its wallets, and the Pix key that goes in them.
 *
 * lastro does not register keys. Whoever gives it one vouches that the key directory leads from it
 * to that wallet's account. */
#pragma once

#include "money/action.h"
#include "money/flow.h"

/* Makes a code for the request's wallet_id or, with an Idempotency-Key, which may be NULL, finds
 * the one made before. A new object, as the API shows it, or NULL if it is denied. */
json_t *charge_create(struct workplace *workplace, const json_t *body, const char *principal,
                      const char *idempotency_key, struct denial *denial);

/* The same object, for a stored code. */
json_t *charge_find(struct db *db, u128 id, struct denial *denial);

/* Sets the key of the wallet's codes from the request's pix_key, or removes it if that is null. */
bool charge_set_key(struct workplace *workplace, u128 wallet_id, const json_t *body,
                    const char *principal, struct denial *denial);

/* A new object with the wallet's pix_key, which may be null. NULL if it is denied. */
json_t *charge_find_key(struct db *db, u128 wallet_id, struct denial *denial);

/* Which of our codes some credits pay. A zeroed search is empty and ready. */
struct charge_search {
    struct db_array wallets, txids;
    struct buffer results;
};

/* `*code_id` is zero unless the search finds one. The wallet and the txid may be NULL. */
void charge_search_add(struct charge_search *search, const struct wallet *wallet, const char *txid,
                       u128 *code_id);

/* One statement, or none if no credit has a txid. Releases the search. */
void charge_search_run(struct charge_search *search, struct desk *desk);

/* Names the code in a payment's details, unless the id is zero. */
void charge_name(json_t *details, u128 code_id);
