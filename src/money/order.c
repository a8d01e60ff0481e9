#include "money/order.h"

#include "base/json.h"
#include "base/memory.h"
#include "money/ids.h"

static struct order *order_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct order, errand);
}

static bool read_kind(struct order *order, const struct fields *fields)
{
    const char *text = NULL;
    if (!fields_text(fields, "kind", REQUIRED, NAME_CHARACTERS_MAX, &text)) {
        return false;
    }
    order->kind = payment_find_kind(text);
    return order->kind <= PAYMENT_INTERNAL ||
           fields_refuse(fields, "kind", "must be pix, ted or internal");
}

static bool read_creditor(struct order *order, const struct fields *fields)
{
    struct fields creditor = {.prefix = "creditor."};
    bool is_internal = order->kind == PAYMENT_INTERNAL;
    if (!fields_object(fields, "creditor", &creditor)) {
        return false;
    }
    if (is_internal && fields_get(&creditor, "wallet_id") != NULL) {
        return fields_allow(&creditor, "wallet_id") &&
               fields_id(&creditor, "wallet_id", REQUIRED, &order->creditor_wallet_id);
    }
    return fields_allow(&creditor, "ispb branch number account_type tax_id name") &&
           party_read(&order->creditor, &creditor, is_internal ? OPTIONAL : REQUIRED) &&
           (order->kind != PAYMENT_TED ||
            fields_text(&creditor, "name", REQUIRED, NAME_CHARACTERS_MAX, &order->creditor.name));
}

bool order_read(struct order *order, const json_t *body, const char *principal,
                const char *idempotency_key)
{
    struct fields fields = {body, "", &order->errand.denial};
    order->digest = json_digest(body);
    return fields_idempotency_key(principal, idempotency_key, &order->key, fields.denial) &&
           fields_allow(&fields, "kind wallet_id amount amount_centavos creditor description") &&
           read_kind(order, &fields) &&
           fields_id(&fields, "wallet_id", REQUIRED, &order->wallet_id) &&
           fields_amount(&fields, "amount", REQUIRED, &order->amount) &&
           read_creditor(order, &fields) &&
           fields_text(&fields, "description", OPTIONAL, DESCRIPTION_CHARACTERS_MAX,
                       &order->description);
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct order *order = order_of(errand);
    desk_want(desk, DESK_PAYMENT_KEY, order->key);
    desk_want(desk, DESK_WALLET_ID, order->wallet_id);
    desk_want(desk, DESK_WALLET_ID, order->creditor_wallet_id);
    desk_want(desk, DESK_WALLET_ACCOUNT, party_account(&order->creditor));
}

static void decide(struct desk *desk, struct errand *errand)
{
    const struct order *order = order_of(errand);
    if (flow_find_repeat(desk, errand, order->key, order->digest)) {
        return;
    }
    struct payment *payment = desk_draft(desk, id_make(desk->now_ns), order->kind, order->amount);
    payment->key = order->key;
    payment->digest = order->digest;
    payment->wallet = desk_wallet(desk, DESK_WALLET_ID, order->wallet_id);
    payment->other_wallet = desk_wallet(desk, DESK_WALLET_ID, order->creditor_wallet_id);
    json_t *details = json_pack("{s:s*, s:s*}", "description", order->description, "instrument",
                                order->kind == PAYMENT_PIX ? "MANU" : NULL);
    if (outbound_send(desk, payment, order->creditor_wallet_id == 0 ? &order->creditor : NULL,
                      details, &errand->denial)) {
        errand->payment = payment;
    }
}

static void review(struct errand *errand)
{
    const struct payment *payment = errand->payment;
    if (payment->state != PAYMENT_FAILED) {
        return;
    }
    if (strcmp(payment->reason, "insufficient_balance") == 0) {
        deny(&errand->denial, 422, "insufficient_balance", "the wallet has too little available");
    } else if (strcmp(payment->reason, "ledger_refused") == 0) {
        deny(&errand->denial, 422, "ledger_refused", "the ledger refused the payment, for good");
    } else {
        return;
    }
    errand->denial.fact_name = "payment_id";
    id_to_text(payment->id, errand->denial.fact);
}

const struct flow order_flow = {.ask = ask, .decide = decide, .review = review};
