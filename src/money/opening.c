#include "money/opening.h"

#include <sodium.h>

#include "base/json.h"
#include "base/memory.h"
#include "money/ids.h"
#include "money/routing.h"

/* A wallet whose number is taken tries another. */
enum { NUMBER_TRIES_MAX = 8 };

/* Twelve digits, which a TED can carry. */
#define NUMBER_FIRST UINT64_C(100000000000)
#define NUMBER_COUNT UINT64_C(900000000000)

static struct opening *opening_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct opening, errand);
}

u128 opening_id(const struct money *money, u128 key)
{
    char text[UUID_TEXT_BYTES];
    id_to_text(key, text);
    return id_hash(money->identity, text);
}

bool opening_read(struct opening *opening, const struct money *money, const json_t *body,
                  const char *principal, const char *idempotency_key)
{
    struct fields fields = {body, "", &opening->errand.denial};
    struct fields holder = {.prefix = "holder."};
    u128 key = 0;
    if (idempotency_key == NULL) {
        randombytes_buf(&key, sizeof key);
    } else if (!fields_idempotency_key(principal, idempotency_key, &key, fields.denial)) {
        return false;
    }
    opening->id = opening_id(money, key);
    opening->digest = json_digest(body);
    opening->verified = true;
    return fields_allow(&fields, "holder ispb verified") &&
           fields_object(&fields, "holder", &holder) && fields_allow(&holder, "name tax_id") &&
           fields_text(&holder, "name", REQUIRED, NAME_CHARACTERS_MAX, &opening->name) &&
           fields_wire_form(&holder, "tax_id", REQUIRED, tax_id_read, opening->tax_id) &&
           fields_wire_form(&fields, "ispb", OPTIONAL, ispb_read, opening->ispb) &&
           fields_boolean(&fields, "verified", &opening->verified);
}

static struct wallet *draft(const struct money *money, struct arena *arena,
                            const struct opening *opening, unsigned try)
{
    const struct settings *settings = money->settings;
    char *number = arena_allocate(arena, U128_TEXT_BYTES);
    u128_format(NUMBER_FIRST + (opening->id >> (8 * try + 1)) % NUMBER_COUNT, number);
    struct wallet *wallet = arena_allocate(arena, sizeof *wallet);
    *wallet = (struct wallet){
        .id = opening->id,
        .ledger_account = id_of_ledger_account(opening->id),
        .account = id_of_account(settings->wallet_branch, number),
        .digest = opening->digest,
        .verified = opening->verified,
        .ispb = opening->ispb[0] != '\0' ? opening->ispb : settings->ispb,
        .branch = settings->wallet_branch,
        .number = number,
        .name = opening->name,
        .tax_id = opening->tax_id,
    };
    wallet->state = opening_is_nameless(wallet) ? WALLET_BLOCKED : WALLET_ACTIVE;
    return wallet;
}

void opening_name(struct desk *desk, struct wallet *wallet, const struct wallet *named)
{
    wallet->account = named->account;
    wallet->digest = named->digest;
    wallet->verified = named->verified;
    wallet->state = wallet->state == WALLET_CLOSED ? WALLET_CLOSED : named->state;
    wallet->ispb = named->ispb;
    wallet->branch = named->branch;
    wallet->number = named->number;
    wallet->name = named->name;
    wallet->tax_id = named->tax_id;
    wallet->is_changed = true;
    DB_QUEUE(desk->transaction, NULL,
             "UPDATE lastro.wallets SET (account, digest, ispb, branch, number, name, tax_id) = "
             "($2, $3, $4, $5, $6, $7, $8) WHERE serial = $1",
             DB_INTEGER(wallet->serial), DB_ID(wallet->account), DB_ID(wallet->digest),
             DB_TEXT(wallet->ispb), DB_TEXT(wallet->branch), DB_TEXT(wallet->number),
             DB_TEXT(wallet->name), DB_TEXT(wallet->tax_id));
}

static void ask(struct desk *desk, struct errand *errand)
{
    opening_of(errand)->wallet = NULL;
    desk_want(desk, DESK_WALLET_ID, opening_of(errand)->id);
}

