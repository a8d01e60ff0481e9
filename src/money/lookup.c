#include "money/lookup.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "money/ids.h"
#include "money/listing.h"
#include "money/outbound.h"

enum { ID, KEY, DIGEST, WALLET, AMOUNT, CREATED, EXPIRES, RESOLVED, REASON, RAIL_ID, DETAILS };

static void read_row(struct lookup *lookup, const struct db_rows *rows, uint32_t row,
                     struct arena *arena)
{
    *lookup = (struct lookup){.id = db_id(rows, row, ID),
                              .digest = db_id(rows, row, DIGEST),
                              .wallet_id = db_id(rows, row, WALLET),
                              .created_ns = db_time_ns(rows, row, CREATED),
                              .expires_ns = db_time_ns(rows, row, EXPIRES),
                              .resolved_ns = db_time_ns(rows, row, RESOLVED),
                              .reason = db_text(rows, row, REASON),
                              .end_to_end_id = db_text(rows, row, RAIL_ID)};
    json_t *details = json_loads(db_text(rows, row, DETAILS), 0, NULL);
    initiation_recall(&lookup->initiation, details);
    lookup->initiation.amount = db_integer(rows, row, AMOUNT);
    party_recall(&lookup->creditor, json_object_get(details, "creditor"), arena);
    json_decref(details);
}

static void load(struct desk *desk, const char *sql, struct db_array *values, int column,
                 struct map *found)
{
    struct db_rows rows = {0};
    if (values->count > 0) {
        DB_QUERY(desk->transaction, &rows, sql, DB_UUIDS(values));
    }
    db_array_release(values);
    struct lookup *lookups = arena_allocate(desk->arena, rows.count * sizeof *lookups);
    for (uint32_t row = 0; row < rows.count; row++) {
        read_row(&lookups[row], &rows, row, desk->arena);
        map_put(found, desk->arena, db_id(&rows, row, column), &lookups[row]);
    }
}

void lookup_load(struct desk *desk, struct db_array *ids, bool locks, struct map *found)
{
    load(desk,
         locks ? "SELECT * FROM lastro.key_lookups WHERE id = ANY ($1) ORDER BY id FOR UPDATE"
               : "SELECT * FROM lastro.key_lookups WHERE id = ANY ($1)",
         ids, ID, found);
}

static bool deny_unknown(struct denial *denial)
{
    return deny(denial, 404, "lookup_not_found", "there is no such key look-up");
}

bool lookup_find(struct db *db, u128 id, struct arena *arena, struct lookup *lookup,
                 struct denial *denial)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, "SELECT * FROM lastro.key_lookups WHERE id = $1", DB_ID(id))) {
        return deny_for_database(denial, db);
    }
    if (rows.count == 0) {
        return deny_unknown(denial);
    }
    read_row(lookup, &rows, 0, arena);
    return true;
}

bool lookup_is_waiting(const struct lookup *lookup, uint64_t now_ns)
{
    return lookup->resolved_ns == 0 && lookup->reason == NULL && now_ns < lookup->expires_ns;
}

/* NULL unless it has failed. */
static const char *reason_of(const struct lookup *lookup, uint64_t now_ns)
{
    return lookup->reason != NULL || lookup->resolved_ns != 0 || now_ns < lookup->expires_ns
               ? lookup->reason
               : "key_lookup_timeout";
}

static json_t *details_of(const struct lookup *lookup)
{
    json_t *details = json_object();
    initiation_describe(&lookup->initiation, details);
    if (lookup->resolved_ns != 0) {
        json_object_set_new(details, "creditor", party_describe(&lookup->creditor));
    }
    return details;
}

/* A payer is shown only the middle of a CPF. */
static json_t *mask(const char *tax_id)
{
    return tax_id_is_individual(tax_id) ? json_sprintf("***.%.3s.%.3s-**", tax_id + 3, tax_id + 6)
                                        : json_string(tax_id);
}

static json_t *describe(const struct lookup *lookup, uint64_t now_ns, const char *id_name)
{
    int64_t amount = lookup->initiation.amount;
    const char *reason = reason_of(lookup, now_ns);
    const char *state = lookup->resolved_ns != 0 ? "resolved" : "resolving";
    json_t *shown = json_pack(
        "{s:o, s:s, s:s*, s:o, s:o*, s:s*, s:o*, s:o, s:o*}", id_name, listing_json_id(lookup->id),
        "state", reason != NULL ? "failed" : state, "reason", reason, "wallet_id",
        listing_json_id(lookup->wallet_id), "amount",
        amount != 0 ? listing_json_amount(amount) : NULL, "end_to_end_id", lookup->end_to_end_id,
        "masked_tax_id", lookup->resolved_ns != 0 ? mask(lookup->creditor.tax_id) : NULL,
        "created_at", listing_json_instant(lookup->created_ns), "expires_at",
        reason == NULL ? listing_json_instant(lookup->expires_ns) : NULL);
    ASSERT(json_object_update_new(shown, details_of(lookup)) == 0);
    return shown;
}

json_t *lookup_describe(const struct lookup *lookup, uint64_t now_ns)
{
    return describe(lookup, now_ns, "id");
}

static void store(struct desk *desk, const struct lookup *lookup, u128 key)
{
    json_t *details = details_of(lookup);
    char *text = json_dumps(details, JSON_COMPACT);
    DB_QUEUE(desk->transaction, NULL,
             "SELECT lastro.save_key_lookup($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
             DB_ID(lookup->id), DB_ID(key), DB_ID(lookup->digest), DB_ID(lookup->wallet_id),
             DB_INTEGER(lookup->initiation.amount), DB_TIME(lookup->created_ns),
             DB_TIME(lookup->expires_ns), DB_TIME(lookup->resolved_ns), DB_TEXT(lookup->reason),
             DB_TEXT(lookup->end_to_end_id), DB_TEXT(text));
    free(text);
    json_decref(details);
}

