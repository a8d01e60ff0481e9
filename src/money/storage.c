#include "money/storage.h"

#include "base/assert.h"

struct payment_columns {
    struct db_array ids, wallets, other_wallets, amounts, fees, versions, attempts, changes, dues;
    struct db_array states, next_states, reasons, rail_ids, details, firsts, lasts, numbers;
    struct db_array keys, digests, origins, inbounds, kinds; /* Only for new ones. */
};

#define CHANGING_COLUMNS(of)                                                                       \
    DB_UUIDS(&(of).ids), DB_INTEGERS(&(of).wallets), DB_INTEGERS(&(of).other_wallets),             \
        DB_INTEGERS(&(of).amounts), DB_INTEGERS(&(of).fees), DB_INTEGERS(&(of).versions),          \
        DB_INTEGERS(&(of).attempts), DB_TIMES(&(of).changes), DB_TIMES(&(of).dues),                \
        DB_TEXTS(&(of).states), DB_TEXTS(&(of).next_states), DB_TEXTS(&(of).reasons),              \
        DB_TEXTS(&(of).rail_ids), DB_TEXTS(&(of).details), DB_INTEGERS(&(of).firsts),              \
        DB_INTEGERS(&(of).lasts), DB_INTEGERS(&(of).numbers)

#define CHANGING_PLACES "$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17"

static void add_legs(struct db_array *firsts, struct db_array *lasts, struct db_array *numbers,
                     const struct payment *payment)
{
    db_array_add_integer(firsts, numbers->count + 1);
    legs_write(numbers, payment->legs, payment->leg_count);
    db_array_add_integer(lasts, numbers->count);
}

void storage_add_posting(struct desk *desk, const struct payment *payment,
                         uint64_t ledger_timestamp)
{
    struct desk_bookings *bookings = &desk->bookings;
    db_array_add_id(&bookings->ids, payment->id | payment->legs[0].slot);
    db_array_add_id(&bookings->payments, payment->id);
    db_array_add_integer(&bookings->timestamps, (int64_t)ledger_timestamp);
    add_legs(&bookings->firsts, &bookings->lasts, &bookings->numbers, payment);
}

void storage_add_entry(struct desk *desk, const struct payment *payment,
                       const struct wallet *wallet, uint16_t code, int64_t amount)
{
    struct desk_bookings *bookings = &desk->bookings;
    db_array_add_integer(&bookings->wallets, wallet->serial);
    db_array_add_integer(&bookings->codes, code);
    db_array_add_integer(&bookings->amounts, amount);
    db_array_add_integer(&bookings->balances, wallet->settled);
    db_array_add_id(&bookings->entry_payments, payment->id);
}

static void queue_bookings(struct desk *desk)
{
    struct desk_bookings *of = &desk->bookings;
    if (of->ids.count > 0) {
        DB_QUEUE(desk->transaction, NULL,
                 "SELECT lastro.book_postings($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
                 DB_TIME(desk->booked_ns), DB_UUIDS(&of->ids), DB_UUIDS(&of->payments),
                 DB_INTEGERS(&of->timestamps), DB_INTEGERS(&of->firsts), DB_INTEGERS(&of->lasts),
                 DB_INTEGERS(&of->numbers), DB_INTEGERS(&of->wallets), DB_INTEGERS(&of->codes),
                 DB_INTEGERS(&of->amounts), DB_INTEGERS(&of->balances),
                 DB_UUIDS(&of->entry_payments));
    }
    DB_RELEASE_COLUMNS(*of);
}

