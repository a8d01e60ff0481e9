#include "money/returns.h"

#include <sql.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "brazil/amount.h"
#include "brazil/calendar.h"
#include "brazil/end_to_end.h"
#include "money/ids.h"
#include "money/listing.h"
#include "money/order.h"
#include "money/posting.h"
#include "money/routing.h"
#include "money/rules/block.h"

enum { REASON_CHARACTERS_MAX = 4 };

bool return_read_terms(struct return_terms *terms, const struct fields *fields)
{
    return fields_amount(fields, "amount", OPTIONAL, &terms->amount) &&
           fields_text(fields, "return_reason", OPTIONAL, REASON_CHARACTERS_MAX, &terms->reason) &&
           fields_text(fields, "description", OPTIONAL, DESCRIPTION_CHARACTERS_MAX,
                       &terms->description);
}

struct wallet *return_receiver(const struct payment *original)
{
    return original->inbound ? original->wallet : original->other_wallet;
}

int64_t return_left(struct desk *desk, const struct payment *original)
{
    bool counts_all = original->state == PAYMENT_SUSPENDED;
    struct db_rows rows;
    if (!DB_QUERY(desk->transaction, &rows,
                  counts_all ? "SELECT lastro.taken_from_suspense($1)" : sql_money_returned,
                  DB_ID(original->id))) {
        return 0;
    }
    int64_t left = original->amount - db_integer(&rows, 0, 0);
    const struct payment *const *kept = (const void *)desk->kept.data;
    for (size_t i = 0; i < desk->kept.size / sizeof(struct payment *); i++) {
        if (kept[i]->origin == original->id && kept[i]->version == 0 &&
            (counts_all || return_is_one(kept[i]))) {
            left -= kept[i]->amount;
        }
    }
    return left;
}

static bool check_original(const struct desk *desk, const struct payment *original,
                           const json_t *facts, struct denial *denial)
{
    bool has_arrived =
        original->inbound
            ? original->state == PAYMENT_RECEIVED || original->state == PAYMENT_SUSPENDED
            : original->state == PAYMENT_SETTLED && original->other_wallet != NULL;
    if (!has_arrived || original->kind > PAYMENT_INTERNAL) {
        return deny(denial, 422, "not_returnable",
                    "only a Pix, a TED or an internal payment that has been received here "
                    "can be returned");
    }
    if (original->origin != 0 || (original->rail_id != NULL && original->kind == PAYMENT_PIX &&
                                  original->rail_id[0] == END_TO_END_RETURN)) {
        return deny(denial, 422, "not_returnable", "a return cannot be returned");
    }
    if (original->inbound && original->rail_id == NULL) {
        return deny(denial, 422, "not_returnable",
                    "it is known only from the ledger: have the connector send its event again");
    }
    uint64_t days = desk->money->settings->return_window_days;
    uint64_t settled_ns = 0;
    const char *settled_at = json_text_of(facts, "settled_at");
    if (settled_at == NULL || !instant_parse(settled_at, &settled_ns) ||
        settled_ns > return_settled_ns(original)) {
        settled_ns = return_settled_ns(original);
    }
    return original->kind != PAYMENT_PIX || desk->now_ns <= settled_ns + days * NS_PER_DAY ||
           deny(denial, 422, "return_too_late", "a Pix can be returned for %u days",
                (unsigned)days);
}

static bool check_reason(enum payment_kind kind, const char *reason, struct denial *denial)
{
    static const char *const for_pix[] = {"MD06", "SL02", "BE08", "FR01"};
    if (kind == PAYMENT_TED) {
        return reason[strspn(reason, "0123456789")] == '\0' ||
               deny(denial, 422, "invalid_field", "return_reason must be STR's number for it");
    }
    for (size_t i = 0; i < COUNT_OF(for_pix); i++) {
        if (strcmp(reason, for_pix[i]) == 0) {
            return true;
        }
    }
    return deny(denial, 422, "invalid_field", "return_reason must be MD06, SL02, BE08 or FR01");
}

