#include "money/mending/remedy.h"

#include <sql.h>

#include "brazil/amount.h"
#include "money/balance.h"
#include "money/ids.h"
#include "money/mending/mend.h"
#include "money/reconcile/balances.h"
#include "money/returns.h"

/* Far above any payment, and far below an overflow. */
#define ADJUSTMENT_UNITS_MAX (1000 * AMOUNT_UNITS_MAX)

static int64_t magnitude(int64_t amount)
{
    return amount < 0 ? -amount : amount;
}

static bool load_suspended(struct remedy *remedy, struct db *db, struct denial *denial)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows,
                 "SELECT origin FROM lastro.payments "
                 "WHERE id = $1 AND NOT inbound AND wallet IS NULL AND kind IN ('pix', 'ted')",
                 DB_ID(remedy->finding.subject))) {
        return deny_for_database(denial, db);
    }
    remedy->suspended = rows.count > 0 ? db_id(&rows, 0, 0) : 0;
    return true;
}

bool remedy_load(struct remedy *remedy, const struct money *money, struct db *db, int64_t number,
                 struct denial *denial)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, "SELECT * FROM lastro.shown_findings WHERE number = $1",
                 DB_INTEGER(number))) {
        return deny_for_database(denial, db);
    }
    if (rows.count == 0) {
        return deny(denial, 404, "finding_not_found", "there is no such finding");
    }
    remedy->finding = finding_read(&rows, 0);
    if (finding_is_of_rail(remedy->finding.kind)) {
        return load_suspended(remedy, db, denial);
    }
    if (remedy->finding.kind != FINDING_DIVERGENT_WALLET) {
        return recheck_one(money, db, &remedy->finding, &remedy->recheck, denial);
    }
    struct wallet wallet = {0};
    if (!balance_find_wallet(db, remedy->finding.subject, &wallet, denial)) {
        return false;
    }
    remedy->wallet_version = wallet.version;
    return bridge_lookup(money->bridge, LEDGER_LOOKUP_ACCOUNTS, &wallet.ledger_account, 1,
                         &remedy->account, money_terms(db)) ||
           deny_for_ledger(denial);
}

void remedy_want(struct desk *desk, const struct remedy *remedy)
{
    const struct finding *finding = &remedy->finding;
    desk_want(desk, DESK_WALLET_SERIAL, finding->debit > 0 ? (u128)finding->debit : 0);
    desk_want(desk, DESK_WALLET_SERIAL, finding->credit > 0 ? (u128)finding->credit : 0);
    desk_want(desk, DESK_PAYMENT_ID, finding_is_of_rail(finding->kind) ? finding->subject : 0);
    desk_want(desk, DESK_PAYMENT_ID, remedy->suspended);
}

void remedy_add_legs(struct posting *posting, int64_t debit, int64_t credit, int64_t amount,
                     enum leg_mode mode)
{
    const int64_t sides[] = {amount < 0 ? credit : debit, CHART_SINK, amount < 0 ? debit : credit};
    for (size_t i = 0; i < 2 && amount != 0; i++) {
        if (sides[i] != 0 && sides[i + 1] != 0 && sides[i] != sides[i + 1]) {
            posting_add_leg(posting, (struct leg){sides[i], sides[i + 1], magnitude(amount),
                                                  CODE_ADJUSTMENT, .mode = (uint8_t)mode});
        }
    }
}

static struct wallet *wallet_of(const struct desk *desk, int64_t account)
{
    return account > 0 ? desk_wallet(desk, DESK_WALLET_SERIAL, (u128)account) : NULL;
}

static bool need_choice(const struct remedy *remedy, struct denial *denial)
{
    return remedy->keep != KEEP_UNSAID ||
           deny(denial, 422, "missing_field",
                "keep is missing: say whether the records or the ledger is right");
}

/* A restore loses an adjustment's noted legs and not its real ones, so the difference comes back
 * though the ledger has reversed it. */
