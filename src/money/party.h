/* The account that a payment goes to. */
#pragma once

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

/* A new object. */
json_t *party_describe(const struct party *party);

/* See id_of_account(). Zero if it has no branch. */
u128 party_account(const struct party *party);
