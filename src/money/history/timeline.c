#include "money/history/timeline.h"

#include <sql.h>

#include "money/chart.h"
#include "money/ids.h"
#include "money/reading.h"

enum { ACTIONS_SHOWN_MAX = 100, SUBJECT_CHARACTERS_MAX = 256 };

static json_t *describe_states(const struct payment *payment, const struct db_rows *past)
{
    json_t *states = json_array();
    for (uint32_t row = 0; row <= past->count; row++) {
        bool is_past = row < past->count;
        json_array_append_new(
            states,
            json_pack(
                "{s:s, s:o}", "state",
                is_past ? db_text(past, row, 0) : payment_state_name(payment->state), "at",
                listing_json_instant(is_past ? db_time_ns(past, row, 1) : payment->changed_ns)));
    }
    return states;
}

static json_t *describe_side(const struct payment *payment, int64_t account)
{
    const struct wallet *wallet = payment->wallet != NULL && payment->wallet->serial == account
                                      ? payment->wallet
                                      : payment->other_wallet;
    return json_pack("{s:s?, s:o}", "account", chart_book_name(account), "wallet_id",
                     listing_json_id(account > 0 && wallet != NULL ? wallet->id : 0));
}

/* `booked_ns` is 0 for a chain in flight. */
static void add_legs(json_t *list, const struct payment *payment, const struct leg *legs,
                     uint32_t count, uint64_t booked_ns)
{
    static const char *const modes[] = {"single", "hold", "post", "void", "noted"};
    for (const struct leg *leg = legs; count > 0; leg++, count--) {
        char transfer_id[U128_TEXT_BYTES];
        u128_format(payment->id | leg->slot, transfer_id);
        json_array_append_new(
            list, json_pack("{s:s?, s:i, s:s?, s:s, s:o, s:o, s:o, s:o}", "transfer_id",
                            leg->mode != LEG_NOTED ? transfer_id : NULL, "code", leg->code,
                            "description", chart_find_leg(leg->code).description, "mode",
                            modes[leg->mode], "debit", describe_side(payment, leg->debit), "credit",
                            describe_side(payment, leg->credit), "amount",
                            listing_json_amount(leg->amount), "booked_at",
                            booked_ns != 0 ? listing_json_instant(booked_ns) : json_null()));
    }
}

static json_t *describe_legs(const struct payment *payment, const struct db_rows *postings,
                             struct arena *arena)
{
    json_t *list = json_array();
    bool is_unbooked = payment_is_in_flight(payment);
    for (uint32_t row = 0; row < postings->count; row++) {
        uint32_t count = 0;
        const struct leg *legs = legs_read(postings, row, 1, arena, &count);
        add_legs(list, payment, legs, count, db_time_ns(postings, row, 0));
        /* It may have been booked since the payment was read. */
        is_unbooked = is_unbooked && legs[0].slot != payment->legs[0].slot;
    }
    add_legs(list, payment, payment->legs, is_unbooked ? payment->leg_count : 0, 0);
    return list;
}

static void add_actions(struct listing *listing, const struct db_rows *rows)
{
    listing_begin(listing, "actions", "at;who;action;subject;reason");
    for (uint32_t row = 0, count = listing_take(listing, rows); row < count; row++) {
        listing->next.number = db_integer(rows, row, 0);
        listing_instant(listing, db_time_ns(rows, row, 1));
        for (int column = 2; column < db_column_count(rows); column++) {
            listing_text(listing, db_text(rows, row, column));
        }
    }
}

static void add_events(struct listing *listing, const struct db_rows *rows)
{
    listing_begin(listing, "events", "position;id;event;at;code");
    for (uint32_t row = 0, count = listing_take(listing, rows); row < count; row++) {
        listing->next.number = db_integer(rows, row, 0);
        listing_number(listing, listing->next.number);
        listing_id(listing, db_id(rows, row, 1));
        listing_text(listing, db_text(rows, row, 2));
        listing_instant(listing, db_time_ns(rows, row, 3));
        listing_text(listing, db_text(rows, row, 4));
    }
}

static bool list_for(const struct payment *payment, struct db *db, struct listing *listing,
                     struct arena *arena)
{
    char id[UUID_TEXT_BYTES];
    struct db_rows past, postings, actions, events;
    id_to_text(payment->id, id);
    if (!DB_READ(db, &past, sql_money_history_past_states, DB_ID(payment->id),
                 DB_TIME(payment->changed_ns), DB_TEXT(payment_state_name(payment->state))) ||
        !DB_READ(
            db, &postings,
            "SELECT booked_at, legs FROM lastro.postings WHERE id BETWEEN $1 AND $2 ORDER BY id",
            DB_ID(payment->id), DB_ID(payment->id | ID_SLOT_MASK)) ||
        !LISTING_READ(db, &actions, sql_money_history_actions, DB_TEXT(id), DB_INTEGER(0),
                      DB_INTEGER(ACTIONS_SHOWN_MAX)) ||
        !LISTING_READ(db, &events, sql_money_history_events, DB_TEXT(id),
                      DB_INTEGER(listing->after.number), DB_INTEGER(listing->limit + 1))) {
        return deny_for_database(listing->query.denial, db);
    }
    struct listing acted = {.limit = ACTIONS_SHOWN_MAX};
    add_actions(&acted, &actions);
    add_events(listing, &events);
    json_object_update_new(acted.answer,
                           json_pack("{s:o, s:o, s:o}", "payment", listing_json_payment(payment),
                                     "states", describe_states(payment, &past), "legs",
                                     describe_legs(payment, &postings, arena)));
    return listing_end(listing, acted.answer);
}

bool timeline_list(struct db *db, u128 payment_id, struct listing *listing)
{
    struct arena arena = {0};
    const struct payment *payment =
        reading_find_payment(db, payment_id, &arena, listing->query.denial);
    bool is_listed = payment != NULL && list_for(payment, db, listing, &arena);
    arena_release(&arena);
    return is_listed;
}

bool timeline_list_actions(const struct money *money, struct db *db, struct listing *listing)
{
    (void)money;
    const char *subject = NULL;
    struct db_rows rows;
    if (!fields_text(&listing->query, "subject", OPTIONAL, SUBJECT_CHARACTERS_MAX, &subject)) {
        return false;
    }
    if (!LISTING_READ(db, &rows, sql_money_history_actions, DB_TEXT(subject),
                      DB_INTEGER(listing->after.number), DB_INTEGER(listing->limit + 1))) {
        return deny_for_database(listing->query.denial, db);
    }
    add_actions(listing, &rows);
    return listing_end(listing, NULL);
}
