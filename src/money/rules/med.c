#include "money/rules/med.h"

#include <sql.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "brazil/amount.h"
#include "money/ids.h"
#include "money/listing.h"
#include "money/order.h"
#include "money/posting.h"

enum { EXPIRIES_MAX = 256 };

static struct med_order *order_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct med_order, errand);
}

bool med_read(struct med_order *order, const json_t *body, const char *principal,
              const char *idempotency_key)
{
    static const char *const members[] = {
        [MED_OPEN] = "payment_id amount amount_centavos reason",
        [MED_CONFIRM] = "reason",
        [MED_REFUND] = "amount amount_centavos return_reason description reason",
        [MED_RELEASE] = "reason",
    };
    struct fields fields = {body, "", &order->errand.denial};
    bool creates = order->verb == MED_OPEN || order->verb == MED_REFUND;
    order->digest = json_digest(body) ^ order->block_id;
    order->terms.is_refund = true;
    return (!creates ||
            fields_idempotency_key(principal, idempotency_key, &order->key, fields.denial)) &&
           fields_allow(&fields, members[order->verb]) &&
           fields_id(&fields, "payment_id", order->verb == MED_OPEN ? REQUIRED : OPTIONAL,
                     &order->payment_id) &&
           return_read_terms(&order->terms, &fields) &&
           action_read(&order->action, &fields, principal);
}

/* Plans a chain of one leg between the block's wallet and the blocked account. A block with no id
 * stands for all of its wallet's. */
static struct payment *move(struct desk *desk, const struct block *block, enum chart_code code,
                            int64_t amount)
{
    if (amount <= 0) {
        return NULL;
    }
    struct payment *payment = desk_draft(desk, id_make(desk->now_ns), PAYMENT_MED, amount);
    payment->wallet = block->wallet;
    payment->origin = block->payment;
    desk_set_details(desk, payment,
                     json_pack("{s:o*, s:s}", "block_id",
                               block->id != 0 ? listing_json_id(block->id) : NULL, "description",
                               chart_find_leg(code).description));
    struct posting posting = {.payment = payment};
    struct denial never;
    posting_add(&posting, code, amount, LEG_SINGLE);
    ASSERT(posting_open(desk, &posting, PAYMENT_SETTLED, &never));
    return payment;
}

void med_sweep(struct desk *desk, struct wallet *wallet)
{
    int64_t owed = wallet != NULL ? wallet->standing.owed : 0;
    if (owed == 0 || desk->halted != NULL) {
        return;
    }
    /* Or the guard would hold the claims against the very money that answers them. */
    wallet->withheld -= owed;
    int64_t wanted = owed - wallet->standing.filling;
    int64_t at_hand = wallet_spendable(wallet);
    struct payment *payment = move(desk, &(struct block){.wallet = wallet}, CODE_MED_FILL,
                                   wanted < at_hand ? wanted : at_hand);
    wallet->withheld += owed;
    if (payment != NULL) {
        payment->due_ns = desk->now_ns; /* No request waits for it, so recovery sends it. */
    }
}

static bool find_repeat(struct desk *desk, struct med_order *order)
{
    struct db_rows rows;
    if (!DB_QUERY(desk->transaction, &rows, "SELECT id, digest FROM lastro.blocks WHERE key = $1",
                  DB_ID(order->key)) ||
        rows.count == 0) {
        return false;
    }
    order->block_id = db_id(&rows, 0, 0);
    order->errand.is_repeat = true;
    if (db_id(&rows, 0, 1) != order->digest) {
        deny_for_conflict(&order->errand.denial);
    }
    return true;
}

/* Gives the block its claim. One that was cautionary frees what it has beyond that, and any other
 * takes what the wallet has. */
static bool claim(struct desk *desk, struct med_order *order, struct block *block, int64_t amount)
{
    int64_t spendable = desk->halted == NULL ? wallet_spendable(block->wallet) : 0;
    int64_t excess = block->funded - amount;
    block->amount = block->refunding + block->refunded + amount;
    block->is_fraud = true;
    block->key = order->key;
    block->digest = order->digest;
    block->expires_ns = desk->now_ns + desk->money->settings->med_fraud_days * NS_PER_DAY;
    int64_t more_owed = block_owed(block) - block->counted_owed;
    if (more_owed > 0) {
        /* First, or the guard would hold the claim against the very money that answers it. */
        order->errand.payment =
            move(desk, block, CODE_MED_BLOCK, more_owed < spendable ? more_owed : spendable);
    } else if (excess > 0 && desk->halted != NULL) {
        return deny_for_halt(&order->errand.denial, desk->halted);
    } else {
        block->funded -= excess > 0 ? excess : 0;
        if (!block_count(block, &order->errand.denial)) {
            return false;
        }
        order->errand.payment = move(desk, block, CODE_MED_EXCESS, excess);
    }
    order->block_id = block->id;
    block_save(desk, block, "block.opened");
    return true;
}

