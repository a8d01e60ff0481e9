/* A wallet as the records have it. */
#pragma once

#include <jansson.h>

#include "db/values.h"
#include "money/standing.h"

enum wallet_state { WALLET_ACTIVE, WALLET_BLOCKED, WALLET_CLOSED, WALLET_STATE_COUNT };

/* The ledger's code for a wallet's account, and for one of the chart's. */
enum { WALLET_ACCOUNT_CODE = 1, CHART_ACCOUNT_CODE = 2 };

/* See lastro.wallets. The text belongs to the rows that it was read from. */
struct wallet {
    u128 id, ledger_account, account, digest;
    int64_t serial;
    int64_t settled, reserved, withheld, in_flight;
    int64_t version;
    uint64_t booked_ns, created_ns;
    uint64_t cut_over;
    struct wallet_standing standing;
    bool verified; /* The operator vouches for its holder, so it may pay other institutions. */
    enum wallet_state state;
    const char *ispb, *branch, *number, *name, *tax_id;

    bool is_changed; /* Set it after any change, for the desk to save it. */
    bool is_busy;    /* The desk could not lock it: see desk_is_put_off(). */
};

/* From a whole row of lastro.wallets. */
void wallet_read(struct wallet *wallet, const struct db_rows *rows, uint32_t row);

const char *wallet_state_name(enum wallet_state state);

/* What the records allow it to spend. It may be negative. */
static inline int64_t wallet_spendable(const struct wallet *wallet)
{
    return wallet->settled - wallet->reserved - wallet->withheld;
}

/* It takes no more money. That leaves room for 80,000 of the largest credits already in flight. */
static inline bool wallet_is_full(const struct wallet *wallet)
{
    return wallet->settled >= INT64_MAX / 8;
}

static inline bool wallet_can_receive(const struct wallet *wallet)
{
    return wallet->state == WALLET_ACTIVE && !wallet_is_full(wallet);
}

/* A new object, as the API and events show it, without the balance. */
json_t *wallet_describe(const struct wallet *wallet, uint32_t ledger);

/* A new object that names it as a payment's debtor or creditor. */
json_t *wallet_as_party(const struct wallet *wallet);
