#include "money/rules/block.h"

#include <sql.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/json.h"
#include "brazil/amount.h"
#include "money/ids.h"
#include "money/listing.h"

enum { PAGE_SIZE = 64 };

const char *const block_state_names[] = {"active", "released", "refunded", "expired", NULL};

int64_t block_remaining(const struct block *block)
{
    return block->state == BLOCK_ACTIVE ? block->amount - block->refunding - block->refunded : 0;
}

int64_t block_owed(const struct block *block)
{
    int64_t owed = block_remaining(block) - block->funded;
    return owed > 0 ? owed : 0;
}

struct block *block_read(const struct db_rows *rows, uint32_t row, struct arena *arena)
{
    struct block *block = arena_allocate_zeroed(arena, sizeof *block);
    int column = 0;
    block->wallet = arena_allocate_zeroed(arena, sizeof *block->wallet);
    block->id = db_id(rows, row, column++);
    block->key = db_id(rows, row, column++);
    block->digest = db_id(rows, row, column++);
    block->payment = db_id(rows, row, column++);
    block->wallet->serial = db_integer(rows, row, column++);
    block->amount = db_integer(rows, row, column++);
    block->funded = db_integer(rows, row, column++);
    block->refunding = db_integer(rows, row, column++);
    block->refunded = db_integer(rows, row, column++);
    block->created_ns = db_time_ns(rows, row, column++);
    block->changed_ns = db_time_ns(rows, row, column++);
    block->expires_ns = db_time_ns(rows, row, column++);
    block->is_fraud = db_boolean(rows, row, column++);
    block->is_confirmed = db_boolean(rows, row, column++);
    const char *state = db_text(rows, row, column++);
    while (strcmp(block_state_names[block->state], state) != 0) {
        block->state++;
        ASSERT(block->state < BLOCK_STATE_COUNT);
    }
    block->wallet->id = db_id(rows, row, column);
    block->counted_funded = block->funded;
    block->counted_owed = block_owed(block);
    return block;
}

json_t *block_describe(const struct block *block)
{
    return json_pack(
        "{s:o, s:s, s:s, s:b, s:o, s:o*, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "id",
        listing_json_id(block->id), "kind", block->is_fraud ? "fraud" : "cautionary", "state",
        block_state_names[block->state], "confirmed", block->is_confirmed, "wallet_id",
        listing_json_id(block->wallet->id), "payment_id",
        block->payment != 0 ? listing_json_id(block->payment) : NULL, "amount",
        listing_json_amount(block->amount), "blocked", listing_json_amount(block->funded), "owed",
        listing_json_amount(block_owed(block)), "refunding", listing_json_amount(block->refunding),
        "refunded", listing_json_amount(block->refunded), "created_at",
        listing_json_instant(block->created_ns), "changed_at",
        listing_json_instant(block->changed_ns), "expires_at",
        listing_json_instant(block->expires_ns));
}

static struct block *take_row(struct desk *desk, const struct db_rows *rows, uint32_t row)
{
    if (row >= rows->count) {
        return NULL;
    }
    struct block *block = block_read(rows, row, desk->arena);
    block->wallet = desk_wallet(desk, DESK_WALLET_SERIAL, (u128)block->wallet->serial);
    return block->wallet != NULL ? block : NULL;
}

struct block *block_find(struct desk *desk, u128 id)
{
    struct db_rows rows;
    return DB_QUERY(desk->transaction, &rows, "SELECT * FROM lastro.shown_blocks WHERE id = $1",
                    DB_ID(id))
               ? take_row(desk, &rows, 0)
               : NULL;
}

struct block *block_find_active(struct desk *desk, const struct wallet *wallet, u128 payment)
{
    struct db_rows rows;
    return wallet != NULL &&
                   DB_QUERY(desk->transaction, &rows, sql_money_rules_find_active, DB_ID(payment))
               ? take_row(desk, &rows, 0)
               : NULL;
}