void lookup_conclude(struct desk *desk, struct lookup *lookup, const struct key_finding *finding)
{
    struct denial denial = {.code = "key_not_found"};
    if (finding != NULL && initiation_complete(&lookup->initiation, finding, &denial)) {
        lookup->resolved_ns = desk->now_ns;
        lookup->expires_ns = desk->now_ns + desk->money->settings->key_lookup_valid_ms * NS_PER_MS;
        lookup->end_to_end_id = finding->end_to_end_id;
        lookup->creditor = finding->creditor;
    } else {
        lookup->reason = denial.code;
    }
    store(desk, lookup, 0);
    desk_announce_json(desk, lookup->reason == NULL ? "key_lookup.resolved" : "key_lookup.failed",
                       lookup->id, describe(lookup, desk->now_ns, "lookup_id"));
}

bool lookup_check_usable(const struct lookup *lookup, u128 wallet_id, uint64_t now_ns,
                         struct denial *denial)
{
    if (lookup == NULL || lookup->wallet_id != wallet_id) {
        return deny_unknown(denial);
    }
    if (lookup->resolved_ns == 0) {
        const char *reason = reason_of(lookup, now_ns);
        return deny(denial, 422, "lookup_not_resolved", "the key look-up %s%s",
                    reason != NULL ? "failed with " : "has no answer yet",
                    reason != NULL ? reason : "");
    }
    return now_ns < lookup->expires_ns ||
           deny(denial, 422, "lookup_expired", "the key look-up is too old: make another");
}

bool lookup_check_payer(struct desk *desk, const struct wallet *wallet, struct denial *denial)
{
    return outbound_check_wallet(wallet, denial) &&
           outbound_find_sender(desk, wallet->ispb, denial) != NULL;
}

void lookup_ask_connector(struct desk *desk, u128 lookup_id, u128 subject,
                          const struct initiation *initiation, const struct wallet *payer)
{
    bool fetches = initiation->url[0] != '\0';
    desk_announce_json(desk, fetches ? "rail.brcode_fetch" : "rail.key_lookup", subject,
                       json_pack("{s:o, s:s, s:{s:s, s:s}}", "lookup_id",
                                 listing_json_id(lookup_id), fetches ? "url" : "key",
                                 fetches ? initiation->url : initiation->key, "payer", "ispb",
                                 payer->ispb, "tax_id", payer->tax_id));
}

bool lookup_read_request(struct lookup_request *request, const json_t *body, const char *principal,
                         const char *idempotency_key)
{
    struct fields fields = {body, "", &request->errand.denial};
    request->asked.digest = json_digest(body);
    return (idempotency_key == NULL ||
            fields_idempotency_key(principal, idempotency_key, &request->key, fields.denial)) &&
           fields_allow(&fields, "wallet_id pix_key brcode instrument txid") &&
           fields_id(&fields, "wallet_id", REQUIRED, &request->asked.wallet_id) &&
           initiation_read(&request->asked.initiation, &fields) &&
           (initiation_has_key(&request->asked.initiation) ||
            deny(fields.denial, 422, "missing_field", "pix_key or brcode is missing"));
}

static struct lookup_request *request_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct lookup_request, errand);
}

static void ask(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_WALLET_ID, request_of(errand)->asked.wallet_id);
}

static void study(struct desk *desk, struct errand **errands, uint32_t count)
{
    struct map *earlier = arena_allocate_zeroed(desk->arena, sizeof *earlier);
    struct db_array keys = {0};
    for (uint32_t i = 0; i < count; i++) {
        request_of(errands[i])->earlier = earlier;
        if (request_of(errands[i])->key != 0) {
            db_array_add_id(&keys, request_of(errands[i])->key);
        }
    }
    load(desk, "SELECT * FROM lastro.key_lookups WHERE key = ANY ($1)", &keys, KEY, earlier);
}

static void decide(struct desk *desk, struct errand *errand)
{
    struct lookup_request *request = request_of(errand);
    struct lookup *asked = &request->asked;
    const struct wallet *payer = desk_wallet(desk, DESK_WALLET_ID, asked->wallet_id);
    request->lookup = map_find(request->earlier, request->key);
    if (request->lookup != NULL) {
        if (request->lookup->digest != asked->digest) {
            deny_for_conflict(&errand->denial);
        }
        return;
    }
    if (!lookup_check_payer(desk, payer, &errand->denial)) {
        return;
    }
    asked->id = id_make(desk->now_ns);
    asked->created_ns = desk->now_ns;
    asked->expires_ns = desk->now_ns + desk->money->settings->key_lookup_timeout_ms * NS_PER_MS;
    store(desk, asked, request->key);
    lookup_ask_connector(desk, asked->id, asked->id, &asked->initiation, payer);
    request->lookup = asked;
    if (request->key != 0) {
        map_put(request->earlier, desk->arena, request->key, asked);
    }
}

const struct flow lookup_flow = {.ask = ask, .study = study, .decide = decide};

void lookup_prune(const struct money *money, struct db *db)
{
    uint64_t now_ns = money_now_ns(money);
    if (now_ns > NS_PER_DAY) {
        DB_WRITE(db, NULL, "SELECT lastro.prune_key_lookups($1)", DB_TIME(now_ns - NS_PER_DAY));
    }
}