static bool check_not_reversed(struct desk *desk, const struct payment *payment,
                               struct denial *denial)
{
    struct db_rows rows = {0};
    bool is_read = DB_QUERY(desk->transaction, &rows, sql_money_mending_adopted_reversal,
                            DB_INTEGER(payment->wallet != NULL ? payment->wallet->serial : 0),
                            DB_INTEGER(payment->amount));
    if (is_read && rows.count > 0) {
        deny(denial, 409, "finding_adjusted",
             "an adjustment adopted after a restore seems to have reversed it: keep the ledger");
        denial->fact_name = "payment_id";
        id_to_text(db_id(&rows, 0, 0), denial->fact);
    }
    return is_read && rows.count == 0;
}

/* The ledger has moved `amount` more than the records. */
static bool plan_difference(struct desk *desk, struct remedy *remedy, struct posting *posting,
                            int64_t amount, struct denial *denial)
{
    const struct finding *finding = &remedy->finding;
    struct payment *payment = posting->payment;
    /* The one that the ledger has favoured comes first. */
    struct wallet *favoured = wallet_of(desk, amount > 0 ? finding->credit : finding->debit);
    struct wallet *other = wallet_of(desk, amount > 0 ? finding->debit : finding->credit);
    payment->wallet = favoured != NULL ? favoured : other;
    payment->other_wallet = favoured != NULL ? other : NULL;
    if (amount == 0) {
        return true;
    }
    payment->amount = magnitude(amount);
    if (remedy->keep == KEEP_RECORDS) {
        if (!check_not_reversed(desk, payment, denial)) {
            return false;
        }
        remedy_add_legs(posting, finding->credit, finding->debit, amount, LEG_SINGLE);
        /* It takes only what the records never had, and the ledger guards the rest. */
        int64_t spendable = favoured != NULL ? wallet_spendable(favoured) : payment->amount;
        remedy->excused = spendable < payment->amount ? payment->amount - spendable : 0;
    }
    remedy_add_legs(posting, finding->debit, finding->credit, amount, LEG_NOTED);
    return need_choice(remedy, denial);
}

/* A wallet's row is only a summary of its entries and its holds, so it is put right first. */
static bool plan_wallet(struct desk *desk, struct remedy *remedy, struct posting *posting,
                        struct denial *denial)
{
    const struct finding *finding = &remedy->finding;
    struct wallet *wallet = wallet_of(desk, finding->credit);
    struct finding now = balances_compare(wallet, &remedy->account);
    struct db_rows rows;
    if (!DB_QUERY(desk->transaction, &rows, sql_money_mending_wallet_facts,
                  DB_INTEGER(wallet->serial), DB_INTEGER(finding->number))) {
        return false;
    }
    if (!db_is_null(&rows, 0, 0)) {
        return deny(denial, 409, "finding_has_cause", "mend its cause first: finding %lld",
                    (long long)db_integer(&rows, 0, 0));
    }
    if (wallet->version != remedy->wallet_version || wallet->in_flight > 0) {
        return deny(denial, 503, "wallet_busy", "the wallet is being paid or is paying: try again");
    }
    if (!db_boolean(&rows, 0, 1) || now.amount != finding->amount || now.held != finding->held) {
        return deny(denial, 409, "finding_not_current", "reconcile first, to find its cause");
    }
    int64_t settled = db_integer(&rows, 0, 2);
    int64_t reserved = db_integer(&rows, 0, 3);
    if (remedy->account.id == 0 || remedy->account.debits_pending != (u128)reserved) {
        return deny(denial, 422, "not_adjustable",
                    "the ledger lacks the wallet's account, or has other holds than its payments: "
                    "reconcile in full");
    }
    posting->payment->amount = magnitude(wallet->settled - settled);
    int64_t difference = now.amount + wallet->settled - settled;
    wallet->settled = settled;
    wallet->reserved = reserved;
    wallet->is_changed = true;
    return plan_difference(desk, remedy, posting, difference, denial);
}

static bool plan_void(struct desk *desk, struct remedy *remedy, struct denial *denial)
{
    char name[U128_TEXT_BYTES];
    u128_format(remedy->finding.subject, name);
    remedy->direct = (struct ledger_transfer){.id = id_hash("void", name),
                                              .pending_id = remedy->finding.subject,
                                              .flags = TRANSFER_VOID_PENDING_TRANSFER};
    /* After a restore it may be a forgotten payment's, which the rail has settled. */
    return mend_check_books(desk, denial);
}

