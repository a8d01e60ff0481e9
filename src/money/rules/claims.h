/* Who has a claim on money as it reaches a wallet, in order: a cautionary block, the blocks that
 * are still owed, then the overdraft. They take it by legs at the end of the chain that brings it,
 * so it is never free in between. posting.c calls these for every chain. */
#pragma once

#include "money/posting.h"

static inline bool claims_exist(const struct posting *posting, const struct wallet *wallet)
{
    const struct wallet_standing *standing = &wallet->standing;
    return posting->is_cautious || standing->is_cautious != 0 || standing->owed > 0 ||
           standing->overdraft_used > 0;
}

/* Adds legs that take no more than `gain`, by which the chain raises the wallet's free balance. */
void claims_add_legs(const struct desk *desk, struct posting *posting, const struct wallet *wallet,
                     int64_t gain);

/* Whether it moves money between a wallet and its blocks or its overdraft. */
static inline bool claims_cover(const struct leg *leg)
{
    int64_t account = leg->debit < leg->credit ? leg->debit : leg->credit;
    return (account == CHART_BLOCKED || account == CHART_CREDIT_LINE) &&
           (leg->debit > 0 || leg->credit > 0);
}

/* For such a leg: `sign` is 1 as it goes in flight, and -1 afterwards. */
void claims_reserve(struct wallet *wallet, const struct leg *leg, int sign);

/* For such a leg that has applied. It goes by the leg alone, which the records may never have
 * planned. */
void claims_book(struct desk *desk, const struct payment *payment, struct wallet *wallet,
                 const struct leg *leg);
