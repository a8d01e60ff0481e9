#include "money/import/import.h"

#include <stdlib.h>

#include "base/memory.h"
#include "brazil/amount.h"
#include "money/ids.h"
#include "money/import/accounts.h"
#include "money/opening.h"
#include "money/posting.h"
#include "money/routing.h"

static struct import_row *row_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct import_row, errand);
}

uint16_t import_order(u128 account)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    return (uint16_t)((((uint64_t)(account >> 64) * odd + (uint64_t)account) * odd) >> 48);
}

static bool read_balance(struct import_row *row, const struct fields *fields)
{
    const json_t *value = fields_get(fields, "balance");
    row->has_balance = value != NULL;
    if (value == NULL) {
        return row->adopts || deny(fields->denial, 422, "missing_field",
                                   "either balance or ledger_account_id must be given");
    }
    return (json_is_string(value) && amount_parse(json_string_value(value), &row->balance)) ||
           fields_refuse(fields, "balance", "must be a string in reais with two decimals");
}

static bool read_ledger_account(struct import_row *row, const struct fields *fields,
                                uint32_t ledger)
{
    const json_t *value = fields_get(fields, "ledger_account_id");
    u128 *id = &row->wallet.ledger_account;
    row->adopts = value != NULL;
    if (row->adopts && (!json_is_string(value) ||
                        !u128_parse(json_string_value(value), json_string_length(value), id) ||
                        *id == 0 || *id == U128_MAX)) {
        return fields_refuse(fields, "ledger_account_id", "must be an id, in decimal digits");
    }
    return id_to_chart_account(ledger, *id) == 0 ||
           fields_refuse(fields, "ledger_account_id", "is one of the institution's own accounts");
}

static void derive(struct import_row *row, const struct money *money)
{
    struct wallet *wallet = &row->wallet;
    char text[NAME_CHARACTERS_MAX * 4 + 128];
    wallet->branch = row->branch;
    wallet->number = row->number;
    wallet->tax_id = row->tax_id;
    wallet->ispb = row->ispb[0] != '\0' ? row->ispb : money->settings->ispb;
    wallet->account = id_of_account(row->branch, row->number);
    u128 order = import_order(wallet->account);
    /* At the top of the id, and at the top of the part that its ledger account takes. */
    const u128 places = (u128)1 << 112 | (u128)1 << 80;
    wallet->id = (opening_id(money, wallet->account) & ~(places * UINT16_MAX)) | places * order;
    wallet->ledger_account =
        row->adopts ? wallet->ledger_account : id_of_ledger_account(wallet->id);
    snprintf(text, sizeof text, "%s %s %lld %s", wallet->ispb, row->tax_id,
             row->adopts ? -1 : (long long)row->balance, wallet->name);
    wallet->digest = id_hash("import", text);
}

void import_read_row(struct import_row *row, const struct money *money, const json_t *object)
{
    struct fields fields = {object, "", &row->errand.denial};
    struct wallet *wallet = &row->wallet;
    bool is_blocked = false;
    wallet->verified = true;
    if (!json_is_object(object)) {
        fields_refuse(&fields, "a wallet", "must be an object");
    } else if (fields_allow(&fields, "branch number name tax_id balance ledger_account_id ispb "
                                     "verified blocked") &&
               fields_wire_form(&fields, "branch", REQUIRED, branch_read, row->branch) &&
               fields_wire_form(&fields, "number", REQUIRED, account_number_read, row->number) &&
               fields_text(&fields, "name", REQUIRED, NAME_CHARACTERS_MAX, &wallet->name) &&
               fields_wire_form(&fields, "tax_id", REQUIRED, tax_id_read, row->tax_id) &&
               fields_wire_form(&fields, "ispb", OPTIONAL, ispb_read, row->ispb) &&
               fields_boolean(&fields, "verified", &wallet->verified) &&
               fields_boolean(&fields, "blocked", &is_blocked) &&
               read_ledger_account(row, &fields, money->ledger) && read_balance(row, &fields)) {
        wallet->state = is_blocked ? WALLET_BLOCKED : WALLET_ACTIVE;
        derive(row, money);
    }
}