static void queue_wallets(struct desk *desk)
{
    struct {
        struct db_array serials, settled, reserved, withheld, in_flight, booked, verified, states;
        struct db_array firsts, lasts, numbers;
    } of = {0};
    for (uint32_t i = 0; i < desk->wallet_count; i++) {
        struct wallet *wallet = &desk->wallets[i];
        if (wallet->is_changed) {
            ASSERT(!wallet->is_busy);
            wallet->version++;
            wallet->is_changed = false;
            db_array_add_integer(&of.serials, wallet->serial);
            db_array_add_integer(&of.settled, wallet->settled);
            db_array_add_integer(&of.reserved, wallet->reserved);
            db_array_add_integer(&of.withheld, wallet->withheld);
            db_array_add_integer(&of.in_flight, wallet->in_flight);
            db_array_add_time(&of.booked, wallet->booked_ns);
            db_array_add_boolean(&of.verified, wallet->verified);
            db_array_add_text(&of.states, wallet_state_name(wallet->state));
            db_array_add_integer(&of.firsts, of.numbers.count + 1);
            standing_write(&of.numbers, &wallet->standing);
            db_array_add_integer(&of.lasts, of.numbers.count);
        }
    }
    if (of.serials.count > 0) {
        DB_QUEUE(desk->transaction, NULL,
                 "SELECT lastro.save_wallets($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
                 DB_INTEGERS(&of.serials), DB_INTEGERS(&of.settled), DB_INTEGERS(&of.reserved),
                 DB_INTEGERS(&of.withheld), DB_INTEGERS(&of.in_flight), DB_TIMES(&of.booked),
                 DB_BOOLEANS(&of.verified), DB_TEXTS(&of.states), DB_INTEGERS(&of.firsts),
                 DB_INTEGERS(&of.lasts), DB_INTEGERS(&of.numbers));
    }
    DB_RELEASE_COLUMNS(of);
}

static void add_payment(struct payment_columns *of, struct payment *payment)
{
    bool is_new = payment->version++ == 0;
    db_array_add_id(&of->ids, payment->id);
    db_array_add_integer(&of->wallets, payment->wallet != NULL ? payment->wallet->serial : 0);
    db_array_add_integer(&of->other_wallets,
                         payment->other_wallet != NULL ? payment->other_wallet->serial : 0);
    db_array_add_integer(&of->amounts, payment->amount);
    db_array_add_integer(&of->fees, payment->fee);
    db_array_add_integer(&of->versions, payment->version);
    db_array_add_integer(&of->attempts, payment->attempts);
    db_array_add_time(&of->changes, payment->changed_ns);
    db_array_add_time(&of->dues, payment->due_ns);
    db_array_add_text(&of->states, payment_state_name(payment->state));
    db_array_add_text(&of->next_states, payment_state_name(payment->next_state));
    db_array_add_text(&of->reasons, payment->reason);
    db_array_add_text(&of->rail_ids, payment->rail_id);
    db_array_add_text(&of->details, is_new || payment->has_new_details ? payment->details : NULL);
    add_legs(&of->firsts, &of->lasts, &of->numbers, payment);
    if (is_new) {
        db_array_add_id(&of->keys, payment->key);
        db_array_add_id(&of->digests, payment->digest);
        db_array_add_id(&of->origins, payment->origin);
        db_array_add_boolean(&of->inbounds, payment->inbound);
        db_array_add_text(&of->kinds, payment_kind_name(payment->kind));
    }
}

static void queue_payments(struct desk *desk)
{
    struct payment_columns fresh = {0};
    struct payment_columns changed = {0};
    struct payment **kept = (void *)desk->kept.data;
    for (size_t i = 0; i < desk->kept.size / sizeof(struct payment *); i++) {
        add_payment(kept[i]->version == 0 ? &fresh : &changed, kept[i]);
    }
    if (fresh.ids.count > 0) {
        DB_QUEUE(desk->transaction, NULL,
                 "SELECT lastro.insert_payments(" CHANGING_PLACES ", $18, $19, $20, $21, $22)",
                 CHANGING_COLUMNS(fresh), DB_UUIDS(&fresh.keys), DB_UUIDS(&fresh.digests),
                 DB_UUIDS(&fresh.origins), DB_BOOLEANS(&fresh.inbounds), DB_TEXTS(&fresh.kinds));
    }
    if (changed.ids.count > 0) {
        DB_QUEUE(desk->transaction, NULL, "SELECT lastro.update_payments(" CHANGING_PLACES ")",
                 CHANGING_COLUMNS(changed));
    }
    DB_RELEASE_COLUMNS(fresh);
    DB_RELEASE_COLUMNS(changed);
}

void storage_queue(struct desk *desk)
{
    queue_wallets(desk);
    queue_payments(desk);
    queue_bookings(desk);
}
