/* What a person may do with their own wallet. Each call is handed to the operator's route for the
 * same job, with the wallet filled in from the session and only the listed fields let through. */
#include "api/http/money/routes.h"
#include "api/http/public/session.h"
#include "base/assert.h"
#include "base/json.h"
#include "base/memory.h"
#include "money/initiation.h"
#include "money/outbound.h"
#include "money/reading.h"
#include "money/returns.h"
#include "money/wallets/statement.h"

/* How the operator's route is told whose money it is. */
enum binding { WALLET_IN_PATH, WALLET_IN_BODY, PAYMENT_IN_PATH, CREDIT_IN_PATH, NO_WALLET };

static const struct delegation {
    const char *method, *path, *operator_path;
    enum binding binding;
    const char *fields, *query;
} delegations[] = {
    {"GET", "/v1/public/wallet", "/v1/wallets/{id}", WALLET_IN_PATH, "", NULL},
    {"GET", "/v1/public/wallet/statement", "/v1/wallets/{id}/statement", WALLET_IN_PATH, "",
     STATEMENT_QUERY},
    {"POST", "/v1/public/brcodes", "/v1/brcodes", WALLET_IN_BODY,
     "amount amount_centavos description", NULL},
    {"POST", "/v1/public/brcodes/decode", "/v1/brcodes/decode", NO_WALLET, "payload", NULL},
    {"POST", "/v1/public/payments", "/v1/payments", WALLET_IN_BODY,
     "kind amount amount_centavos creditor description pix_key brcode", NULL},
    {"GET", "/v1/public/payments/{id}", "/v1/payments/{id}", PAYMENT_IN_PATH, "", NULL},
    {"POST", "/v1/public/payments/{id}/returns", "/v1/payments/{id}/returns", CREDIT_IN_PATH,
     "amount amount_centavos description", NULL},
};

static const struct delegation *delegation_of(const struct worker_route *route)
{
    const struct delegation *found = delegations;
    while (strcmp(found->method, route->method) != 0 || strcmp(found->path, route->path) != 0) {
        found++;
        ASSERT(found < delegations + COUNT_OF(delegations));
    }
    return found;
}

static bool is_wallet(const struct wallet *wallet, u128 id)
{
    return wallet != NULL && wallet->id == id;
}

/* What the institution does to a wallet, such as a fraud block, is not its holder's to read. */
static bool is_own(const struct payment *payment, enum binding binding, u128 wallet_id)
{
    if (payment->kind > PAYMENT_INTERNAL) {
        return false;
    }
    bool has_received = is_wallet(return_receiver(payment), wallet_id) &&
                        payment->state == (payment->inbound ? PAYMENT_RECEIVED : PAYMENT_SETTLED);
    return has_received || (binding == PAYMENT_IN_PATH && !payment->inbound &&
                            is_wallet(payment->wallet, wallet_id));
}

/* Another's payment is answered just as one that does not exist. */
static bool check_payment(struct db *db, const struct worker_call *call, enum binding binding,
                          u128 wallet_id, struct denial *denial)
{
    struct arena arena = {0};
    const struct payment *payment = reading_find_payment(db, money_path_id(call), &arena, denial);
    bool passes = payment != NULL &&
                  (is_own(payment, binding, wallet_id) || deny_for_unknown_payment(denial));
    arena_release(&arena);
    return passes;
}

/* A key is looked up before anyone knows whose it is. That spends the institution's allowance at
 * the key directory and names the key's owner, so the unverified may pay only our own wallets'
 * keys. */
static bool check_key(struct db *db, const struct fields *fields, const struct person *person)
{
    if (person->is_verified ||
        (fields_get(fields, "pix_key") == NULL && fields_get(fields, "brcode") == NULL)) {
        return true;
    }
    struct initiation initiation = {0};
    struct db_rows rows;
    if (!initiation_read(&initiation, fields)) {
        return false;
    }
    if (!DB_READ(db, &rows, "SELECT FROM lastro.wallet_keys WHERE pix_key = $1",
                 DB_TEXT(initiation.key))) {
        return deny_for_database(fields->denial, db);
    }
    return rows.count > 0 || outbound_deny_unverified(fields->denial);
}

/* False if the call has been refused. */
static bool bind_call(struct db *db, struct worker_call *call, const struct delegation *delegation,
                      const struct person *person)
{
    struct denial denial = {0};
    const struct fields fields = {call->body, "", &denial};
    enum binding binding = delegation->binding;
    if (!fields_allow(&fields, delegation->fields) || !check_key(db, &fields, person) ||
        ((binding == PAYMENT_IN_PATH || binding == CREDIT_IN_PATH) &&
         !check_payment(db, call, binding, person->wallet_id, &denial))) {
        money_refuse(call, &denial);
        return false;
    }
    char id[UUID_TEXT_BYTES];
    id_to_text(person->wallet_id, id);
    if (binding == WALLET_IN_PATH) {
        json_object_set_new(call->parameters, "id", json_string(id));
    } else if (binding == WALLET_IN_BODY) {
        json_object_set_new(call->body, "wallet_id", json_string(id));
    }
    /* Idempotency keys belong to the person, whichever session they came in. */
    id_to_text(person->id, id);
    json_decref(call->principal);
    call->principal = json_sprintf("user:%s", id);
    return true;
}

