/* Moving existing wallets in, a batch at a time: each with its own number, and either an opening
 * balance or a ledger account that it has already. A wallet and the intent of its opening balance
 * commit together, under ids that derive from its number, so a batch can always be sent again. */
#pragma once

#include "money/action.h"
#include "money/flow.h"

enum { IMPORT_ROWS_MAX = 8000 };

enum import_standing {
    IMPORT_NEW,
    IMPORT_PRESENT,
    IMPORT_NAMELESS, /* A restored database knows the wallet only from the ledger. */
};

struct import_row {
    struct errand errand;
    struct wallet wallet; /* As it is to be. */
    char branch[BRANCH_BYTES], number[ACCOUNT_NUMBER_BYTES];
    char tax_id[TAX_ID_BYTES], ispb[ISPB_BYTES];
    bool adopts, has_balance;
    int64_t balance;
    enum import_standing standing;
};

struct import {
    struct import_row *rows;
    uint32_t count;
    uint64_t cut_over_ns; /* Or 0. */
    struct action action;
};

/* Random ids are slow to index, in both stores. A wallet's ids all start with this hash of its
 * id_of_account(), so whoever sends a large file sorts it by that. */
uint16_t import_order(u128 account);

/* Fills a zeroed row, or denies its errand. The JSON must outlive it. */
void import_read_row(struct import_row *row, const struct money *money, const json_t *object);

/* Changes nothing. Denies each row that the batch, the records or the ledger rule out, and finds
 * the balances of adopted accounts. False if a store did not answer. */
bool import_check(struct workplace *workplace, struct import *import, struct denial *denial);

/* After a check that denied no row. */
bool import_write(struct workplace *workplace, struct import *import, struct denial *denial);
