#include "money/rules/overdraft.h"

int64_t overdraft_room(const struct wallet *wallet)
{
    const struct wallet_standing *standing = &wallet->standing;
    int64_t room = standing->overdraft_limit - standing->overdraft_used - standing->drawing;
    bool may_lend = wallet->withheld == 0 && wallet_spendable(wallet) >= 0;
    return may_lend && room > 0 ? room : 0;
}

bool overdraft_check_debit(const struct desk *desk, const struct wallet *wallet, int64_t amount,
                           struct denial *denial)
{
    int64_t need = amount - (desk->halted == NULL ? overdraft_room(wallet) : 0);
    return need <= 0 || posting_check_debit(desk, wallet, need, denial);
}

void overdraft_cover(const struct desk *desk, struct posting *posting)
{
    const struct payment *payment = posting->payment;
    const struct wallet *wallet = payment->wallet;
    int64_t left = wallet_spendable(wallet) - payment->amount - payment->fee;
    int64_t debt = wallet->standing.overdraft_used - wallet->standing.repaying;
    if (left < 0 && -left <= overdraft_room(wallet) && desk->halted == NULL) {
        posting_add(posting, CODE_OVERDRAFT_DRAW, -left, LEG_SINGLE);
        struct leg draw = posting->legs[posting->count - 1];
        memmove(posting->legs + 1, posting->legs, (posting->count - 1) * sizeof draw);
        posting->legs[0] = draw;
    } else if (left > 0 && debt > 0) {
        /* A credit was in flight together with the draw, and so repaid none of it. */
        posting_add(posting, CODE_OVERDRAFT_REPAY, left < debt ? left : debt, LEG_SINGLE);
    }
}
