#include "money/outbound.h"

#include "base/clock.h"
#include "base/json.h"
#include "brazil/calendar.h"
#include "brazil/end_to_end.h"
#include "money/charge.h"
#include "money/hours.h"
#include "money/posting.h"
#include "money/returns.h"
#include "money/routing.h"
#include "money/rules/block.h"
#include "money/rules/limits.h"
#include "money/rules/overdraft.h"

static const struct chart_rail *rail_of(const struct payment *payment)
{
    return payment->kind == PAYMENT_PIX ? &chart_pix : &chart_ted;
}

bool outbound_deny_unverified(struct denial *denial)
{
    return deny(denial, 422, "wallet_not_verified",
                "the wallet cannot pay other institutions until its holder is verified");
}

bool outbound_check_wallet(const struct wallet *wallet, struct denial *denial)
{
    if (wallet == NULL) {
        return deny_for_unknown_wallet(denial);
    }
    return wallet->state == WALLET_ACTIVE ||
           deny(denial, 422, wallet->state == WALLET_BLOCKED ? "wallet_blocked" : "wallet_closed",
                "the wallet is %s", wallet_state_name(wallet->state));
}

const char *outbound_find_sender(struct desk *desk, const char *ispb, struct denial *denial)
{
    const char *sender = routing_find_sender(desk, ispb);
    if (sender == NULL) {
        deny(denial, 422, "sender_ispb_unresolvable",
             "the wallet's participant, %s, is not active or has no settler that is", ispb);
    }
    return sender;
}

static bool check_route(struct desk *desk, enum payment_kind kind, const struct party *creditor,
                        struct denial *denial)
{
    return routing_reaches(desk, kind, creditor->ispb) ||
           deny(denial, 422, "creditor_ispb_unknown", "%s is not on the list of %s participants",
                creditor->ispb, kind == PAYMENT_PIX ? "Pix" : "STR");
}

static bool differs(const char *given, const char *known)
{
    return given[0] != '\0' && strcmp(given, known) != 0;
}

bool outbound_check_own_creditor(const struct payment *payment, const struct party *creditor,
                                 struct denial *denial)
{
    const struct wallet *other = payment->other_wallet;
    if (other == NULL || (creditor != NULL && differs(creditor->ispb, other->ispb))) {
        return deny(denial, 422, "creditor_not_found", "the creditor is not one of our wallets");
    }
    if (creditor != NULL && differs(creditor->tax_id, other->tax_id)) {
        return deny(denial, 422, "creditor_mismatch", "creditor.tax_id is not that of the holder");
    }
    if (other == payment->wallet) {
        return deny(denial, 422, "same_wallet", "a wallet cannot pay itself");
    }
    if (!payment->wallet->verified && strcmp(payment->wallet->ispb, other->ispb) != 0) {
        return outbound_deny_unverified(denial);
    }
    return wallet_can_receive(other) ||
           deny(denial, 422, "creditor_unavailable", "the creditor's wallet cannot receive");
}

static void name_own_code(struct desk *desk, const struct wallet *creditor, json_t *details)
{
    struct charge_search search = {0};
    u128 code_id = 0;
    charge_search_add(&search, creditor, json_text_of(details, "txid"), &code_id);
    charge_search_run(&search, desk);
    charge_name(details, code_id);
}

/* The rail refuses a payment between two accounts of one institution or settler. */
static bool plan_inside(struct desk *desk, struct posting *posting, const struct party *creditor,
                        json_t *details, struct denial *denial)
{
    struct payment *payment = posting->payment;
    if (creditor != NULL && payment->other_wallet == NULL) {
        payment->other_wallet = desk_wallet(desk, DESK_WALLET_ACCOUNT, party_account(creditor));
    }
    if (!outbound_check_own_creditor(payment, creditor, denial)) {
        return false;
    }
    json_object_set_new(details, "creditor", wallet_as_party(payment->other_wallet));
    payment->fee = 0;
    name_own_code(desk, payment->other_wallet, details);
    posting_add(posting, CODE_INTERNAL, payment->amount, LEG_SINGLE);
    return true;
}

static bool check_hours(struct desk *desk, struct denial *denial)
{
    uint64_t next_ns = hours_next(hours_of_desk(desk), desk->now_ns, 0);
    if (next_ns == desk->now_ns) {
        return true;
    }
    char date[DATE_TEXT_BYTES];
    int32_t minute = sao_paulo_minute(next_ns);
    date_format(sao_paulo_day(next_ns), date);
    deny(denial, 422, "outside_ted_hours", "the next TED can go on %s at %02d:%02d in São Paulo",
         date, minute / 60, minute % 60);
    denial->fact_name = "next_available_at";
    instant_format(next_ns, denial->fact);
    return false;
}

static bool name_sender(struct desk *desk, const char *ispb, json_t *details, struct denial *denial)
{
    const char *sender = outbound_find_sender(desk, ispb, denial);
    if (sender != NULL) {
        json_object_set_new(details, "sender_ispb", json_string(sender));
    }
    return sender != NULL;
}