static void check_among_themselves(struct import *import, struct arena *arena)
{
    struct map accounts = {0};
    struct map ledger_accounts = {0};
    for (struct import_row *row = import->rows; row < import->rows + import->count; row++) {
        struct denial *denial = &row->errand.denial;
        if (denial->code != NULL) {
            continue;
        }
        if (map_find(&accounts, row->wallet.account) != NULL) {
            deny(denial, 422, "repeated", "an earlier wallet has this branch and number");
        } else if (map_find(&ledger_accounts, row->wallet.ledger_account) != NULL) {
            deny(denial, 422, "repeated", "an earlier wallet has this ledger account");
        }
        map_put(&accounts, arena, row->wallet.account, row);
        map_put(&ledger_accounts, arena, row->wallet.ledger_account, row);
        row->wallet.cut_over = row->adopts ? import->cut_over_ns : 0;
    }
}

static void ask_for_rivals(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_WALLET_ACCOUNT, row_of(errand)->wallet.account);
    desk_want(desk, DESK_WALLET_LEDGER_ACCOUNT, row_of(errand)->wallet.ledger_account);
}

static void check_against_records(struct desk *desk, struct errand *errand)
{
    struct import_row *row = row_of(errand);
    struct wallet *wallet = &row->wallet;
    struct denial *denial = &errand->denial;
    const struct wallet *namesake = desk_wallet(desk, DESK_WALLET_ACCOUNT, wallet->account);
    const struct wallet *owner =
        desk_wallet(desk, DESK_WALLET_LEDGER_ACCOUNT, wallet->ledger_account);
    row->standing = owner == NULL                ? IMPORT_NEW
                    : opening_is_nameless(owner) ? IMPORT_NAMELESS
                                                 : IMPORT_PRESENT;
    if (namesake != NULL && namesake != owner) {
        deny(denial, 409, "account_taken", "another wallet has this branch and number");
    } else if (row->standing == IMPORT_PRESENT && namesake == NULL) {
        deny(denial, 409, "ledger_account_taken", "another wallet has this ledger account");
    } else if (row->standing == IMPORT_PRESENT && owner->digest != wallet->digest) {
        deny(denial, 409, "import_conflict",
             "the wallet is here already, with another holder, participant or opening balance");
    } else if (row->standing != IMPORT_PRESENT && !routing_is_ours(desk, wallet->ispb)) {
        deny(denial, 422, "unknown_participant", "%s is not a registered participant",
             wallet->ispb);
    } else if (row->standing == IMPORT_NEW && row->adopts && wallet->cut_over == 0) {
        deny(denial, 422, "missing_cut_over", "adopting a ledger account needs a cut-over instant");
    } else if (owner != NULL) {
        wallet->id = owner->id;
    }
}

static int compare_ids(const void *first, const void *second)
{
    u128 first_id = row_of(*(struct errand *const *)first)->wallet.id;
    u128 second_id = row_of(*(struct errand *const *)second)->wallet.id;
    return (first_id > second_id) - (first_id < second_id);
}

static struct errand **list_errands(const struct import *import, struct arena *arena)
{
    struct errand **errands = arena_allocate(arena, import->count * sizeof(struct errand *));
    for (uint32_t i = 0; i < import->count; i++) {
        errands[i] = &import->rows[i].errand;
    }
    qsort((void *)errands, import->count, sizeof(struct errand *), compare_ids);
    return errands;
}

bool import_check(struct workplace *workplace, struct import *import, struct denial *denial)
{
    static const struct flow flow = {.ask = ask_for_rivals, .decide = check_against_records};
    check_among_themselves(import, &workplace->arena);
    struct errand **errands = list_errands(import, &workplace->arena);
    flow_transact(workplace, &flow, errands, import->count);
    return flow_all_passed(errands, import->count, 500, denial) &&
           import_check_accounts(workplace, import, denial);
}

static void insert_new(struct desk *desk, struct errand **errands, uint32_t count)
{
    const struct wallet **wallets = arena_allocate(desk->arena, count * sizeof(struct wallet *));
    struct map by_id = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct import_row *row = row_of(errands[i]);
        row->wallet.serial = 0;
        if (row->standing == IMPORT_NEW) {
            /* Counting its opening chain now spares the row an update. */
            row->wallet.in_flight = row->balance > 0;
            wallets[by_id.count] = &row->wallet;
            map_put(&by_id, desk->arena, row->wallet.id, &row->wallet);
        }
    }
    struct db_rows stored;
    opening_insert_many(desk, wallets, by_id.count, &stored);
    for (uint32_t at = 0; at < stored.count; at++) {
        struct wallet *wallet = map_find(&by_id, db_id(&stored, at, 0));
        wallet->serial = db_integer(&stored, at, 1);
        wallet->version = 1;
    }
}