struct block *block_draft(struct desk *desk, u128 id, struct wallet *wallet, u128 payment)
{
    struct block *block = arena_allocate(desk->arena, sizeof *block);
    *block =
        (struct block){.id = id, .wallet = wallet, .payment = payment, .created_ns = desk->now_ns};
    return block;
}

bool block_count(struct block *block, struct denial *denial)
{
    struct wallet *wallet = block->wallet;
    struct wallet_standing *standing = &wallet->standing;
    int64_t more_owed = block_owed(block) - block->counted_owed;
    if (denial != NULL && more_owed < 0 && standing->owed + more_owed < standing->filling) {
        return deny(denial, 503, "block_busy", "money is on its way to the block: try again");
    }
    standing->owed += more_owed;
    wallet->withheld += more_owed;
    standing->blocked += block->funded - block->counted_funded;
    wallet->is_changed = true;
    block->counted_owed += more_owed;
    block->counted_funded = block->funded;
    return true;
}

void block_save(struct desk *desk, struct block *block, const char *event)
{
    block_count(block, NULL);
    block->changed_ns = desk->now_ns;
    DB_QUERY(desk->transaction, NULL, sql_money_rules_save_block, DB_ID(block->id),
             DB_ID(block->key), DB_ID(block->digest), DB_ID(block->payment),
             DB_INTEGER(block->wallet->serial), DB_INTEGER(block->amount),
             DB_INTEGER(block->funded), DB_INTEGER(block->refunding), DB_INTEGER(block->refunded),
             DB_TIME(block->created_ns), DB_TIME(block->changed_ns), DB_TIME(block->expires_ns),
             DB_BOOLEAN(block->is_fraud), DB_BOOLEAN(block->is_confirmed),
             DB_TEXT(block_state_names[block->state]));
    desk_announce_json(desk, event, block->id, block_describe(block));
}

void block_book_caution(struct desk *desk, const struct payment *payment, struct wallet *wallet,
                        int64_t amount)
{
    struct block *block = block_draft(desk, id_make(desk->now_ns), wallet, payment->id);
    block->amount = block->funded = amount;
    block->expires_ns = desk->now_ns + desk->money->settings->med_caution_hours * NS_PER_HOUR;
    block_save(desk, block, "block.opened");
}

static void save_shared(struct desk *desk, struct block *block)
{
    block_save(desk, block, block->state == BLOCK_ACTIVE ? "block.changed" : "block.released");
}

/* Shares out the amount among the blocks that the statement finds, oldest first. `change` must take
 * all that it can, so that the statement does not find that block again. Returns what is left. */
static int64_t share_out(struct desk *desk, const char *sql, const struct wallet *wallet,
                         int64_t amount, int64_t (*change)(struct block *block, int64_t most))
{
    struct db_rows rows = {.count = PAGE_SIZE};
    while (amount > 0 && rows.count == PAGE_SIZE &&
           DB_QUERY(desk->transaction, &rows, sql, DB_INTEGER(wallet->serial),
                    DB_INTEGER(PAGE_SIZE))) {
        for (uint32_t row = 0; row < rows.count && amount > 0; row++) {
            struct block *block = take_row(desk, &rows, row);
            amount -= change(block, amount);
            save_shared(desk, block);
        }
    }
    return amount;
}

static int64_t fill(struct block *block, int64_t most)
{
    int64_t amount = block_owed(block) < most ? block_owed(block) : most;
    block->funded += amount;
    return amount;
}

static int64_t drain(struct block *block, int64_t most)
{
    int64_t amount = block->funded < most ? block->funded : most;
    block->funded -= amount;
    block->amount -= amount;
    block->state = block->amount == 0 ? BLOCK_RELEASED : BLOCK_ACTIVE;
    return amount;
}

