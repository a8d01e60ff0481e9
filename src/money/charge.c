#include "money/charge.h"

#include <sodium.h>
#include <sql.h>

#include "base/json.h"
#include "base/memory.h"
#include "money/ids.h"
#include "money/initiation.h"
#include "money/listing.h"
#include "money/outbound.h"

enum { ID, DIGEST, WALLET_ID, AMOUNT, CREATED, PIX_KEY, TXID, PAYLOAD };

struct charge {
    struct errand errand;
    u128 key, digest, wallet_id;
    char pix_key[PIX_KEY_BYTES];
    struct brcode_request request;
    struct db_rows stored;
};

struct key_change {
    struct errand errand;
    u128 wallet_id;
    char pix_key[PIX_KEY_BYTES];
    struct action action;
};

static json_t *image_of(const char *payload)
{
    struct buffer png = {0};
    brcode_draw_png(payload, &png);
    json_t *encoded = json_base64(png.data, png.size);
    json_t *image = json_sprintf("data:image/png;base64,%s", json_string_value(encoded));
    json_decref(encoded);
    buffer_release(&png);
    return image;
}

static json_t *describe(const struct db_rows *rows)
{
    int64_t amount = db_integer(rows, 0, AMOUNT);
    return json_pack("{s:o, s:o, s:s, s:s, s:o*, s:o, s:s, s:o}", "id",
                     listing_json_id(db_id(rows, 0, ID)), "wallet_id",
                     listing_json_id(db_id(rows, 0, WALLET_ID)), "pix_key",
                     db_text(rows, 0, PIX_KEY), "txid", db_text(rows, 0, TXID), "amount",
                     amount != 0 ? listing_json_amount(amount) : NULL, "created_at",
                     listing_json_instant(db_time_ns(rows, 0, CREATED)), "payload",
                     db_text(rows, 0, PAYLOAD), "image", image_of(db_text(rows, 0, PAYLOAD)));
}

static bool was_found(bool was_read, const struct db *db, const struct db_rows *rows,
                      const char *code, const char *what, struct denial *denial)
{
    return was_read ? rows->count > 0 || deny(denial, 404, code, "there is no such %s", what)
                    : deny_for_database(denial, db);
}

json_t *charge_find(struct db *db, u128 id, struct denial *denial)
{
    struct db_rows rows;
    bool was_read = DB_READ(db, &rows, "SELECT * FROM lastro.brcodes WHERE id = $1", DB_ID(id));
    return was_found(was_read, db, &rows, "brcode_not_found", "code", denial) ? describe(&rows)
                                                                              : NULL;
}

json_t *charge_find_key(struct db *db, u128 wallet_id, struct denial *denial)
{
    struct db_rows rows;
    bool was_read = DB_READ(db, &rows, sql_money_find_wallet_key, DB_ID(wallet_id));
    return was_found(was_read, db, &rows, "wallet_not_found", "wallet", denial)
               ? json_pack("{s:s?}", "pix_key", db_text(&rows, 0, 0))
               : NULL;
}

/* Refuses a key that provably leads elsewhere. */
static bool check_key(struct desk *desk, const struct wallet *wallet, const char *key,
                      struct denial *denial)
{
    char tax_id[TAX_ID_BYTES];
    struct db_rows others;
    if (tax_id_read(key, tax_id) == NULL && strcmp(tax_id, wallet->tax_id) != 0) {
        return deny(denial, 422, "invalid_field", "pix_key is a tax id, and not the holder's");
    }
    return DB_QUERY(desk->transaction, &others,
                    "SELECT FROM lastro.wallet_keys WHERE pix_key = $1 AND wallet_id <> $2",
                    DB_TEXT(key), DB_ID(wallet->id)) &&
           (others.count == 0 || deny(denial, 409, "pix_key_taken", "another wallet has this key"));
}