/* The start or the end of a hold is sent again as it was, since other legs name it. */
static bool plan_resending(struct desk *desk, struct remedy *remedy, struct payment *payment,
                           struct denial *denial)
{
    u128 id = remedy->finding.subject;
    struct payment owner = {.id = id & ~(u128)ID_SLOT_MASK,
                            .wallet = payment->wallet,
                            .other_wallet = payment->other_wallet};
    struct db_rows rows = {0};
    DB_QUERY(desk->transaction, &rows,
             "SELECT legs FROM lastro.postings WHERE id BETWEEN $1 AND $2", DB_ID(owner.id),
             DB_ID(id | ID_SLOT_MASK));
    for (uint32_t row = 0; row < rows.count; row++) {
        uint32_t count = 0;
        struct leg *legs = legs_read(&rows, row, 0, desk->arena, &count);
        for (uint32_t i = 0; i < count; i++) {
            if (legs[i].slot == (uint8_t)id && legs[i].debit == remedy->finding.debit &&
                legs[i].credit == remedy->finding.credit) {
                owner.legs = &legs[i];
                owner.leg_count = 1;
                posting_write_transfers(desk->money->ledger, &owner, &remedy->direct);
            }
        }
    }
    return remedy->direct.id != 0 ||
           deny(denial, 409, "finding_not_current", "its record has changed: reconcile first");
}

static bool plan_hold(struct desk *desk, struct remedy *remedy, struct posting *posting,
                      struct denial *denial)
{
    const struct finding *finding = &remedy->finding;
    plan_difference(desk, remedy, posting, 0, denial);
    posting->payment->amount = magnitude(finding->held);
    if (finding->kind == FINDING_UNRECORDED_TRANSFER) {
        return deny(denial, 422, "not_adjustable",
                    "it ended a payment's hold behind the records: rebuild the ledger from them");
    }
    if (remedy->keep == KEEP_LEDGER) {
        return deny(denial, 422, "invalid_field", "keep can only be records, for a hold");
    }
    return finding->kind == FINDING_ORPHAN_HOLD
               ? plan_void(desk, remedy, denial)
               : plan_resending(desk, remedy, posting->payment, denial);
}

static bool check_write_off(const struct remedy *remedy, const struct wallet *wallet,
                            int64_t recoverable, struct denial *denial)
{
    if (wallet != NULL && (wallet->reserved > 0 || wallet->standing.blocked > 0)) {
        /* Written off, it would be the holder's to spend as soon as it was freed. */
        deny(denial, 422, "insufficient_balance",
             "the wallet has money held or blocked: end its payments, escrows and blocks first");
    } else if (!remedy->writes_off) {
        deny(denial, 422, "insufficient_balance",
             "the money has been spent: wait for more, or write_off what cannot be taken back");
    } else {
        return true;
    }
    denial->fact_name = "recoverable";
    amount_format(recoverable, denial->fact);
    return false;
}

/* Takes the excess from where the money is, and the rest from a credit's fee. Money that was never
 * there comes before any other claim on the wallet. */
static bool plan_taking_back(struct desk *desk, struct remedy *remedy, struct posting *posting,
                             const struct payment *holder, struct denial *denial)
{
    const struct wallet *wallet = holder->wallet;
    int64_t excess = -remedy->finding.amount;
    int64_t fee = holder->inbound ? holder->fee : 0;
    int64_t beyond = excess - (holder->amount - fee);
    int64_t owed = excess - (beyond <= 0 ? 0 : beyond < fee ? beyond : fee);
    int64_t there = wallet != NULL ? wallet->settled - wallet->reserved : return_left(desk, holder);
    int64_t taken = there >= owed ? owed : there > 0 ? there : 0;
    if (taken < owed && !check_write_off(remedy, wallet, taken, denial)) {
        return false;
    }
    remedy->excused = wallet != NULL ? wallet->withheld : 0;
    remedy_add_legs(posting, wallet != NULL ? wallet->serial : CHART_SUSPENSE, 0, taken,
                    LEG_SINGLE);
    remedy_add_legs(posting, CHART_FEES, 0, excess - owed, LEG_SINGLE);
    remedy_add_legs(posting, 0, CHART_RESERVE, excess, LEG_SINGLE);
    return true;
}