static bool open_block(struct desk *desk, struct med_order *order)
{
    struct denial *denial = &order->errand.denial;
    const struct payment *original = desk_payment(desk, DESK_PAYMENT_ID, order->payment_id);
    if (original == NULL) {
        return deny_for_unknown_payment(denial);
    }
    struct wallet *wallet = return_receiver(original);
    if (wallet == NULL || original->kind != PAYMENT_PIX) {
        return deny(denial, 422, "not_returnable", "it is not a Pix that a wallet here received");
    }
    if (wallet->state == WALLET_CLOSED) {
        return outbound_check_wallet(wallet, denial);
    }
    struct block *block = block_find_active(desk, wallet, original->id);
    if (block != NULL && block->is_fraud) {
        deny(denial, 409, "already_blocked", "this Pix has a fraud block that is active");
        denial->fact_name = "block_id";
        id_to_text(block->id, denial->fact);
        return false;
    }
    int64_t amount = order->terms.amount;
    return return_check(desk, original, &amount, denial) &&
           claim(desk, order,
                 block != NULL ? block
                               : block_draft(desk, id_make(desk->now_ns), wallet, original->id),
                 amount);
}

static bool check_active(const struct block *block, struct denial *denial)
{
    return block->state == BLOCK_ACTIVE ||
           deny(denial, 409, "block_ended", "the block is %s", block_state_names[block->state]);
}

/* From now on it watches the wallet for as long as its Pix may be refunded. */
static void confirm(struct desk *desk, struct block *block)
{
    const struct payment *original = desk_payment(desk, DESK_PAYMENT_ID, block->payment);
    uint64_t end_ns = (original != NULL ? return_settled_ns(original) : block->created_ns) +
                      desk->money->settings->med_monitoring_days * NS_PER_DAY;
    if (!block->is_confirmed) {
        block->is_confirmed = block->is_fraud = true;
        block->expires_ns = end_ns > block->expires_ns ? end_ns : block->expires_ns;
        block_save(desk, block, "block.confirmed");
    }
}

static bool refund(struct desk *desk, struct med_order *order, const struct block *block)
{
    struct errand *errand = &order->errand;
    struct payment *original = desk_payment(desk, DESK_PAYMENT_ID, block->payment);
    struct return_terms terms = order->terms;
    /* Money may be withheld and have filled nothing, as when it came while debits were stopped. */
    int64_t owed = block_owed(block);
    int64_t unswept = wallet_spendable(block->wallet) + owed;
    int64_t at_hand = block->funded + (unswept < 0 ? 0 : unswept < owed ? unswept : owed);
    terms.amount = terms.amount != 0 ? terms.amount : at_hand;
    terms.reason = terms.reason != NULL ? terms.reason : "FR01";
    if (original == NULL) {
        return deny(&errand->denial, 422, "not_returnable", "the block names no Pix");
    }
    if (at_hand == 0 || terms.amount > at_hand) {
        deny(&errand->denial, 422, "too_little_blocked", "the block has less than that to refund");
        errand->denial.fact_name = "refundable";
        amount_format(at_hand, errand->denial.fact);
        return false;
    }
    errand->payment = return_send(desk, original, &terms, order->key, &errand->denial);
    if (errand->payment == NULL) {
        return false;
    }
    errand->payment->digest = order->digest;
    struct block *changed = block_find(desk, block->id);
    if (changed != NULL) {
        confirm(desk, changed);
    }
    return true;
}

static bool end_block(struct desk *desk, struct errand *errand, struct block *block,
                      enum block_state state)
{
    bool is_release = state == BLOCK_RELEASED;
    int64_t funded = block->funded;
    if (desk->halted != NULL) {
        return deny_for_halt(&errand->denial, desk->halted);
    }
    block->state = state;
    block->funded = 0;
    if (!block_count(block, &errand->denial)) {
        return false;
    }
    errand->payment = move(desk, block, is_release ? CODE_MED_RELEASE : CODE_MED_EXPIRY, funded);
    block_save(desk, block, is_release ? "block.released" : "block.expired");
    return true;
}

