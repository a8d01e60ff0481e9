#include "money/sequel.h"

#include "base/metrics.h"
#include "money/credit.h"
#include "money/outbound.h"
#include "money/posting.h"
#include "money/returns.h"
#include "money/rules/block.h"
#include "money/rules/limits.h"
#include "money/rules/med.h"
#include "money/schedule.h"

void sequel_follow(struct desk *desk, struct payment *payment)
{
    enum payment_state state = payment->state;
    if (state == PAYMENT_PROCESSING) {
        outbound_ask_rail(desk, payment);
    } else if (state == PAYMENT_SUSPENDED) {
        desk_alert(desk, "suspense", "settled money could not go to a wallet", payment, NULL);
    } else if (state == PAYMENT_FAILED) {
        limits_free(payment);
    } else if (state == PAYMENT_SETTLED && return_is_one(payment)) {
        block_note_refunded(desk, payment);
    }
    med_sweep(desk, payment->wallet);
    med_sweep(desk, payment->other_wallet);
}

static void conclude(struct desk *desk, struct payment *payment, enum payment_state state,
                     uint64_t ledger_timestamp)
{
    posting_book(desk, payment, ledger_timestamp);
    desk_move(desk, payment, state);
    sequel_follow(desk, payment);
}

void sequel_applied(struct desk *desk, struct payment *payment, uint64_t ledger_timestamp)
{
    enum payment_state state = payment->next_state;
    posting_withdraw(payment);
    conclude(desk, payment, state, ledger_timestamp);
}

/* It stays in flight with all that it has reserved, and is tried again ever more slowly. Only the
 * first try raises an alert. Quotes in a value are escaped, so no text can pass for the mark. */
static void leave_to_a_person(struct desk *desk, struct payment *payment, const char *code,
                              const char *detail)
{
    if (strstr(payment->details, "\"ledger_fault\":") != NULL) {
        return;
    }
    desk_add_details(desk, payment, json_pack("{s:s}", "ledger_fault", code));
    desk_keep(desk, payment);
    desk_alert(desk, code, detail, payment, payment->wallet);
    if (payment->state == PAYMENT_PROCESSING) {
        desk_move(desk, payment, PAYMENT_REVIEW);
    }
}

void sequel_refused(struct desk *desk, struct payment *payment, uint32_t status)
{
    /* The records allowed what the ledger does not. */
    metric_add(desk->money->divergences, 1);
    bool opens = payment->legs[0].slot < POSTING_RESOLVING_SLOT;
    if (opens && payment->next_state == PAYMENT_RECEIVED) {
        posting_withdraw(payment);
        credit_divert_to_suspense(desk, payment);
    } else if (opens && !payment->inbound) {
        posting_withdraw(payment);
        limits_free(payment);
        block_note_refused(desk, payment);
        payment->leg_count = 0;
        payment->reason =
            status == TRANSFER_EXCEEDS_CREDITS ? "insufficient_balance" : "ledger_refused";
        if (!schedule_survives_refusal(desk, payment)) {
            desk_move(desk, payment, PAYMENT_FAILED);
        }
        desk_alert(desk, "divergence", "the ledger refused a debit that the records allowed",
                   payment, payment->wallet);
    } else {
        leave_to_a_person(desk, payment, "chain_refused",
                          "the ledger refuses a chain that must apply");
    }
}

/* Whether it does the same to the payment, though its fee or its wallet may differ. */
static bool is_variant(const struct payment *payment, const struct payment *adopted)
{
    const struct leg *planned = &payment->legs[0];
    const struct leg *stored = &adopted->legs[0];
    return stored->code == planned->code && stored->mode == planned->mode &&
           (payment->inbound ||
            (stored->amount == planned->amount && adopted->wallet == payment->wallet &&
             adopted->other_wallet == payment->other_wallet));
}

void sequel_found_another(struct desk *desk, struct payment *payment,
                          const struct stored_chain *stored)
{
    struct payment adopted = *payment;
    if (!stored_chain_adopt(desk, stored, &adopted) || !is_variant(payment, &adopted)) {
        leave_to_a_person(desk, payment, "chain_conflicts",
                          "the ledger has another chain under this payment's id");
        return;
    }
    enum payment_state state = payment->next_state;
    posting_withdraw(payment);
    stored_chain_adopt(desk, stored, payment);
    if (payment->inbound && payment->legs[0].slot == POSTING_OPENING_SLOT) {
        payment->amount = payment->legs[0].amount;
    }
    if (stored_chain_opens(stored) && (state == PAYMENT_RECEIVED || state == PAYMENT_SUSPENDED)) {
        state = payment->wallet != NULL ? PAYMENT_RECEIVED : PAYMENT_SUSPENDED;
        payment->reason = payment->wallet != NULL ? NULL : "found_in_suspense";
    }
    conclude(desk, payment, state, stored->transfers[0].timestamp);
}
