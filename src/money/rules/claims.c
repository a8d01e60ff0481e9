#include "money/rules/claims.h"

#include "money/returns.h"
#include "money/rules/block.h"

static void take(struct posting *posting, enum chart_code code, int64_t wanted, int64_t *gain)
{
    int64_t amount = wanted < *gain ? wanted : *gain;
    if (amount > 0) {
        posting_add(posting, code, amount, LEG_SINGLE);
        *gain -= amount;
    }
}

void claims_add_legs(const struct desk *desk, struct posting *posting, const struct wallet *wallet,
                     int64_t gain)
{
    const struct payment *payment = posting->payment;
    const struct wallet_standing *standing = &wallet->standing;
    bool is_own = wallet == payment->wallet;
    if ((posting->is_cautious || standing->is_cautious != 0) && payment->kind == PAYMENT_PIX &&
        payment->origin == 0 && wallet == return_receiver(payment)) {
        take(posting, is_own ? CODE_MED_CAUTION : CODE_MED_CAUTION_OTHER, gain, &gain);
    }
    if (desk->halted != NULL) {
        return; /* A chain that the records have lost may have paid these two already. */
    }
    take(posting, is_own ? CODE_MED_FILL : CODE_MED_FILL_OTHER, standing->owed - standing->filling,
         &gain);
    take(posting, is_own ? CODE_OVERDRAFT_REPAY : CODE_OVERDRAFT_REPAY_OTHER,
         standing->overdraft_used - standing->repaying, &gain);
}

static bool is_caution(const struct leg *leg)
{
    return leg->code == CODE_MED_CAUTION || leg->code == CODE_MED_CAUTION_OTHER;
}

void claims_reserve(struct wallet *wallet, const struct leg *leg, int sign)
{
    struct wallet_standing *standing = &wallet->standing;
    if (leg->credit == CHART_BLOCKED && !is_caution(leg)) {
        standing->filling += sign * leg->amount;
    } else if (leg->credit == CHART_CREDIT_LINE) {
        standing->repaying += sign * leg->amount;
    } else if (leg->debit == CHART_CREDIT_LINE) {
        standing->drawing += sign * leg->amount;
    }
}

void claims_book(struct desk *desk, const struct payment *payment, struct wallet *wallet,
                 const struct leg *leg)
{
    if (is_caution(leg)) {
        block_book_caution(desk, payment, wallet, leg->amount);
    } else if (leg->credit == CHART_BLOCKED) {
        block_book_fill(desk, payment, wallet, leg);
    } else if (leg->debit == CHART_BLOCKED) {
        block_book_outflow(desk, payment, leg);
    } else if (leg->credit == CHART_CREDIT_LINE) {
        wallet->standing.overdraft_used -= leg->amount;
    } else if (leg->debit == CHART_CREDIT_LINE) {
        wallet->standing.overdraft_used += leg->amount;
    }
}