/* Whether it did something. */
static bool act_on_block(struct desk *desk, struct med_order *order)
{
    struct errand *errand = &order->errand;
    struct block *block = block_find(desk, order->block_id);
    if (block == NULL) {
        return deny(&errand->denial, 404, "block_not_found", "there is no such block");
    }
    errand->is_repeat = (order->verb == MED_RELEASE && block->state == BLOCK_RELEASED) ||
                        (order->verb == MED_CONFIRM && block->is_confirmed) ||
                        (order->verb == MED_EXPIRE && block->expires_ns > desk->now_ns);
    if (errand->is_repeat || !check_active(block, &errand->denial)) {
        return false;
    }
    if (order->verb == MED_CONFIRM) {
        confirm(desk, block);
        return true;
    }
    return order->verb == MED_REFUND
               ? refund(desk, order, block)
               : end_block(desk, errand, block,
                           order->verb == MED_RELEASE ? BLOCK_RELEASED : BLOCK_EXPIRED);
}

/* A block's wallet and payment never change, so they can be read before the locks. */
static void survey(struct desk *desk, struct errand **errands, uint32_t count)
{
    struct db_array ids = {0};
    struct db_rows rows;
    for (uint32_t i = 0; i < count; i++) {
        db_array_add_id(&ids, order_of(errands[i])->block_id);
    }
    bool is_read =
        DB_QUERY(desk->transaction, &rows,
                 "SELECT wallet, payment FROM lastro.blocks WHERE id = ANY ($1)", DB_UUIDS(&ids));
    for (uint32_t row = 0; is_read && row < rows.count; row++) {
        desk_want(desk, DESK_WALLET_SERIAL, (u128)db_integer(&rows, row, 0));
        desk_want(desk, DESK_PAYMENT_ID, db_id(&rows, row, 1));
    }
    db_array_release(&ids);
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct med_order *order = order_of(errand);
    desk_want(desk, DESK_PAYMENT_ID, order->payment_id);
    desk_want(desk, DESK_PAYMENT_KEY, order->verb == MED_REFUND ? order->key : 0);
}

static void decide(struct desk *desk, struct errand *errand)
{
    static const char *const names[] = {"block.open", "block.confirm", "block.refund",
                                        "block.release"};
    struct med_order *order = order_of(errand);
    if ((order->verb == MED_OPEN && find_repeat(desk, order)) ||
        (order->verb == MED_REFUND && flow_find_repeat(desk, errand, order->key, order->digest))) {
        return;
    }
    if ((order->verb == MED_OPEN ? open_block : act_on_block)(desk, order) &&
        order->verb != MED_EXPIRE) {
        action_record_on(desk, &order->action, names[order->verb], order->block_id);
    }
}

/* A block stands, as an obligation, even if the ledger had less for it to take than the records. */
static void review(struct errand *errand)
{
    if (errand->payment != NULL && order_of(errand)->verb != MED_OPEN) {
        order_review(errand);
    }
}

const struct flow med_flow = {.survey = survey, .ask = ask, .decide = decide, .review = review};

bool med_expire_due(const struct money *money, struct db *db)
{
    struct workplace workplace = {.money = money, .db = db, .bulk = true};
    struct db_rows due;
    if (!DB_READ(db, &due, sql_money_rules_due_blocks, DB_TIME(money_now_ns(money)),
                 DB_INTEGER(EXPIRIES_MAX)) ||
        due.count == 0) {
        return false;
    }
    struct med_order *orders = arena_allocate(&workplace.arena, due.count * sizeof *orders);
    struct errand *errands[EXPIRIES_MAX];
    for (uint32_t row = 0; row < due.count; row++) {
        orders[row] = (struct med_order){.verb = MED_EXPIRE, .block_id = db_id(&due, row, 0)};
        errands[row] = &orders[row].errand;
    }
    flow_run(&workplace, &med_flow, errands, due.count);
    bool has_more = due.count == EXPIRIES_MAX && errands[0]->denial.code == NULL;
    arena_release(&workplace.arena);
    return has_more;
}