static void name_again(struct desk *desk, const struct opening *opening)
{
    struct wallet *named = draft(desk->money, desk->arena, opening, 0);
    named->account = opening->wallet->account;
    named->branch = opening->wallet->branch;
    named->number = opening->wallet->number;
    opening_name(desk, opening->wallet, named);
    desk_announce_wallet(desk, opening->wallet, "wallet.opened");
}

static void check(struct desk *desk, struct errand *errand)
{
    struct opening *opening = opening_of(errand);
    opening->wallet = desk_wallet(desk, DESK_WALLET_ID, opening->id);
    errand->is_repeat = opening->wallet != NULL && !opening_is_nameless(opening->wallet);
    if (errand->is_repeat && opening->digest != 0 && opening->wallet->digest != opening->digest) {
        deny_for_conflict(&errand->denial);
    } else if (!errand->is_repeat && opening->ispb[0] != '\0' &&
               !routing_is_ours(desk, opening->ispb)) {
        deny(&errand->denial, 422, "unknown_participant", "%s is not a registered participant",
             opening->ispb);
    } else if (!errand->is_repeat && opening->wallet != NULL && opening->digest != 0) {
        name_again(desk, opening);
    }
}

/* Moves those that have neither a wallet nor a denial to the front, and counts them. */
static uint32_t gather_unopened(struct errand **errands, uint32_t count)
{
    uint32_t unopened = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (errands[i]->denial.code == NULL && opening_of(errands[i])->wallet == NULL) {
            errands[unopened++] = errands[i];
        }
    }
    return unopened;
}

struct ledger_account opening_account(uint32_t ledger, const struct wallet *wallet)
{
    return (struct ledger_account){.id = wallet->ledger_account,
                                   .user_data_128 = wallet->id,
                                   .ledger = ledger,
                                   .code = WALLET_ACCOUNT_CODE,
                                   .flags = ACCOUNT_DEBITS_MUST_NOT_EXCEED_CREDITS};
}

void opening_create_accounts(struct workplace *workplace, const struct wallet *const *wallets,
                             struct errand **errands, uint32_t count)
{
    struct arena *arena = &workplace->arena;
    struct ledger_account *accounts = arena_allocate(arena, count * sizeof *accounts);
    struct gateway_create_result *results = arena_allocate(arena, count * sizeof *results);
    for (uint32_t i = 0; i < count; i++) {
        accounts[i] = opening_account(workplace->money->ledger, wallets[i]);
    }
    bridge_create(workplace->money->bridge, LEDGER_CREATE_ACCOUNTS, accounts, count, results,
                  (struct bridge_terms){db_deadline_ns(workplace->db), workplace->bulk});
    for (uint32_t i = 0; i < count; i++) {
        if (results[i].outcome == GATEWAY_UNKNOWN) {
            deny_for_ledger(&errands[i]->denial);
        } else if (results[i].outcome == GATEWAY_FAILED) {
            deny(&errands[i]->denial, 500, "ledger_refused",
                 "the ledger refused the wallet's account: %s", results[i].reason);
        }
    }
}

#define WALLET_PLACES "($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)"

