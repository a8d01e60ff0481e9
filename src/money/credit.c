#include "money/credit.h"

#include "base/json.h"
#include "base/memory.h"
#include "brazil/calendar.h"
#include "brazil/end_to_end.h"
#include "money/charge.h"
#include "money/fields.h"
#include "money/ids.h"
#include "money/posting.h"
#include "money/restore/adoption.h"
#include "money/returns.h"

enum { CONTROL_NUMBER_LENGTH_MAX = 35, ECHOED_BYTES_MAX = 560 };

static struct credit *credit_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct credit, errand);
}

/* STR's own control numbers start with three letters and the date. Any other has no time. */
static bool read_control_number(const char *text, uint64_t *wall_ns)
{
    size_t length = strlen(text);
    char date[DATE_TEXT_BYTES] = "";
    int32_t day = 0;
    if (length >= sizeof "STRyyyymmdd" - 1) {
        snprintf(date, sizeof date, "%.4s-%.2s-%.2s", text + 3, text + 7, text + 9);
    }
    *wall_ns = date_parse(date, &day) ? sao_paulo_instant(day, 0) : 0;
    return length <= CONTROL_NUMBER_LENGTH_MAX &&
           strspn(text, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz") == length;
}

bool credit_is_rail_id(enum payment_kind kind, const char *text)
{
    uint64_t wall_ns = 0;
    char prefix = text[0] == END_TO_END_RETURN ? END_TO_END_RETURN : END_TO_END_PAYMENT;
    return kind == PAYMENT_PIX ? end_to_end_parse(text, prefix, &wall_ns)
                               : read_control_number(text, &wall_ns);
}

u128 credit_id_of(uint32_t ledger, const char *rail_id)
{
    uint64_t wall_ns = 0;
    if (!end_to_end_parse(rail_id, END_TO_END_PAYMENT, &wall_ns) &&
        !end_to_end_parse(rail_id, END_TO_END_RETURN, &wall_ns)) {
        read_control_number(rail_id, &wall_ns);
    }
    return id_derive(ledger, wall_ns, rail_id);
}

static bool read_id(struct credit *credit, const struct fields *fields, const struct money *money)
{
    const char *rail_id = credit->message->id;
    uint64_t wall_ns = 0;
    char prefix = credit->is_return ? END_TO_END_RETURN : END_TO_END_PAYMENT;
    if (credit->kind == PAYMENT_PIX && !end_to_end_parse(rail_id, prefix, &wall_ns)) {
        return credit->is_return
                   ? fields_refuse(fields, "return_id", "is not a well-formed return id")
                   : fields_refuse(fields, "end_to_end_id", "is not a well-formed EndToEndId");
    }
    if (credit->kind == PAYMENT_TED && !read_control_number(rail_id, &wall_ns)) {
        return fields_refuse(fields, "control_number", "must be up to 35 letters and digits");
    }
    credit->id = id_derive(money->ledger, wall_ns, rail_id);
    return true;
}

static u128 read_account(const json_t *creditor)
{
    const char *branch_text = json_text_of(creditor, "branch");
    const char *number_text = json_text_of(creditor, "number");
    char branch[BRANCH_BYTES] = "";
    char number[ACCOUNT_NUMBER_BYTES];
    bool has_no_branch = branch_text != NULL
                             ? branch_text[0] == '\0'
                             : fields_get(&(struct fields){.object = creditor}, "branch") == NULL;
    bool is_readable =
        (has_no_branch || (branch_text != NULL && branch_read(branch_text, branch) == NULL)) &&
        number_text != NULL && account_number_read(number_text, number) == NULL;
    return is_readable ? id_of_account(branch, number) : 0;
}

/* The money has settled, so nothing but its id and amount can keep it out of the books. */
bool credit_read(struct credit *credit, struct inbox_message *message, const struct money *money)
{
    *credit = (struct credit){.message = message,
                              .kind = message->event[0] == 'p' ? PAYMENT_PIX : PAYMENT_TED};
    credit->is_return = strstr(message->event, ".returned") != NULL;
    message->state = &credit->errand;
    struct fields fields = {message->json, "", &credit->errand.denial};
    struct fields creditor = {.prefix = "creditor."};
    if (!read_id(credit, &fields, money) ||
        !fields_amount(&fields, "amount", REQUIRED, &credit->amount) ||
        (!credit->is_return && !fields_object(&fields, "creditor", &creditor))) {
        return flow_fail_message(message, &credit->errand);
    }
    if (credit->is_return) {
        const char *name = json_text_of(message->json, credit->kind == PAYMENT_PIX ? "end_to_end_id"
                                                                                   : "payment_id");
        credit->original_name = name != NULL && strlen(name) < UUID_TEXT_BYTES ? name : NULL;
        credit->digest = id_hash("return", name != NULL ? name : "");
        return true;
    }
    credit->creditor = creditor.object;
    credit->digest = credit->account = read_account(creditor.object);
    return true;
}

static bool read_credit(struct inbox_message *message, struct arena *arena, void *money)
{
    return credit_read(arena_allocate(arena, sizeof(struct credit)), message, money);
}

static json_t *copy_texts(const json_t *from, const char *const *names)
{
    json_t *copy = json_object();
    for (; *names != NULL; names++) {
        json_t *value = json_object_get(from, *names);
        if (json_is_string(value) && json_string_length(value) <= ECHOED_BYTES_MAX) {
            json_object_set_nocheck(copy, *names, value);
        }
    }
    return copy;
}

static json_t *describe(const struct credit *credit)
{
    static const char *const own[] = {"description", "txid", "settled_at", NULL};
    static const char *const party[] = {"ispb",   "branch", "number", "account_type",
                                        "tax_id", "name",   NULL};
    const json_t *message = credit->message->json;
    json_t *details = copy_texts(message, own);
    json_object_set_new_nocheck(details, "debtor",
                                copy_texts(json_object_get(message, "debtor"), party));
    json_object_set_new_nocheck(details, "creditor", copy_texts(credit->creditor, party));
    charge_name(details, credit->brcode_id);
    return details;
}

const char *credit_find_obstacle(const struct wallet *wallet, const json_t *creditor)
{
    const char *ispb = json_text_of(creditor, "ispb");
    const char *given_tax_id = json_text_of(creditor, "tax_id");
    char tax_id[TAX_ID_BYTES];
    if (wallet == NULL || (ispb != NULL && strcmp(ispb, wallet->ispb) != 0)) {
        return "wallet_not_found";
    }
    if (given_tax_id != NULL &&
        (tax_id_read_shape(given_tax_id, tax_id) != NULL || strcmp(tax_id, wallet->tax_id) != 0)) {
        return "tax_id_mismatch";
    }
    if (wallet_is_full(wallet)) {
        return "wallet_full";
    }
    return wallet->state == WALLET_ACTIVE    ? NULL
           : wallet->state == WALLET_BLOCKED ? "wallet_blocked"
                                             : "wallet_closed";
}

/* Gives the return its origin, if it fits one. Says why the money cannot go to that payment's
 * wallet, or NULL. A return may overtake the verdict that settles its original. */
static const char *fit_return(struct desk *desk, const struct payment *original,
                              struct payment *payment)
{
    if (original == NULL || original->inbound || original->kind != payment->kind ||
        original->wallet == NULL || original->other_wallet != NULL || original->origin != 0) {
        return "original_not_found";
    }
    enum payment_state fate = payment_fate(original);
    if (fate != PAYMENT_SETTLED && fate != PAYMENT_PROCESSING && fate != PAYMENT_REVIEW) {
        return "original_not_paid";
    }
    if (payment->amount > return_left(desk, original)) {
        return "return_exceeds_original";
    }
    if (payment->kind == PAYMENT_TED && payment->amount != original->amount) {
        return "partial_return";
    }
    payment->origin = original->id;
    return credit_find_obstacle(original->wallet, NULL);
}

static void take_return(struct desk *desk, const struct credit *credit, struct payment *payment)
{
    static const char *const own[] = {"description", "settled_at", NULL};
    const struct payment *original = desk_payment(desk, DESK_PAYMENT_ID, credit->original_id);
    payment->reason = fit_return(desk, original, payment);
    payment->wallet = payment->reason == NULL ? original->wallet : NULL;

    const char *reason = json_text_of(credit->message->json, "reason");
    json_t *facts = payment->origin != 0 ? json_loads(original->details, 0, NULL) : NULL;
    json_t *details = copy_texts(credit->message->json, own);
    json_object_update_new(
        details,
        json_pack("{s:s*, s:s, s:O*, s:O*}",
                  credit->kind == PAYMENT_PIX ? "original_end_to_end_id" : "named_payment_id",
                  credit->kind == PAYMENT_PIX || facts == NULL ? credit->original_name : NULL,
                  "return_reason",
                  reason != NULL && strlen(reason) <= ECHOED_BYTES_MAX ? reason : "unknown",
                  "debtor", json_object_get(facts, "creditor"), "creditor",
                  json_object_get(facts, "debtor")));
    desk_set_details(desk, payment, details);
    json_decref(facts);
}

static void take_credit(struct desk *desk, const struct credit *credit, struct payment *payment)
{
    struct wallet *wallet = desk_wallet(desk, DESK_WALLET_ACCOUNT, credit->account);
    payment->reason = credit_find_obstacle(wallet, credit->creditor);
    payment->wallet = payment->reason == NULL ? wallet : NULL;
    desk_set_details(desk, payment, describe(credit));
}

/* To the payment's wallet or, if it has none, to suspense. */
static void add_legs(struct posting *posting, const struct money *money)
{
    struct payment *payment = posting->payment;
    bool is_pix = payment->kind == PAYMENT_PIX;
    const struct chart_rail *rail = is_pix ? &chart_pix : &chart_ted;
    int64_t fee = fee_of(is_pix ? &money->fees.pix_in : &money->fees.ted_in, payment->amount);
    enum chart_code in = rail->in;
    if (payment->origin != 0) {
        in = is_pix ? CODE_PIX_RETURN_IN : CODE_TED_RETURN_IN;
        fee = 0;
    }
    payment->fee = payment->wallet == NULL ? 0 : fee < payment->amount ? fee : payment->amount;
    posting_add(posting, rail->backing, payment->amount, LEG_SINGLE);
    posting_add(posting, rail->from_rail, payment->amount, LEG_SINGLE);
    posting_add(posting, payment->wallet != NULL ? in : rail->suspense, payment->amount,
                LEG_SINGLE);
    posting_add(posting, rail->in_fee, payment->fee, LEG_SINGLE);
    posting_add_splits(posting, &money->fees, payment->fee);
    posting_add(posting, CODE_MIRROR_IN, money->settings->mirror_legs ? payment->amount : 0,
                LEG_SINGLE);
}

void credit_divert_to_suspense(struct desk *desk, struct payment *payment)
{
    struct posting posting = {.payment = payment};
    payment->wallet = NULL;
    payment->reason = "ledger_refused";
    add_legs(&posting, desk->money);
    posting_reopen(desk, &posting, PAYMENT_SUSPENDED);
}

static u128 find_original(struct desk *desk, const struct credit *credit)
{
    u128 id = 0;
    struct db_rows rows;
    if (credit->kind == PAYMENT_TED) {
        return id_parse(credit->original_name, &id) ? id : 0;
    }
    bool is_found = DB_QUERY(desk->transaction, &rows,
                             "SELECT id FROM lastro.payments WHERE rail_id = $1 AND NOT inbound",
                             DB_TEXT(credit->original_name)) &&
                    rows.count > 0;
    return is_found ? db_id(&rows, 0, 0) : 0;
}

void credit_want(struct desk *desk, const struct credit *credit)
{
    desk_want(desk, DESK_PAYMENT_ID, credit->id);
    desk_want(desk, DESK_WALLET_ACCOUNT, credit->account);
}

static void ask(struct desk *desk, struct errand *errand)
{
    if (credit_of(errand)->original_name != NULL) {
        credit_of(errand)->original_id = find_original(desk, credit_of(errand));
        desk_want(desk, DESK_PAYMENT_ID, credit_of(errand)->original_id);
    }
    credit_want(desk, credit_of(errand));
}

static void study(struct desk *desk, struct errand **errands, uint32_t count)
{
    struct charge_search search = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct credit *credit = credit_of(errands[i]);
        charge_search_add(&search, desk_wallet(desk, DESK_WALLET_ACCOUNT, credit->account),
                          json_text_of(credit->message->json, "txid"), &credit->brcode_id);
    }
    charge_search_run(&search, desk);
}