/* NULL if it is denied, or the transaction has failed. */
static const char *choose_key(struct desk *desk, struct charge *charge, const struct wallet *wallet)
{
    struct denial *denial = &charge->errand.denial;
    struct db_rows rows;
    if (charge->pix_key[0] != '\0') {
        return check_key(desk, wallet, charge->pix_key, denial) ? charge->pix_key : NULL;
    }
    if (!DB_QUERY(desk->transaction, &rows, sql_money_find_wallet_key, DB_ID(wallet->id))) {
        return NULL;
    }
    if (db_is_null(&rows, 0, 0)) {
        deny(denial, 422, "pix_key_missing", "the wallet has no Pix key, and a code needs one");
    }
    return db_text(&rows, 0, 0);
}

static void make(struct desk *desk, struct charge *charge, const struct wallet *wallet,
                 const char *key)
{
    struct denial *denial = &charge->errand.denial;
    struct brcode_request request = charge->request;
    uint8_t random[BRCODE_TXID_MAX / 2];
    char txid[TXID_BYTES];
    randombytes_buf(random, sizeof random);
    request.key = key;
    request.name = request.name != NULL ? request.name : wallet->name;
    request.city = request.city != NULL ? request.city : desk->money->settings->brcode_city;
    request.shorten = true;
    if (request.txid == NULL) {
        request.txid = sodium_bin2hex(txid, sizeof txid, random, sizeof random);
    }
    char payload[BRCODE_TEXT_BYTES];
    struct error error;
    const char *refusal = brcode_encode(&request, payload, &error);
    if (refusal != NULL) {
        deny(denial, 422, refusal, "%.200s", error.message);
    } else if (DB_QUERY(desk->transaction, &charge->stored, sql_money_insert_brcode,
                        DB_ID(id_make(desk->now_ns)), DB_ID(charge->digest), DB_ID(wallet->id),
                        DB_INTEGER(request.amount_units), DB_TIME(desk->now_ns), DB_TEXT(key),
                        DB_TEXT(request.txid), DB_TEXT(payload), DB_ID(charge->key)) &&
               charge->stored.count == 0) {
        deny(denial, 409, "txid_taken", "another code of this wallet has this txid");
    }
}

static void ask(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_WALLET_ID, CONTAINER_OF(errand, struct charge, errand)->wallet_id);
}

static void decide(struct desk *desk, struct errand *errand)
{
    struct charge *charge = CONTAINER_OF(errand, struct charge, errand);
    const struct wallet *wallet = desk_wallet(desk, DESK_WALLET_ID, charge->wallet_id);
    if (!DB_QUERY(desk->transaction, &charge->stored, "SELECT * FROM lastro.brcodes WHERE key = $1",
                  DB_ID(charge->key))) {
        return;
    }
    if (charge->stored.count > 0) {
        if (db_id(&charge->stored, 0, DIGEST) != charge->digest) {
            deny_for_conflict(&errand->denial);
        }
        return;
    }
    const char *key =
        outbound_check_wallet(wallet, &errand->denial) ? choose_key(desk, charge, wallet) : NULL;
    if (key != NULL) {
        make(desk, charge, wallet, key);
    }
}

static bool read_request(struct charge *charge, const struct fields *fields)
{
    struct brcode_request *request = &charge->request;
    return fields_allow(fields,
                        "wallet_id amount amount_centavos txid description name city pix_key") &&
           fields_id(fields, "wallet_id", REQUIRED, &charge->wallet_id) &&
           fields_amount(fields, "amount", OPTIONAL, &request->amount_units) &&
           fields_text(fields, "txid", OPTIONAL, BRCODE_TXID_MAX, &request->txid) &&
           (request->txid == NULL || strcmp(request->txid, "***") != 0 ||
            fields_refuse(fields, "txid", "must be letters and digits")) &&
           fields_text(fields, "description", OPTIONAL, DESCRIPTION_CHARACTERS_MAX,
                       &request->description) &&
           fields_text(fields, "name", OPTIONAL, NAME_CHARACTERS_MAX, &request->name) &&
           fields_text(fields, "city", OPTIONAL, NAME_CHARACTERS_MAX, &request->city) &&
           fields_wire_form(fields, "pix_key", OPTIONAL, pix_key_read, charge->pix_key);
}