static void insert(struct desk *desk, const char *sql, const struct wallet *const *wallets,
                   uint32_t count, struct db_rows *stored)
{
    struct {
        struct db_array ids, ledger_accounts, accounts, in_flight, cut_overs, digests, verified;
        struct db_array states, ispbs, branches, numbers, names, tax_ids;
    } of = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct wallet *wallet = wallets[i];
        db_array_add_id(&of.ids, wallet->id);
        db_array_add_id(&of.ledger_accounts, wallet->ledger_account);
        db_array_add_id(&of.accounts, wallet->account);
        db_array_add_integer(&of.in_flight, wallet->in_flight);
        db_array_add_integer(&of.cut_overs, (int64_t)wallet->cut_over);
        db_array_add_id(&of.digests, wallet->digest);
        db_array_add_boolean(&of.verified, wallet->verified);
        db_array_add_text(&of.states, wallet_state_name(wallet->state));
        db_array_add_text(&of.ispbs, wallet->ispb);
        db_array_add_text(&of.branches, wallet->branch);
        db_array_add_text(&of.numbers, wallet->number);
        db_array_add_text(&of.names, wallet->name);
        db_array_add_text(&of.tax_ids, wallet->tax_id);
    }
    DB_QUERY(desk->transaction, stored, sql, DB_TIME(money_now_ns(desk->money)), DB_UUIDS(&of.ids),
             DB_UUIDS(&of.ledger_accounts), DB_UUIDS(&of.accounts), DB_INTEGERS(&of.in_flight),
             DB_INTEGERS(&of.cut_overs), DB_UUIDS(&of.digests), DB_BOOLEANS(&of.verified),
             DB_TEXTS(&of.states), DB_TEXTS(&of.ispbs), DB_TEXTS(&of.branches),
             DB_TEXTS(&of.numbers), DB_TEXTS(&of.names), DB_TEXTS(&of.tax_ids));
    DB_RELEASE_COLUMNS(of);
}

void opening_insert_many(struct desk *desk, const struct wallet *const *wallets, uint32_t count,
                         struct db_rows *stored)
{
    insert(desk,
           desk->is_first_try ? "SELECT * FROM lastro.insert_new_wallets" WALLET_PLACES
                              : "SELECT id, serial FROM lastro.insert_wallets" WALLET_PLACES,
           wallets, count, stored);
}

static const struct wallet **draft_all(struct workplace *workplace, struct errand **errands,
                                       uint32_t count, unsigned try)
{
    const struct wallet **wallets =
        arena_allocate(&workplace->arena, count * sizeof(struct wallet *));
    for (uint32_t i = 0; i < count; i++) {
        wallets[i] = draft(workplace->money, &workplace->arena, opening_of(errands[i]), try);
    }
    return wallets;
}

/* One whose id or number was taken is left unopened. */
static void record(struct workplace *workplace, struct errand **errands, uint32_t count,
                   unsigned try)
{
    struct desk desk;
    struct db_rows stored;
    struct map by_id = {0};
    desk_open(&desk, workplace->money, workplace->db, &workplace->arena);
    insert(&desk, "SELECT * FROM lastro.insert_wallets" WALLET_PLACES,
           draft_all(workplace, errands, count, try), count, &stored);
    for (uint32_t row = 0; row < stored.count; row++) {
        struct wallet *wallet = arena_allocate(desk.arena, sizeof *wallet);
        wallet_read(wallet, &stored, row);
        map_put(&by_id, desk.arena, wallet->id, wallet);
        if (!opening_is_nameless(wallet)) {
            desk_announce_wallet(&desk, wallet, "wallet.opened");
        }
    }
    bool committed = desk_commit(&desk);
    for (uint32_t i = 0; i < count; i++) {
        struct opening *opening = opening_of(errands[i]);
        struct wallet *wallet = map_find(&by_id, opening->id);
        if (!committed) {
            deny_for_database(&errands[i]->denial, workplace->db);
        } else if (wallet != NULL && wallet->digest == opening->digest) {
            opening->wallet = wallet;
        }
    }
}

void opening_run(struct workplace *workplace, struct errand **errands, uint32_t count)
{
    static const struct flow checking = {.ask = ask, .decide = check};
    size_t size = count * sizeof(struct errand *);
    struct errand **left = arena_allocate(&workplace->arena, size);
    memcpy((void *)left, (const void *)errands, size);
    for (unsigned try = 0; try < NUMBER_TRIES_MAX && count > 0; try++) {
        flow_transact(workplace, &checking, left, count);
        count = gather_unopened(left, count);
        opening_create_accounts(workplace, draft_all(workplace, left, count, try), left, count);
        count = gather_unopened(left, count);
        if (count > 0) {
            record(workplace, left, count, try);
        }
        count = gather_unopened(left, count);
    }
    for (uint32_t i = 0; i < count; i++) {
        deny(&left[i]->denial, 409, "account_taken", "no free number was found for the wallet");
    }
}
