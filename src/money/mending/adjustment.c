/* An adjustment is a payment of its own kind. remedy.h has its legs. */
#include "base/memory.h"
#include "money/ids.h"
#include "money/listing.h"
#include "money/mending/mending.h"
#include "money/mending/remedy.h"
#include "money/order.h"

enum { WORD_CHARACTERS_MAX = 64 };

struct adjustment {
    struct mend mend;

    /* For a finding. */
    int64_t number;
    struct remedy remedy;
    bool has_sent_direct;

    /* Without one. */
    u128 wallet_id;
    int64_t account; /* Of the chart. */
    int64_t amount;  /* Negative for a debit. */
};

static struct adjustment *adjustment_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct adjustment, mend.errand);
}

static bool read_for_finding(struct adjustment *adjustment, const struct fields *fields)
{
    bool keeps_records = false;
    adjustment->number = json_integer_value(fields_get(fields, "finding"));
    if (adjustment->number <= 0) {
        return fields_refuse(fields, "finding", "must be a finding's number");
    }
    if (fields_get(fields, "keep") != NULL) {
        if (!fields_either(fields, "keep", "records", "ledger", &keeps_records)) {
            return false;
        }
        adjustment->remedy.keep = keeps_records ? KEEP_RECORDS : KEEP_LEDGER;
    }
    return fields_boolean(fields, "write_off", &adjustment->remedy.writes_off);
}

static bool read_account(struct adjustment *adjustment, const struct fields *fields)
{
    const char *name = NULL;
    if (!fields_text(fields, "account", OPTIONAL, WORD_CHARACTERS_MAX, &name) ||
        !fields_id(fields, "wallet_id", name == NULL ? REQUIRED : OPTIONAL,
                   &adjustment->wallet_id)) {
        return false;
    }
    for (int64_t account = -1; name != NULL && account > -CHART_ACCOUNTS_MAX; account--) {
        const char *known = chart_account_name(account);
        if (known != NULL && strcmp(known, name) == 0 && account != CHART_SINK &&
            account != CHART_ANCHOR) {
            adjustment->account = account;
        }
    }
    return name == NULL || (adjustment->account != 0 && adjustment->wallet_id == 0) ||
           fields_refuse(fields, "account",
                         "must name an account of the chart, instead of a wallet_id");
}

static bool read_adjustment(struct adjustment *adjustment, const struct mend_request *request)
{
    struct mend *mend = &adjustment->mend;
    struct fields fields = {request->body, "", &mend->errand.denial};
    if (fields_get(&fields, "finding") != NULL) {
        return mend_read(mend, request, "finding keep write_off reason dry_run") &&
               read_for_finding(adjustment, &fields) && mend_read_key(mend, request);
    }
    bool is_credit = false;
    if (!mend_read(mend, request,
                   "finding wallet_id account entry amount amount_centavos reason dry_run") ||
        !read_account(adjustment, &fields) ||
        !fields_either(&fields, "entry", "credit", "debit", &is_credit) ||
        !fields_amount(&fields, "amount", REQUIRED, &adjustment->amount)) {
        return false;
    }
    adjustment->amount *= is_credit ? 1 : -1;
    return mend_read_key(mend, request);
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct adjustment *adjustment = adjustment_of(errand);
    desk_want(desk, DESK_PAYMENT_KEY, adjustment->mend.key);
    desk_want(desk, DESK_WALLET_ID, adjustment->wallet_id);
    remedy_want(desk, &adjustment->remedy);
}

static bool plan_by_hand(struct desk *desk, const struct adjustment *adjustment,
                         struct posting *posting, struct denial *denial)
{
    struct payment *payment = posting->payment;
    struct wallet *wallet = desk_wallet(desk, DESK_WALLET_ID, adjustment->wallet_id);
    if (adjustment->account == 0 && (wallet == NULL || wallet->state == WALLET_CLOSED)) {
        return outbound_check_wallet(wallet, denial);
    }
    payment->wallet = wallet;
    payment->amount = adjustment->amount < 0 ? -adjustment->amount : adjustment->amount;
    remedy_add_legs(posting, 0, wallet != NULL ? wallet->serial : adjustment->account,
                    adjustment->amount, LEG_SINGLE);
    return true;
}