static void decide(struct desk *desk, struct errand *errand)
{
    const struct credit *credit = credit_of(errand);
    errand->payment = desk_payment(desk, DESK_PAYMENT_ID, credit->id);
    errand->is_repeat = errand->payment != NULL;
    if (errand->is_repeat) {
        if (adoption_is_bare(errand->payment) && errand->payment->amount == credit->amount) {
            adoption_complete(desk, errand->payment, credit->message->id, credit->digest);
            if (!credit->is_return) {
                desk_add_details(desk, errand->payment, describe(credit));
            }
        }
        return;
    }
    struct payment *payment = desk_draft(desk, credit->id, credit->kind, credit->amount);
    payment->inbound = true;
    payment->rail_id = credit->message->id;
    payment->digest = credit->digest;
    (credit->is_return ? take_return : take_credit)(desk, credit, payment);

    /* Anything but a plain no asks for it: a block can be released, but spent money is gone. */
    const json_t *caution = json_object_get(credit->message->json, "cautionary_block");
    struct posting posting = {.payment = payment,
                              .is_cautious = caution != NULL && !json_is_null(caution) &&
                                             !json_is_false(caution)};
    add_legs(&posting, desk->money);
    posting_open(desk, &posting, payment->wallet != NULL ? PAYMENT_RECEIVED : PAYMENT_SUSPENDED,
                 NULL);
    errand->payment = payment;
}

/* Last, because the payment may have taken its amount from a chain that the ledger already had. */
static void review(struct errand *errand)
{
    const struct credit *credit = credit_of(errand);
    const struct payment *payment = errand->payment;
    if (payment->amount != credit->amount || payment->digest != credit->digest ||
        payment->rail_id == NULL || strcmp(payment->rail_id, credit->message->id) != 0) {
        deny(&errand->denial, 422, "conflicting_duplicate",
             "a credit with this id and another amount or creditor has been made");
    }
}

static bool apply(struct inbox_batch *batch, void *money)
{
    static const struct flow flow = {.ask = ask,
                                     .study = study,
                                     .decide = decide,
                                     .review = review,
                                     .names_wallets = true,
                                     .is_unordered = true};
    return flow_apply_messages(money, &flow, batch);
}

void credit_add_handlers(struct inbox *inbox, struct money *money)
{
    static const char *const events[][2] = {{"pix.credited", "end_to_end_id"},
                                            {"ted.credited", "control_number"},
                                            {"pix.returned", "return_id"},
                                            {"ted.returned", "control_number"}};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        inbox_add_handler(
            inbox, &(struct inbox_handler){events[i][0], events[i][1], read_credit, apply, money});
    }
}
