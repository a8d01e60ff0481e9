/* A file of wallets to import, read whole and checked as far as it can be without a server. */
#pragma once

#include "base/arena.h"
#include "base/u128.h"
#include "brazil/sheet.h"

struct wallet_line {
    u128 account;        /* See id_of_account(). */
    u128 ledger_account; /* Or 0. */
    int64_t balance;     /* Or -1 if it is not given. */
    const char *name;
    uint32_t line;
    uint16_t order; /* See import_order(). */
    bool verified, blocked;
    char branch[BRANCH_BYTES], number[ACCOUNT_NUMBER_BYTES];
    char tax_id[TAX_ID_BYTES], ispb[ISPB_BYTES];
};

struct line_refusal {
    uint32_t line;
    const char *cause;
};

/* Zero it first. */
struct wallet_file {
    struct buffer lines; /* Of struct wallet_line: those not refused, in the order to send them. */
    struct buffer refusals; /* Of struct line_refusal. */
    struct arena arena;
};

/* False if it cannot be read as a table of wallets at all. Release it either way. */
bool wallet_file_read(struct wallet_file *file, const char *path, struct error *error);
void wallet_file_release(struct wallet_file *file);

__attribute__((format(printf, 3, 4))) void wallet_file_refuse(struct wallet_file *file, size_t line,
                                                              const char *format, ...);

/* Puts them in the order of their lines, and counts them. */
size_t wallet_file_sort_refusals(struct wallet_file *file);