static bool settle_amount(struct desk *desk, int64_t *amount, const struct payment *original,
                          struct denial *denial)
{
    int64_t left = return_left(desk, original);
    *amount = *amount != 0 ? *amount : left;
    if (left <= 0 || *amount > left) {
        deny(denial, 422, "return_exceeds_original",
             "with the returns made and in flight, it would pass the original's amount");
        denial->fact_name = "returnable";
        amount_format(left > 0 ? left : 0, denial->fact);
        return false;
    }
    return original->kind != PAYMENT_TED || *amount == original->amount ||
           deny(denial, 422, "partial_return", "a TED can only be returned in full");
}

bool return_check(struct desk *desk, const struct payment *original, int64_t *amount,
                  struct denial *denial)
{
    json_t *facts = json_loads(original->details, 0, NULL);
    bool is_returnable = check_original(desk, original, facts, denial);
    json_decref(facts);
    return is_returnable && settle_amount(desk, amount, original, denial);
}

/* The participant whose money it is. */
static const char *find_holder(struct desk *desk, const struct payment *payment,
                               const json_t *facts)
{
    if (payment->wallet != NULL) {
        return payment->wallet->ispb;
    }
    const char *addressed = json_text_of(json_object_get(facts, "creditor"), "ispb");
    return addressed != NULL && routing_is_ours(desk, addressed) ? addressed
                                                                 : desk->money->settings->ispb;
}

static bool check_way(struct desk *desk, const struct payment *payment, const char *ispb,
                      json_t *details, struct denial *denial)
{
    if (desk->halted != NULL) { /* The guard sees neither suspense nor blocked money. */
        return deny_for_halt(denial, desk->halted);
    }
    if (payment->other_wallet != NULL) {
        return wallet_can_receive(payment->other_wallet) ||
               deny(denial, 422, "creditor_unavailable", "the payer's wallet cannot receive");
    }
    return outbound_check_rail(desk, payment->kind, ispb, details, denial);
}

static json_t *describe(const struct payment *payment, const struct payment *original,
                        const json_t *facts, const char *reason, const char *description)
{
    json_t *debtor = payment->wallet != NULL ? wallet_as_party(payment->wallet)
                                             : json_incref(json_object_get(facts, "creditor"));
    return json_pack("{s:s*, s:s, s:s*, s:o*, s:O*}",
                     payment->kind == PAYMENT_PIX ? "original_end_to_end_id"
                                                  : "original_control_number",
                     original->rail_id, "return_reason", reason, "description", description,
                     "debtor", debtor, "creditor", json_object_get(facts, "debtor"));
}

static enum chart_code choose_code(const struct payment *payment, bool is_refund)
{
    bool is_pix = payment->kind == PAYMENT_PIX;
    if (is_refund) {
        return payment->other_wallet != NULL ? CODE_MED_REFUND_INSIDE : CODE_MED_REFUND;
    }
    if (payment->kind == PAYMENT_INTERNAL) {
        return CODE_INTERNAL_RETURN;
    }
    if (payment->other_wallet != NULL) {
        return is_pix ? CODE_PIX_RETURN_INSIDE : CODE_TED_RETURN_INSIDE;
    }
    if (payment->wallet == NULL) {
        return is_pix ? CODE_PIX_RETURN_SUSPENSE : CODE_TED_RETURN_SUSPENSE;
    }
    return is_pix ? CODE_PIX_RETURN_OUT : CODE_TED_RETURN_OUT;
}

static bool plan(struct desk *desk, struct payment *payment, int64_t unblocked, bool is_refund,
                 struct denial *denial)
{
    bool is_inside = payment->other_wallet != NULL;
    struct posting posting = {.payment = payment};
    posting_add(&posting, CODE_MED_UNBLOCK, unblocked, LEG_SINGLE);
    posting_add(&posting, choose_code(payment, is_refund), payment->amount,
                is_inside ? LEG_SINGLE : LEG_HOLD);
    return posting_open(desk, &posting, is_inside ? PAYMENT_SETTLED : PAYMENT_PROCESSING, denial);
}

/* Whatever goes back to the payer answers the block on its Pix, and comes first from its money. */
static bool plan_from_block(struct desk *desk, struct payment *payment, struct block *block,
                            bool is_refund, struct denial *denial)
{
    const struct wallet before = *payment->wallet;
    int64_t remaining = block_remaining(block);
    int64_t claimed = payment->amount < remaining ? payment->amount : remaining;
    int64_t unblocked = claimed < block->funded ? claimed : block->funded;
    block->refunding += claimed;
    block->funded -= unblocked;
    desk_add_details(desk, payment,
                     json_pack("{s:o, s:o}", "block_id", listing_json_id(block->id), "block_amount",
                               listing_json_amount(claimed)));
    if (!block_count(block, denial) || !plan(desk, payment, unblocked, is_refund, denial)) {
        *payment->wallet = before;
        return false;
    }
    block_save(desk, block, "block.changed");
    return true;
}

