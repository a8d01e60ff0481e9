#include "money/wallets/escrow.h"

#include "base/json.h"
#include "base/memory.h"
#include "money/ids.h"
#include "money/listing.h"
#include "money/order.h"
#include "money/posting.h"
#include "money/rules/limits.h"

static struct escrow *escrow_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct escrow, errand);
}

bool escrow_read_placing(struct escrow *escrow, const json_t *body, const char *principal,
                         const char *idempotency_key)
{
    struct fields fields = {body, "", &escrow->errand.denial};
    escrow->digest = json_digest(body);
    return fields_idempotency_key(principal, idempotency_key, &escrow->key, fields.denial) &&
           fields_allow(&fields, "wallet_id amount amount_centavos description") &&
           fields_id(&fields, "wallet_id", REQUIRED, &escrow->wallet_id) &&
           fields_amount(&fields, "amount", REQUIRED, &escrow->amount) &&
           fields_text(&fields, "description", OPTIONAL, DESCRIPTION_CHARACTERS_MAX,
                       &escrow->description);
}

bool escrow_read_capture(struct escrow *escrow, u128 id, const json_t *body)
{
    struct fields fields = {body, "", &escrow->errand.denial};
    escrow->id = id;
    return fields_allow(&fields, "creditor_wallet_id amount amount_centavos") &&
           fields_id(&fields, "creditor_wallet_id", REQUIRED, &escrow->wallet_id) &&
           fields_amount(&fields, "amount", OPTIONAL, &escrow->amount);
}

bool escrow_read_release(struct escrow *escrow, u128 id, const json_t *body)
{
    escrow->id = id;
    return json_object_size(body) == 0 ||
           deny(&escrow->errand.denial, 422, "invalid_field",
                "a release takes no fields: it frees all that is held");
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct escrow *escrow = escrow_of(errand);
    desk_want(desk, DESK_PAYMENT_KEY, escrow->key);
    desk_want(desk, DESK_PAYMENT_ID, escrow->id);
    desk_want(desk, DESK_WALLET_ID, escrow->wallet_id);
}

static void place(struct desk *desk, struct errand *errand)
{
    const struct escrow *escrow = escrow_of(errand);
    struct wallet *wallet = desk_wallet(desk, DESK_WALLET_ID, escrow->wallet_id);
    if (flow_find_repeat(desk, errand, escrow->key, escrow->digest) ||
        !outbound_check_wallet(wallet, &errand->denial)) {
        return;
    }
    struct payment *payment =
        desk_draft(desk, id_make(desk->now_ns), PAYMENT_ESCROW, escrow->amount);
    payment->key = escrow->key;
    payment->digest = escrow->digest;
    payment->wallet = wallet;
    desk_set_details(desk, payment,
                     json_pack("{s:s*, s:o}", "description", escrow->description, "debtor",
                               wallet_as_party(wallet)));
    struct posting posting = {.payment = payment};
    posting_add(&posting, CODE_ESCROW_HOLD, payment->amount, LEG_HOLD);
    if (posting_open(desk, &posting, PAYMENT_HELD, &errand->denial)) {
        errand->payment = payment;
    }
}

/* The chain frees more than it takes, so the guard would let it by whatever has happened since the
 * hold: a halt, or the finding that the money held was never really there. */
static bool check_capture(const struct desk *desk, const struct payment *payment, int64_t amount,
                          struct denial *denial)
{
    if (amount > payment->amount) {
        return deny(denial, 422, "capture_exceeds_hold", "the amount is more than is held");
    }
    struct wallet freed = *payment->wallet;
    freed.reserved -= payment->amount;
    return outbound_check_wallet(&freed, denial) &&
           outbound_check_own_creditor(payment, NULL, denial) &&
           posting_check_debit(desk, &freed, amount, denial);
}

/* A capture pays another wallet, so it counts as a payment made now. Its chain cannot fail, so
 * nothing need be kept to free its part again. */
static bool spend_limits(const struct desk *desk, const struct payment *payment, int64_t amount,
                         struct denial *denial)
{
    const struct payment paid = {.wallet = payment->wallet, .amount = amount};
    const char *tax_id = payment->other_wallet->tax_id;
    json_t *unkept = json_object();
    bool is_allowed = limits_check(desk, &paid, unkept, tax_id, denial);
    json_decref(unkept);
    if (is_allowed) {
        limits_count(desk, &paid, tax_id);
    }
    return is_allowed;
}

/* Voids the hold and pays in one chain, so that statements show only what was captured. */
static bool end_hold(struct desk *desk, const struct escrow *escrow, struct payment *payment,
                     int64_t amount, struct denial *denial)
{
    struct posting posting = {.payment = payment};
    posting_end_holds(&posting, LEG_VOID);
    if (amount == 0) {
        return posting_resolve(desk, &posting, PAYMENT_RELEASED, NULL);
    }
    payment->other_wallet = desk_wallet(desk, DESK_WALLET_ID, escrow->wallet_id);
    if (!check_capture(desk, payment, amount, denial) ||
        !spend_limits(desk, payment, amount, denial)) {
        payment->other_wallet = NULL;
        return false;
    }
    desk_add_details(desk, payment,
                     json_pack("{s:o, s:o}", "captured_amount", listing_json_amount(amount),
                               "creditor", wallet_as_party(payment->other_wallet)));
    posting_add(&posting, CODE_ESCROW_CAPTURE, amount, LEG_SINGLE);
    return posting_resolve(desk, &posting, PAYMENT_CAPTURED, NULL);
}

static bool has_ended_so(const struct payment *payment, const struct escrow *escrow, int64_t amount)
{
    if (payment_fate(payment) != PAYMENT_CAPTURED) {
        return amount == 0 && payment_fate(payment) == PAYMENT_RELEASED;
    }
    json_t *details = json_loads(payment->details, 0, NULL);
    json_t *asked = listing_json_amount(amount);
    bool is_same = payment->other_wallet->id == escrow->wallet_id &&
                   json_equal(asked, json_object_get(details, "captured_amount"));
    json_decref(asked);
    json_decref(details);
    return is_same;
}

static void end(struct desk *desk, struct errand *errand)
{
    const struct escrow *escrow = escrow_of(errand);
    struct payment *payment = desk_payment(desk, DESK_PAYMENT_ID, escrow->id);
    if (payment == NULL || payment->kind != PAYMENT_ESCROW) {
        deny(&errand->denial, 404, "escrow_not_found", "there is no such escrow");
        return;
    }
    int64_t amount = escrow->wallet_id == 0 ? 0
                     : escrow->amount != 0  ? escrow->amount
                                            : payment->amount;
    if (payment->state == PAYMENT_PENDING) {
        deny(&errand->denial, 503, "not_finished", "the escrow's hold is not recorded yet");
    } else if (payment_fate(payment) == PAYMENT_HELD) {
        errand->payment = end_hold(desk, escrow, payment, amount, &errand->denial) ? payment : NULL;
    } else if (has_ended_so(payment, escrow, amount)) {
        errand->payment = payment;
        errand->is_repeat = true;
    } else {
        deny(&errand->denial, 409, "escrow_ended", "the escrow has ended otherwise: it is %s",
             payment_state_name(payment_fate(payment)));
    }
}

const struct flow escrow_placing_flow = {.ask = ask, .decide = place, .review = order_review};
const struct flow escrow_ending_flow = {.ask = ask, .decide = end};