/* Locks the finding, which may have no wallet whose lock would keep two operators apart. */
static bool claim_finding(struct desk *desk, struct adjustment *adjustment, struct denial *denial)
{
    struct db_rows rows;
    DB_QUEUE(desk->transaction, NULL, "SELECT FROM lastro.findings WHERE number = $1 FOR UPDATE",
             DB_INTEGER(adjustment->number));
    if (!DB_QUERY(desk->transaction, &rows, "SELECT * FROM lastro.shown_findings WHERE number = $1",
                  DB_INTEGER(adjustment->number))) {
        return false;
    }
    struct finding finding = finding_read(&rows, 0);
    if (finding.amount != adjustment->remedy.finding.amount) {
        adjustment->remedy.recheck = RECHECK_GONE; /* A pass has changed it since it was checked. */
    }
    adjustment->remedy.finding = finding;
    if (finding.adjustment != 0 && finding.adjustment_state != PAYMENT_FAILED) {
        deny(denial, 409, "finding_adjusted", "the finding already has an adjustment");
        denial->fact_name = "payment_id";
        id_to_text(finding.adjustment, denial->fact);
        return false;
    }
    return finding.is_open || adjustment->has_sent_direct ||
           deny(denial, 409, "finding_closed", "the finding no longer holds");
}

static json_t *describe_account(const struct desk *desk, int64_t account)
{
    return account < 0 ? json_string(chart_account_name(account))
                       : listing_json_id(desk_wallet(desk, DESK_WALLET_SERIAL, (u128)account)->id);
}

static json_t *describe(const struct desk *desk, const struct adjustment *adjustment,
                        const struct posting *posting)
{
    json_t *legs = json_array();
    for (const struct leg *leg = posting->legs; leg < posting->legs + posting->count; leg++) {
        json_array_append_new(legs, json_pack("{s:o, s:o, s:o, s:b}", "debit",
                                              describe_account(desk, leg->debit), "credit",
                                              describe_account(desk, leg->credit), "amount",
                                              listing_json_amount(leg->amount), "records_only",
                                              leg->mode == LEG_NOTED));
    }
    return json_pack("{s:b, s:s, s:s, s:o*, s:o}", "system_reconstitution", true, "adjusted_by",
                     adjustment->mend.action.who, "adjustment_reason", adjustment->mend.action.why,
                     "finding", adjustment->number != 0 ? json_integer(adjustment->number) : NULL,
                     "legs", legs);
}

static bool open_chain(struct desk *desk, struct posting *posting, int64_t excused,
                       struct denial *denial)
{
    struct payment *payment = posting->payment;
    if (posting->count == 0) {
        desk_move(desk, payment, PAYMENT_PENDING);
        desk_move(desk, payment, PAYMENT_SETTLED);
        return true;
    }
    int64_t unused = 0;
    int64_t *withheld = payment->wallet != NULL ? &payment->wallet->withheld : &unused;
    *withheld -= excused;
    bool opened = posting_open(desk, posting, PAYMENT_SETTLED, denial);
    *withheld += excused;
    return opened;
}