static bool send_back(struct desk *desk, struct payment *payment, const struct payment *original,
                      const struct return_terms *terms, const json_t *facts, struct denial *denial)
{
    const char *reason = terms->reason != NULL          ? terms->reason
                         : payment->kind == PAYMENT_TED ? "70"
                                                        : "MD06";
    if (!check_original(desk, original, facts, denial) ||
        !check_reason(payment->kind, reason, denial) ||
        (payment->wallet != NULL && !terms->is_refund &&
         !outbound_check_wallet(payment->wallet, denial)) ||
        !settle_amount(desk, &payment->amount, original, denial)) {
        return false;
    }
    const char *ispb = find_holder(desk, payment, facts);
    json_t *details = describe(payment, original, facts, reason, terms->description);
    bool has_way = check_way(desk, payment, ispb, details, denial);
    desk_set_details(desk, payment, details);
    if (has_way && payment->kind == PAYMENT_PIX) {
        char *text = arena_allocate(desk->arena, END_TO_END_BYTES);
        end_to_end_make(END_TO_END_RETURN, ispb, desk->now_ns, (uint64_t)(payment->id >> 8), text);
        payment->rail_id = text;
    }
    struct block *block = block_find_active(desk, payment->wallet, original->id);
    return has_way &&
           (block != NULL ? plan_from_block(desk, payment, block, terms->is_refund, denial)
                          : plan(desk, payment, 0, false, denial));
}

struct payment *return_send(struct desk *desk, struct payment *original,
                            const struct return_terms *terms, u128 key, struct denial *denial)
{
    struct payment *payment =
        desk_draft(desk, id_make(desk->now_ns), original->kind, terms->amount);
    payment->key = key;
    payment->origin = original->id;
    payment->wallet = return_receiver(original);
    payment->other_wallet = original->inbound ? NULL : original->wallet;
    json_t *facts = json_loads(original->details, 0, NULL);
    bool sent = send_back(desk, payment, original, terms, facts, denial);
    json_decref(facts);
    if (sent && payment->wallet == NULL) {
        /* With no wallet to lock, its version keeps two returns apart. */
        desk_keep(desk, original);
    }
    return sent ? payment : NULL;
}

bool return_order_read(struct return_order *order, u128 original_id, const json_t *body,
                       const char *principal, const char *idempotency_key)
{
    struct fields fields = {body, "", &order->errand.denial};
    order->original_id = original_id;
    order->digest = json_digest(body) ^ original_id;
    return fields_idempotency_key(principal, idempotency_key, &order->key, fields.denial) &&
           fields_allow(&fields, "amount amount_centavos return_reason description") &&
           return_read_terms(&order->terms, &fields);
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct return_order *order = CONTAINER_OF(errand, struct return_order, errand);
    desk_want(desk, DESK_PAYMENT_KEY, order->key);
    desk_want(desk, DESK_PAYMENT_ID, order->original_id);
}

static void decide(struct desk *desk, struct errand *errand)
{
    const struct return_order *order = CONTAINER_OF(errand, struct return_order, errand);
    if (flow_find_repeat(desk, errand, order->key, order->digest)) {
        return;
    }
    struct payment *original = desk_payment(desk, DESK_PAYMENT_ID, order->original_id);
    const struct wallet *receiver = original != NULL ? return_receiver(original) : NULL;
    if (original == NULL) {
        deny_for_unknown_payment(&errand->denial);
    } else if (receiver == NULL) {
        deny(&errand->denial, 422, "not_returnable", "no wallet here has received this payment");
    } else {
        errand->payment = return_send(desk, original, &order->terms, order->key, &errand->denial);
    }
    if (errand->payment != NULL) {
        errand->payment->digest = order->digest;
    }
}

const struct flow return_flow = {.ask = ask, .decide = decide, .review = order_review};