/* For money that the ledger has blocked, and the records know no reason for. */
static void keep_stray(struct desk *desk, const struct payment *payment, struct wallet *wallet,
                       u128 pix, int64_t amount)
{
    struct block *block = block_find_active(desk, wallet, pix);
    block = block != NULL ? block : block_draft(desk, id_make(desk->now_ns), wallet, pix);
    block->amount += amount;
    block->funded += amount;
    block->is_fraud = true;
    uint64_t end_ns = desk->now_ns + desk->money->settings->med_fraud_days * NS_PER_DAY;
    block->expires_ns = end_ns > block->expires_ns ? end_ns : block->expires_ns;
    block_save(desk, block, "block.opened");
    desk_alert(desk, "unknown_block", "the ledger has blocked money that no block asks for",
               payment, wallet);
}

void block_book_fill(struct desk *desk, const struct payment *payment, struct wallet *wallet,
                     const struct leg *leg)
{
    int64_t left = share_out(desk, sql_money_rules_owed_blocks, wallet, leg->amount, fill);
    if (left > 0) {
        keep_stray(desk, payment, wallet, leg->code == CODE_MED_BLOCK ? payment->origin : 0, left);
    }
}

/* The block that planned the payment, and how much of its claim a return answers. */
static u128 recall(const struct payment *payment, int64_t *claimed)
{
    json_t *details = json_loads(payment->details, 0, NULL);
    const char *text = json_text_of(details, "block_amount");
    u128 id = 0;
    if (text == NULL || !amount_parse(text, claimed)) {
        *claimed = 0;
    }
    bool has_block = id_parse(json_text_of(details, "block_id"), &id);
    json_decref(details);
    return has_block ? id : 0;
}

void block_book_outflow(struct desk *desk, const struct payment *payment, const struct leg *leg)
{
    int64_t claimed = 0;
    if (recall(payment, &claimed) != 0) {
        return;
    }
    /* It was found in the ledger, so no block has given it up yet. */
    int64_t left = leg->amount;
    struct block *block = block_find_active(desk, payment->wallet, payment->origin);
    if (block != NULL) {
        left -= drain(block, left);
        if (block->funded == 0 && (leg->code == CODE_MED_RELEASE || leg->code == CODE_MED_EXPIRY)) {
            block->state = BLOCK_RELEASED;
        }
        save_shared(desk, block);
    }
    share_out(desk, sql_money_rules_funded_blocks, payment->wallet, left, drain);
    desk_alert(desk, "unknown_block", "the ledger has freed blocked money: check the blocks",
               payment, payment->wallet);
}

/* The payment's block, which no longer counts it as a refund in flight. */
static struct block *end_refund(struct desk *desk, const struct payment *payment, int64_t *claimed)
{
    u128 id = recall(payment, claimed);
    struct block *block = id != 0 ? block_find(desk, id) : NULL;
    if (block != NULL) {
        block->refunding -= *claimed;
    }
    return block;
}

void block_note_refunded(struct desk *desk, const struct payment *payment)
{
    int64_t claimed = 0;
    struct block *block = end_refund(desk, payment, &claimed);
    if (block != NULL) {
        block->refunded += claimed;
        bool is_done = block->state == BLOCK_ACTIVE && block->refunded == block->amount;
        block->state = is_done ? BLOCK_REFUNDED : block->state;
        block_save(desk, block, is_done ? "block.refunded" : "block.changed");
    }
}

void block_note_rejected(struct desk *desk, const struct payment *payment)
{
    int64_t claimed = 0;
    struct block *block = end_refund(desk, payment, &claimed);
    if (block != NULL) {
        block_save(desk, block, "block.changed");
    }
}

void block_note_refused(struct desk *desk, const struct payment *payment)
{
    int64_t claimed = 0;
    struct block *block = end_refund(desk, payment, &claimed);
    if (block == NULL) {
        return;
    }
    block->funded += payment->legs[0].debit == CHART_BLOCKED ? payment->legs[0].amount : 0;
    if (block->state != BLOCK_ACTIVE && block->funded > 0) {
        /* Its money is still blocked, so its expiry will try again. */
        block->state = BLOCK_ACTIVE;
        block->amount = 0;
        block->expires_ns = desk->now_ns + NS_PER_HOUR;
    }
    int64_t least = block->funded + block->refunding + block->refunded;
    block->amount = block->amount > least ? block->amount : least;
    block_save(desk, block, "block.changed");
}