/* Leaves six digits of each CPF but the person's own, as on a Pix receipt. A credit has its
 * parties as the connector wrote them, so what cannot be read is left out. */
static void mask_tax_id(json_t *party, const char *own)
{
    const char *text = json_text_of(party, "tax_id");
    char tax_id[TAX_ID_BYTES];
    if (text == NULL || tax_id_read_shape(text, tax_id) != NULL) {
        json_object_del(party, "tax_id");
    } else if (tax_id_is_individual(tax_id) && strcmp(tax_id, own) != 0) {
        json_object_set_new(party, "tax_id", json_sprintf("***%.6s**", tax_id + 3));
    }
}

/* Only the listed members go out: a payment also carries operators' marks, fraud blocks and the
 * state of its payer's limits. */
static void redact_payment(struct buffer *answer, const char *own_tax_id)
{
    static const char *const shown[] = {
        "id",
        "kind",
        "direction",
        "state",
        "reason",
        "wallet_id",
        "creditor_wallet_id",
        "original_payment_id",
        "amount",
        "fee",
        "end_to_end_id",
        "control_number",
        "next_try_at",
        "warning",
        "created_at",
        "changed_at",
        "settled_at",
        "scheduled_for",
        "description",
        "debtor",
        "creditor",
        "instrument",
        "pix_key",
        "brcode_url",
        "brcode_id",
        "txid",
        "return_reason",
        "original_end_to_end_id",
        "original_control_number",
    };
    json_t *whole = json_loadb((const char *)answer->data, answer->size, 0, NULL);
    json_t *part = json_object();
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        if (json_object_get(whole, shown[i]) != NULL) {
            json_object_set(part, shown[i], json_object_get(whole, shown[i]));
        }
    }
    mask_tax_id(json_object_get(part, "debtor"), own_tax_id);
    mask_tax_id(json_object_get(part, "creditor"), own_tax_id);
    answer->size = 0;
    json_append(answer, part);
    buffer_append_text(answer, "\n");
    json_decref(part);
    json_decref(whole);
}

static void delegate_all(struct db *db, struct worker_call **calls, uint32_t count)
{
    const struct worker_route *own = calls[0]->route;
    const struct public_api *api = own->context;
    const struct delegation *delegation = delegation_of(own);
    const struct worker_route *target =
        worker_routes_find(api->operator_routes, own->method, delegation->operator_path);
    struct person people[WORKER_BATCH_MAX];
    struct worker_call *bound[WORKER_BATCH_MAX];
    char tax_ids[WORKER_BATCH_MAX][TAX_ID_BYTES];
    uint32_t bound_count = 0;
    session_find_all(db, calls, count, people);
    for (uint32_t i = 0; i < count; i++) {
        if (people[i].id != 0 && bind_call(db, calls[i], delegation, &people[i])) {
            calls[i]->route = target;
            snprintf(tax_ids[bound_count], TAX_ID_BYTES, "%s", people[i].tax_id);
            bound[bound_count++] = calls[i];
        }
    }
    if (bound_count > 0 && target->handle_batch != NULL) {
        target->handle_batch(db, bound, bound_count);
    } else if (bound_count > 0) {
        target->handle(db, bound[0]);
    }
    for (uint32_t i = 0; i < bound_count; i++) {
        bound[i]->route = own;
        struct buffer *answer = worker_answered(bound[i]);
        if (answer->size > 0 && strstr(own->path, "/payments") != NULL) {
            redact_payment(answer, tax_ids[i]);
        }
    }
}

static void delegate_one(struct db *db, struct worker_call *call)
{
    delegate_all(db, &call, 1);
}

void public_add_delegates(struct public_api *api)
{
    for (size_t i = 0; i < COUNT_OF(delegations); i++) {
        const struct delegation *delegation = &delegations[i];
        const struct worker_route *target =
            worker_routes_find(api->operator_routes, delegation->method, delegation->operator_path);
        bool is_batched = target->handle_batch != NULL;
        worker_routes_add(api->routes, &(struct worker_route){
                                           .method = delegation->method,
                                           .path = delegation->path,
                                           .handle = is_batched ? NULL : delegate_one,
                                           .handle_batch = is_batched ? delegate_all : NULL,
                                           .context = api,
                                           .query = delegation->query,
                                           .deadline_ms = target->deadline_ms,
                                       });
    }
}
