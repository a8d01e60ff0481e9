#include "money/order.h"

#include "base/json.h"
#include "base/memory.h"
#include "money/ids.h"
#include "money/posting.h"
#include "money/resolution.h"
#include "money/rules/overdraft.h"
#include "money/schedule.h"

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

static bool goes_by_key(const struct order *order)
{
    return order->lookup_id != 0 || initiation_has_key(&order->initiation);
}

static bool forbid(const struct fields *fields, const char *name, const char *complaint)
{
    return fields_get(fields, name) == NULL || fields_refuse(fields, name, complaint);
}

static bool read_initiation(struct order *order, const struct fields *fields)
{
    static const char *const names[] = {"pix_key", "brcode", "lookup_id", "instrument", "txid"};
    if (order->kind != PAYMENT_PIX) {
        size_t count = 0;
        while (count < COUNT_OF(names) && forbid(fields, names[count], "is only for a Pix")) {
            count++;
        }
        return count == COUNT_OF(names);
    }
    if (fields_get(fields, "lookup_id") == NULL) {
        return initiation_read(&order->initiation, fields);
    }
    return fields_id(fields, "lookup_id", REQUIRED, &order->lookup_id) &&
           forbid(fields, "pix_key", "cannot be given with lookup_id") &&
           forbid(fields, "brcode", "cannot be given with lookup_id");
}

static bool read_amount(struct order *order, const struct fields *fields)
{
    bool may_be_fixed = order->lookup_id != 0 || fields_get(fields, "brcode") != NULL;
    bool is_fixed_later = order->lookup_id != 0 || order->initiation.url[0] != '\0';
    return fields_amount(fields, "amount", may_be_fixed ? OPTIONAL : REQUIRED, &order->amount) &&
           (is_fixed_later ||
            initiation_fix_amount(&order->initiation, &order->amount, fields->denial));
}

static bool read_creditor(struct order *order, const struct fields *fields)
{
    struct fields creditor = {.prefix = "creditor."};
    bool is_internal = order->kind == PAYMENT_INTERNAL;
    if (goes_by_key(order) && fields_get(fields, "creditor") == NULL) {
        return true;
    }
    if (!fields_object(fields, "creditor", &creditor)) {
        return false;
    }
    if (is_internal && fields_get(&creditor, "wallet_id") != NULL) {
        return fields_allow(&creditor, "wallet_id") &&
               fields_id(&creditor, "wallet_id", REQUIRED, &order->creditor_wallet_id);
    }
    return fields_allow(&creditor, "ispb branch number account_type tax_id name") &&
           (goes_by_key(order)
                ? party_read_claims(&order->creditor, &creditor)
                : party_read(&order->creditor, &creditor, is_internal ? OPTIONAL : REQUIRED)) &&
           (order->kind != PAYMENT_TED ||
            fields_text(&creditor, "name", REQUIRED, NAME_CHARACTERS_MAX, &order->creditor.name));
}

bool order_read(struct order *order, const json_t *body, const char *principal,
                const char *idempotency_key)
{
    struct fields fields = {body, "", &order->errand.denial};
    order->body = body;
    order->digest = json_digest(body);
    return fields_idempotency_key(principal, idempotency_key, &order->key, fields.denial) &&
           fields_allow(&fields, "kind wallet_id amount amount_centavos creditor description "
                                 "pix_key brcode lookup_id instrument txid scheduled_for") &&
           read_kind(order, &fields) &&
           fields_id(&fields, "wallet_id", REQUIRED, &order->wallet_id) &&
           read_initiation(order, &fields) && read_amount(order, &fields) &&
           read_creditor(order, &fields) && schedule_date_read(&order->date, &fields) &&
           fields_text(&fields, "description", OPTIONAL, DESCRIPTION_CHARACTERS_MAX,
                       &order->description);
}

/* A look-up that has resolved never changes, so it needs no lock. */
static void survey(struct desk *desk, struct errand **errands, uint32_t count)
{
    struct db_array ids = {0};
    struct map lookups = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (order_of(errands[i])->lookup_id != 0) {
            db_array_add_id(&ids, order_of(errands[i])->lookup_id);
        }
    }
    lookup_load(desk, &ids, false, &lookups);
    for (uint32_t i = 0; i < count; i++) {
        order_of(errands[i])->lookup = map_find(&lookups, order_of(errands[i])->lookup_id);
    }
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct order *order = order_of(errand);
    desk_want(desk, DESK_PAYMENT_KEY, order->key);
    desk_want(desk, DESK_WALLET_ID, order->wallet_id);
    desk_want(desk, DESK_WALLET_ID, order->creditor_wallet_id);
    desk_want(desk, DESK_WALLET_ACCOUNT,
              party_account(order->lookup != NULL ? &order->lookup->creditor : &order->creditor));
}