static void decide(struct desk *desk, struct errand *errand)
{
    struct adjustment *adjustment = adjustment_of(errand);
    struct remedy *remedy = &adjustment->remedy;
    struct denial *denial = &errand->denial;
    if (flow_find_repeat(desk, errand, adjustment->mend.key, adjustment->mend.digest)) {
        return;
    }
    struct payment *payment = desk_draft(desk, id_make(desk->now_ns), PAYMENT_ADJUSTMENT, 0);
    payment->key = adjustment->mend.key;
    payment->digest = adjustment->mend.digest;
    struct posting posting = {.payment = payment};
    struct wallet *divergent = desk_wallet(desk, DESK_WALLET_SERIAL, (u128)remedy->finding.credit);
    const struct wallet before = divergent != NULL ? *divergent : (struct wallet){0};
    bool planned = adjustment->number == 0 ? plan_by_hand(desk, adjustment, &posting, denial)
                                           : claim_finding(desk, adjustment, denial) &&
                                                 remedy_plan(desk, remedy, &posting, denial);
    if (planned) {
        desk_set_details(desk, payment, describe(desk, adjustment, &posting));
    }
    if (!planned || !open_chain(desk, &posting, remedy->excused, denial)) {
        if (divergent != NULL) {
            *divergent = before;
        }
        return;
    }
    /* A transfer that is sent again is in the ledger now, so its finding simply clears. */
    if (adjustment->number != 0 && remedy->direct.id != remedy->finding.subject) {
        DB_QUERY(desk->transaction, NULL,
                 "UPDATE lastro.findings SET adjustment = $2 WHERE number = $1",
                 DB_INTEGER(adjustment->number), DB_ID(payment->id));
    }
    mend_record(desk, &adjustment->mend, "books.adjust", payment);
}

static const struct flow flow = {.ask = ask, .decide = decide, .review = order_review};

/* It is on the record before it is sent, and may be sent any number of times. */
static bool send_direct(struct workplace *workplace, struct adjustment *adjustment)
{
    struct denial *denial = &adjustment->mend.errand.denial;
    char subject[U128_TEXT_BYTES];
    u128_format(adjustment->remedy.finding.subject, subject);
    if (!action_commit(workplace->db, &adjustment->mend.action, money_now_ns(workplace->money),
                       "hold.mend", subject, denial)) {
        return false;
    }
    struct gateway_create_result result;
    bridge_create(workplace->money->bridge, LEDGER_CREATE_TRANSFERS, &adjustment->remedy.direct, 1,
                  &result, money_terms(workplace->db));
    if (result.outcome == GATEWAY_UNKNOWN) {
        deny_for_ledger(denial);
        denial->is_uncertain = true;
        return false;
    }
    adjustment->has_sent_direct = true;
    return result.outcome != GATEWAY_FAILED ||
           deny(denial, 422, "ledger_refused", "the ledger refused it: %s", result.reason);
}

static bool prepare(struct workplace *workplace, struct adjustment *adjustment)
{
    struct errand *errand = &adjustment->mend.errand;
    if (!remedy_load(&adjustment->remedy, workplace->money, workplace->db, adjustment->number,
                     &errand->denial)) {
        return false;
    }
    const struct finding *finding = &adjustment->remedy.finding;
    if (!finding_is_of_transfer(finding->kind) || finding->held == 0 ||
        adjustment->mend.is_dry_run) {
        return true;
    }
    workplace->is_rehearsal = true;
    flow_transact(workplace, &flow, &errand, 1);
    return errand->denial.code == NULL && (errand->is_repeat || send_direct(workplace, adjustment));
}

/* If this fails, the next pass does it. */
static void close_finding(const struct workplace *workplace, const struct finding *finding)
{
    struct check check = {.money = workplace->money, .db = workplace->db};
    check_close_stored(&check, finding);
    check_commit(&check, NULL, NULL);
    check_release(&check);
}

void mending_adjust(struct workplace *workplace, const struct mend_request *request,
                    struct errand *result)
{
    struct adjustment adjustment = {0};
    struct mend *mend = &adjustment.mend;
    if (read_adjustment(&adjustment, request) &&
        (adjustment.number == 0 || prepare(workplace, &adjustment))) {
        mend_run(workplace, &flow, mend);
    }
    *result = mend->errand;
    if (result->denial.code == NULL && !mend->is_dry_run && adjustment.remedy.finding.is_open &&
        result->payment->state == PAYMENT_SETTLED) {
        close_finding(workplace, &adjustment.remedy.finding);
    }
}