json_t *charge_create(struct workplace *workplace, const json_t *body, const char *principal,
                      const char *idempotency_key, struct denial *denial)
{
    static const struct flow flow = {.ask = ask, .decide = decide};
    struct charge charge = {.digest = json_digest(body)};
    struct errand *errand = &charge.errand;
    if ((idempotency_key == NULL ||
         fields_idempotency_key(principal, idempotency_key, &charge.key, &errand->denial)) &&
        read_request(&charge, &(struct fields){body, "", &errand->denial})) {
        flow_transact(workplace, &flow, &errand, 1);
    }
    *denial = errand->denial;
    return denial->code == NULL ? describe(&charge.stored) : NULL;
}

static void ask_for_key(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_WALLET_ID, CONTAINER_OF(errand, struct key_change, errand)->wallet_id);
}

/* A key can be taken from a wallet in any state, so that another may have it. */
static void change_key(struct desk *desk, struct errand *errand)
{
    const struct key_change *change = CONTAINER_OF(errand, struct key_change, errand);
    const struct wallet *wallet = desk_wallet(desk, DESK_WALLET_ID, change->wallet_id);
    bool sets = change->pix_key[0] != '\0';
    if (wallet == NULL) {
        deny_for_unknown_wallet(&errand->denial);
        return;
    }
    if (sets && !(outbound_check_wallet(wallet, &errand->denial) &&
                  check_key(desk, wallet, change->pix_key, &errand->denial))) {
        return;
    }
    DB_QUEUE(desk->transaction, NULL, "DELETE FROM lastro.wallet_keys WHERE wallet_id = $1",
             DB_ID(change->wallet_id));
    if (sets) {
        DB_QUEUE(desk->transaction, NULL, "INSERT INTO lastro.wallet_keys VALUES ($1, $2)",
                 DB_ID(change->wallet_id), DB_TEXT(change->pix_key));
    }
    action_record_on(desk, &change->action, sets ? "wallet.set_pix_key" : "wallet.remove_pix_key",
                     change->wallet_id);
}

bool charge_set_key(struct workplace *workplace, u128 wallet_id, const json_t *body,
                    const char *principal, struct denial *denial)
{
    static const struct flow flow = {.ask = ask_for_key, .decide = change_key};
    struct key_change change = {.wallet_id = wallet_id};
    struct errand *errand = &change.errand;
    struct fields fields = {body, "", &errand->denial};
    enum presence presence = json_is_null(json_object_get(body, "pix_key")) ? OPTIONAL : REQUIRED;
    if (fields_allow(&fields, "pix_key reason") &&
        fields_wire_form(&fields, "pix_key", presence, pix_key_read, change.pix_key) &&
        action_read(&change.action, &fields, principal)) {
        flow_transact(workplace, &flow, &errand, 1);
    }
    *denial = errand->denial;
    return denial->code == NULL;
}

void charge_search_add(struct charge_search *search, const struct wallet *wallet, const char *txid,
                       u128 *code_id)
{
    *code_id = 0;
    if (wallet != NULL && txid != NULL && strlen(txid) <= BRCODE_TXID_MAX) {
        db_array_add_id(&search->wallets, wallet->id);
        db_array_add_text(&search->txids, txid);
        buffer_append(&search->results, (const void *)&code_id, sizeof code_id);
    }
}

void charge_search_run(struct charge_search *search, struct desk *desk)
{
    struct db_rows rows = {0};
    u128 **results = (void *)search->results.data;
    if (search->txids.count > 0) {
        DB_QUERY(desk->transaction, &rows, "SELECT * FROM lastro.find_brcodes($1, $2)",
                 DB_UUIDS(&search->wallets), DB_TEXTS(&search->txids));
    }
    for (uint32_t row = 0; row < rows.count; row++) {
        *results[db_integer(&rows, row, 0) - 1] = db_id(&rows, row, 1);
    }
    db_array_release(&search->wallets);
    db_array_release(&search->txids);
    buffer_release(&search->results);
}

void charge_name(json_t *details, u128 code_id)
{
    if (code_id != 0) {
        json_object_set_new(details, "brcode_id", listing_json_id(code_id));
    }
}