static void study(struct desk *desk, struct errand **errands, uint32_t count)
{
    struct db_array end_to_end_ids = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct lookup *lookup = order_of(errands[i])->lookup;
        if (lookup != NULL && lookup->end_to_end_id != NULL) {
            db_array_add_text(&end_to_end_ids, lookup->end_to_end_id);
        }
    }
    struct map *used = resolution_find_used(desk, &end_to_end_ids);
    for (uint32_t i = 0; i < count; i++) {
        order_of(errands[i])->used = used;
    }
}

/* Checks the order against its look-up, which may give the payment its amount. */
static bool take_lookup(struct desk *desk, const struct order *order, struct payment *payment,
                        struct denial *denial)
{
    const struct lookup *lookup = order->lookup;
    return lookup_check_usable(lookup, order->wallet_id, desk->now_ns, denial) &&
           initiation_check_claims(&lookup->initiation,
                                   &(struct fields){order->body, "", denial}) &&
           party_check_claims(&order->creditor, &lookup->creditor, denial) &&
           initiation_fix_amount(&lookup->initiation, &payment->amount, denial);
}

static json_t *describe(const struct order *order)
{
    const struct lookup *lookup = order->lookup;
    json_t *details = json_pack("{s:s*}", "description", order->description);
    if (lookup != NULL) {
        char id[UUID_TEXT_BYTES];
        id_to_text(lookup->id, id);
        json_object_set_new(details, "lookup_id", json_string(id));
        resolution_describe(details, &lookup->initiation, &lookup->creditor, lookup->resolved_ns);
    } else if (order->kind == PAYMENT_PIX) {
        initiation_describe(&order->initiation, details);
        if (goes_by_key(order) && json_is_object(json_object_get(order->body, "creditor"))) {
            json_object_set_new(details, "creditor", party_describe(&order->creditor));
        }
    }
    return details;
}

/* Sends it, or first asks whose its key is. Takes the reference. */
static bool launch(struct desk *desk, const struct order *order, struct payment *payment,
                   json_t *details, struct denial *denial)
{
    if (order->lookup != NULL) {
        return resolution_send(desk, payment, &order->lookup->creditor,
                               order->lookup->end_to_end_id, order->used, details, denial);
    }
    if (!goes_by_key(order)) {
        return schedule_or_send(desk, payment,
                                order->creditor_wallet_id == 0 ? &order->creditor : NULL, details,
                                denial);
    }
    /* These are checked again with the answer. Now, they spare the caller a wait for a failure. */
    desk_set_details(desk, payment, details);
    if (!lookup_check_payer(desk, payment->wallet, denial) ||
        (!schedule_date_was_later(&order->date, payment) &&
         !overdraft_check_debit(desk, payment->wallet, payment->amount, denial))) {
        return false;
    }
    resolution_start(desk, payment);
    return true;
}

static void decide(struct desk *desk, struct errand *errand)
{
    const struct order *order = order_of(errand);
    if (flow_find_repeat(desk, errand, order->key, order->digest)) {
        const struct payment *found = errand->payment;
        if (found != NULL && found->digest == 0 &&
            (found->wallet == NULL || found->wallet->id != order->wallet_id ||
             (order->amount != 0 && found->amount != order->amount))) {
            deny_for_conflict(&errand->denial); /* All that an adopted payment can be held to. */
        }
        return;
    }
    struct payment *payment = desk_draft(desk, id_make(desk->now_ns), order->kind, order->amount);
    payment->key = order->key;
    payment->digest = order->digest;
    payment->wallet = desk_wallet(desk, DESK_WALLET_ID, order->wallet_id);
    payment->other_wallet = desk_wallet(desk, DESK_WALLET_ID, order->creditor_wallet_id);
    if (order->lookup_id != 0 && !take_lookup(desk, order, payment, &errand->denial)) {
        return;
    }
    json_t *details = describe(order);
    if (!schedule_date_note(desk, &order->date, order->kind, details, &errand->denial)) {
        json_decref(details);
    } else if (launch(desk, order, payment, details, &errand->denial)) {
        errand->payment = payment;
    }
}

void order_review(struct errand *errand)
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

/* A schedule was accepted, whatever became of it on its day. */
static void review(struct errand *errand)
{
    if (!schedule_date_was_later(&order_of(errand)->date, errand->payment)) {
        order_review(errand);
    }
}

const struct flow order_flow = {.survey = survey,
                                .ask = ask,
                                .study = study,
                                .decide = decide,
                                .review = review,
                                .names_wallets = true,
                                .is_unordered = true};