bool outbound_check_rail(struct desk *desk, enum payment_kind kind, const char *ispb,
                         json_t *details, struct denial *denial)
{
    return name_sender(desk, ispb, details, denial) &&
           (kind != PAYMENT_TED || check_hours(desk, denial));
}

static bool plan_for_rail(struct desk *desk, struct posting *posting, const struct party *creditor,
                          json_t *details, struct denial *denial)
{
    struct payment *payment = posting->payment;
    const struct fees *fees = &desk->money->fees;
    if (!payment->wallet->verified) {
        return outbound_deny_unverified(denial);
    }
    if (!name_sender(desk, payment->wallet->ispb, details, denial) ||
        !check_route(desk, payment->kind, creditor, denial)) {
        return false;
    }
    json_object_set_new(details, "creditor", party_describe(creditor));
    payment->fee =
        fee_of(payment->kind == PAYMENT_PIX ? &fees->pix_out : &fees->ted_out, payment->amount);
    posting_add(posting, rail_of(payment)->out, payment->amount, LEG_HOLD);
    posting_add(posting, rail_of(payment)->out_fee, payment->fee, LEG_HOLD);
    return true;
}

void outbound_name_for_spi(struct desk *desk, struct payment *payment, uint64_t wall_ns)
{
    char *text = arena_allocate(desk->arena, END_TO_END_BYTES);
    end_to_end_make(END_TO_END_PAYMENT, payment->wallet->ispb, wall_ns,
                    (uint64_t)(payment->id >> 8), text);
    payment->rail_id = text;
}

static bool plan(struct desk *desk, struct posting *posting, const struct party *creditor,
                 json_t *details, struct denial *denial)
{
    struct payment *payment = posting->payment;
    bool is_inside = payment->kind == PAYMENT_INTERNAL || payment->other_wallet != NULL ||
                     routing_is_ours(desk, creditor->ispb);
    if (!outbound_check_wallet(payment->wallet, denial) ||
        !(is_inside ? plan_inside : plan_for_rail)(desk, posting, creditor, details, denial)) {
        return false;
    }
    json_object_set_new(details, "debtor", wallet_as_party(payment->wallet));
    return true;
}

bool outbound_rehearse(struct desk *desk, struct payment *payment, const struct party *creditor,
                       json_t *details, struct denial *denial)
{
    const struct payment before = *payment;
    bool is_sound = plan(desk, &(struct posting){.payment = payment}, creditor, details, denial);
    if (is_sound) {
        desk_set_details(desk, payment, json_incref(details));
    } else {
        *payment = before;
    }
    json_decref(details);
    return is_sound;
}

bool outbound_send(struct desk *desk, struct payment *payment, const struct party *creditor,
                   json_t *details, struct denial *denial)
{
    const struct payment before = *payment;
    struct posting posting = {.payment = payment};
    bool sent = plan(desk, &posting, creditor, details, denial);
    bool is_inside = payment->other_wallet != NULL;
    sent = sent && (is_inside || payment->kind != PAYMENT_TED || check_hours(desk, denial));
    const char *tax_id = !sent       ? NULL
                         : is_inside ? payment->other_wallet->tax_id
                                     : creditor->tax_id;
    sent = sent && limits_check(desk, payment, details, tax_id, denial);
    if (sent) {
        desk_set_details(desk, payment, json_incref(details));
        overdraft_cover(desk, &posting);
        if (payment->kind == PAYMENT_PIX && payment->rail_id == NULL) {
            outbound_name_for_spi(desk, payment, desk->now_ns);
        }
        sent =
            posting_open(desk, &posting, is_inside ? PAYMENT_SETTLED : PAYMENT_PROCESSING, denial);
    }
    if (sent) {
        limits_count(desk, payment, tax_id);
    } else {
        *payment = before;
    }
    json_decref(details);
    return sent;
}

void outbound_ask_rail(struct desk *desk, struct payment *payment)
{
    payment->due_ns = desk->now_ns + desk->money->settings->rail_inquiry_ms * NS_PER_MS;
    desk_announce(desk, payment,
                  payment->kind == PAYMENT_PIX ? "payment_request" : "transfer_request");
}

void outbound_settle(struct desk *desk, struct payment *payment)
{
    const struct money *money = desk->money;
    struct posting posting = {.payment = payment};
    posting_end_holds(&posting, LEG_POST);
    posting_add(&posting, rail_of(payment)->to_rail, payment->amount, LEG_SINGLE);
    posting_add(&posting, rail_of(payment)->unbacking, payment->amount, LEG_SINGLE);
    posting_add_splits(&posting, &money->fees, payment->fee);
    posting_add(&posting, CODE_MIRROR_OUT, money->settings->mirror_legs ? payment->amount : 0,
                LEG_SINGLE);
    payment->reason = NULL;
    posting_resolve(desk, &posting, PAYMENT_SETTLED, NULL);
}

void outbound_release(struct desk *desk, struct payment *payment, const char *reason)
{
    struct posting posting = {.payment = payment};
    if (return_is_one(payment)) {
        block_note_rejected(desk, payment); /* First, so that the block takes its money back. */
    }
    posting_end_holds(&posting, LEG_VOID);
    payment->reason = reason;
    posting_resolve(desk, &posting, PAYMENT_FAILED, NULL);
}