static bool deny_as_outdated(struct denial *denial)
{
    return deny(denial, 409, "finding_not_current", "it has changed or no longer holds: reconcile");
}

/* Under the locks, since the event that the finding was missing may have come at any time. */
static bool check_still_differs(struct desk *desk, const struct finding *finding,
                                struct denial *denial)
{
    struct db_rows rows;
    return DB_QUERY(desk->transaction, &rows,
                    "SELECT FROM lastro.judge_settlements(ARRAY[$1::uuid], NULL) "
                    "WHERE difference = $2",
                    DB_ID(finding->subject), DB_INTEGER(finding->amount)) &&
           (rows.count > 0 || deny_as_outdated(denial));
}

/* The rail is right. The ledger and the records agree with each other, so both move. */
static bool plan_settlement(struct desk *desk, struct remedy *remedy, struct posting *posting,
                            struct denial *denial)
{
    const struct finding *finding = &remedy->finding;
    struct payment *original = desk_payment(desk, DESK_PAYMENT_ID, finding->subject);
    struct payment *suspended = desk_payment(desk, DESK_PAYMENT_ID, remedy->suspended);
    struct payment *holder =
        suspended != NULL ? suspended : original; /* Says where the money is. */
    struct payment *payment = posting->payment;
    if (original == NULL && finding->amount > 0) {
        return deny(denial, 422, "not_adjustable",
                    "have the connector send the credit's event again, or post it yourself to "
                    "/v1/rail/events: it could still arrive after an adjustment");
    }
    if (original != NULL && (original->due_ns != 0 || holder->due_ns != 0)) {
        return deny(denial, 422, "not_adjustable", "the payment has not ended: settle it instead");
    }
    if (!check_still_differs(desk, finding, denial)) {
        return false;
    }
    payment->amount = magnitude(finding->amount);
    payment->origin = original != NULL ? original->id : 0;
    payment->wallet = holder != NULL ? holder->wallet : NULL;
    int64_t account = payment->wallet != NULL ? payment->wallet->serial : 0;
    if (holder != NULL && holder->state == PAYMENT_SUSPENDED) {
        account = CHART_SUSPENSE;
        payment->inbound = finding->amount > 0; /* See lastro.taken_from_suspense(). */
        desk_keep(desk, holder); /* Its version stops whoever is taking it out of suspense. */
    }
    if (holder != NULL && account != 0 && finding->amount < 0) {
        return plan_taking_back(desk, remedy, posting, holder, denial);
    }
    remedy_add_legs(posting, CHART_RESERVE, account, finding->amount, LEG_SINGLE);
    return true;
}

bool remedy_plan(struct desk *desk, struct remedy *remedy, struct posting *posting,
                 struct denial *denial)
{
    const struct finding *finding = &remedy->finding;
    remedy->direct.id = 0;
    remedy->excused = 0;
    if (magnitude(finding->amount) > ADJUSTMENT_UNITS_MAX) {
        return deny(denial, 422, "not_adjustable",
                    "the amount is more than the records can hold: rebuild the ledger from them");
    }
    if (finding_is_of_rail(finding->kind)) {
        return plan_settlement(desk, remedy, posting, denial);
    }
    if (finding->kind == FINDING_DIVERGENT_WALLET) {
        return plan_wallet(desk, remedy, posting, denial);
    }
    if (remedy->recheck == RECHECK_GONE) {
        return deny_as_outdated(denial);
    }
    if (remedy->recheck == RECHECK_UNSURE) {
        return deny(denial, 503, "account_busy",
                    "payments in flight hide the account's difference: reconcile, and try again");
    }
    return finding->held != 0 ? plan_hold(desk, remedy, posting, denial)
                              : plan_difference(desk, remedy, posting, finding->amount, denial);
}
