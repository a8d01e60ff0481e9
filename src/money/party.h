/* The account that a payment goes to. */
#pragma once

#include "base/arena.h"
#include "money/fields.h"

/* In wire forms. What was not given is empty or NULL. */
struct party {
    char ispb[ISPB_BYTES];
    char branch[BRANCH_BYTES];
    char number[ACCOUNT_NUMBER_BYTES];
    char tax_id[TAX_ID_BYTES];
    const char *account_type;
    const char *name; /* Belongs to the JSON that it was read from. */
};

/* As a caller types it. With OPTIONAL, only the branch and number are needed, as they are to find
 * one of our own wallets. */
bool party_read(struct party *party, const struct fields *fields, enum presence presence);

/* Complete, as the connector gives it: its tax id need only have the right shape. */
bool party_read_delivered(struct party *party, const struct fields *fields);

/* Whatever a caller states of a creditor that will be looked up. */
bool party_read_claims(struct party *party, const struct fields *fields);

/* That all which is claimed, but for the name, is true of `found`. */
bool party_check_claims(const struct party *claims, const struct party *found,
                        struct denial *denial);

/* From what party_describe() made, or from NULL. The name is copied to the arena. */
void party_recall(struct party *party, const json_t *described, struct arena *arena);

/* A new object. */
json_t *party_describe(const struct party *party);

/* See id_of_account(). Zero if it has no number. */
u128 party_account(const struct party *party);