/* By this transaction, so nobody else can see it, and the desk need not lock it. */
static bool was_inserted(const struct import_row *row)
{
    return row->wallet.serial != 0;
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct import_row *row = row_of(errand);
    if (!was_inserted(row)) {
        desk_want(desk, DESK_WALLET_ID, row->wallet.id);
        desk_want(desk, DESK_PAYMENT_ID, id_of_opening_balance(row->wallet.id));
    }
}

static struct payment *plan_balance(struct desk *desk, const struct import_row *row,
                                    struct wallet *wallet)
{
    struct posting posting = {.payment = desk_draft(desk, id_of_opening_balance(wallet->id),
                                                    PAYMENT_OPENING, row->balance)};
    posting.payment->inbound = true;
    posting.payment->wallet = wallet;
    posting_add(&posting, row->adopts ? CODE_ADOPTED_BALANCE : CODE_OPENING_BALANCE, row->balance,
                row->adopts ? LEG_NOTED : LEG_SINGLE);
    posting_open(desk, &posting, PAYMENT_SETTLED, NULL);
    return posting.payment;
}

static void decide(struct desk *desk, struct errand *errand)
{
    struct import_row *row = row_of(errand);
    if (was_inserted(row)) {
        row->wallet.in_flight = 0; /* The plan counts its chain again. */
        errand->payment = row->balance > 0 ? plan_balance(desk, row, &row->wallet) : NULL;
        return;
    }
    struct wallet *wallet = desk_wallet(desk, DESK_WALLET_ID, row->wallet.id);
    if (wallet != NULL && opening_is_nameless(wallet)) {
        opening_name(desk, wallet, &row->wallet);
    }
    if (wallet == NULL || wallet->digest != row->wallet.digest) {
        deny(&errand->denial, 409, "account_taken",
             "another wallet has just taken a number or a ledger account; check the file again");
        return;
    }
    errand->payment = desk_payment(desk, DESK_PAYMENT_ID, id_of_opening_balance(wallet->id));
    if (errand->payment == NULL && row->balance > 0 && !row->adopts) {
        errand->payment = plan_balance(desk, row, wallet); /* A restore has lost the first plan. */
    }
}

static void review(struct errand *errand)
{
    const struct import_row *row = row_of(errand);
    if (errand->payment != NULL && payment_is_in_flight(errand->payment)) {
        deny(&errand->denial, 503, "not_finished",
             "the wallets are recorded, but the ledger has yet to take their balances; send them "
             "again");
    } else if (errand->payment != NULL && !row->adopts && errand->payment->amount != row->balance) {
        deny(&errand->denial, 409, "import_conflict",
             "a wallet was imported before with another opening balance, which stands");
    }
}

static void create_accounts(struct workplace *workplace, struct errand **errands, uint32_t count)
{
    struct arena *arena = &workplace->arena;
    const struct wallet **wallets = arena_allocate(arena, count * sizeof(struct wallet *));
    struct errand **owners = arena_allocate(arena, count * sizeof(struct errand *));
    uint32_t new_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct import_row *row = row_of(errands[i]);
        if (row->standing == IMPORT_NEW && !row->adopts) {
            owners[new_count] = errands[i];
            wallets[new_count++] = &row->wallet;
        }
    }
    opening_create_accounts(workplace, wallets, owners, new_count);
}

static bool record_action(const struct workplace *workplace, const struct import *import,
                          struct denial *denial)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < import->count; i++) {
        count += import->rows[i].standing != IMPORT_PRESENT;
    }
    if (count == 0) {
        return true;
    }
    char subject[32];
    snprintf(subject, sizeof subject, "%u wallets", count);
    return action_commit(workplace->db, &import->action, money_now_ns(workplace->money),
                         "wallets.import", subject, denial);
}

bool import_write(struct workplace *workplace, struct import *import, struct denial *denial)
{
    static const struct flow flow = {.survey = insert_new,
                                     .ask = ask,
                                     .decide = decide,
                                     .review = review,
                                     .names_wallets = true};
    struct errand **errands = list_errands(import, &workplace->arena);
    create_accounts(workplace, errands, import->count);
    if (!flow_all_passed(errands, import->count, 0, denial) ||
        !record_action(workplace, import, denial)) {
        return false;
    }
    flow_run(workplace, &flow, errands, import->count);
    return flow_all_passed(errands, import->count, 0, denial);
}
