#include "money/books/journal.h"

#include <sql.h>

#include "brazil/calendar.h"
#include "money/books/cosif.h"
#include "money/chart.h"
#include "money/ids.h"

enum {
    POSTING,
    BOOKED_AT,
    LEDGER_TIMESTAMP,
    LEGS,
    PAYMENT,
    RAIL_ID,
    INBOUND,
    BEGAN_AT,
    SETTLED_AT,
    WALLET,
    WALLET_ID,
    OTHER_WALLET_ID,
};

static const char journal_header[] =
    "day;booked_at;debit_cosif;debit_account;debit_wallet_id;credit_cosif;credit_account;"
    "credit_wallet_id;amount;code;description;payment_id;rail_id;origin_day";

/* For money in, the rail's word on when it settled, or else the time in the rail's id. */
static int32_t find_origin_day(const struct db_rows *rows, uint32_t row)
{
    const char *settled_at = db_text(rows, row, SETTLED_AT);
    uint64_t wall_ns = 0;
    if (db_boolean(rows, row, INBOUND) &&
        (settled_at == NULL || !instant_parse(settled_at, &wall_ns))) {
        wall_ns = id_time_ns(db_id(rows, row, PAYMENT));
    }
    wall_ns = wall_ns != 0 ? wall_ns : db_time_ns(rows, row, BEGAN_AT);
    wall_ns = wall_ns != 0 ? wall_ns : id_time_ns(db_id(rows, row, PAYMENT)); /* It was adopted. */
    return sao_paulo_day(wall_ns != 0 ? wall_ns : db_time_ns(rows, row, BOOKED_AT));
}

static void add_side(struct listing *listing, const json_t *codes, const struct db_rows *rows,
                     uint32_t row, int64_t account)
{
    int column = account == db_integer(rows, row, WALLET) ? WALLET_ID : OTHER_WALLET_ID;
    listing_text(listing, cosif_code(codes, account));
    listing_text(listing, chart_book_name(account));
    listing_id(listing, account > 0 ? db_id(rows, row, column) : 0);
}

static void add_posting(struct listing *listing, const json_t *codes, const struct db_rows *rows,
                        uint32_t row, struct arena *arena)
{
    uint64_t booked_ns = db_time_ns(rows, row, BOOKED_AT);
    int32_t day = sao_paulo_day(booked_ns);
    int32_t origin_day = find_origin_day(rows, row);
    uint32_t count = 0;
    for (const struct leg *leg = legs_read(rows, row, LEGS, arena, &count); count > 0;
         leg++, count--) {
        if (leg->mode == LEG_HOLD || leg->mode == LEG_VOID) {
            continue;
        }
        listing_date(listing, day);
        listing_instant(listing, booked_ns);
        add_side(listing, codes, rows, row, leg->debit);
        add_side(listing, codes, rows, row, leg->credit);
        listing_amount(listing, leg->amount);
        listing_number(listing, leg->code);
        listing_text(listing, chart_find_leg(leg->code).description);
        listing_id(listing, db_id(rows, row, PAYMENT));
        listing_text(listing, db_text(rows, row, RAIL_ID));
        if (origin_day < day) {
            listing_date(listing, origin_day);
        } else {
            listing_text(listing, NULL);
        }
    }
    listing->next = (struct cursor){db_id(rows, row, POSTING), booked_ns,
                                    db_integer(rows, row, LEDGER_TIMESTAMP)};
}

bool journal_list(struct db *db, struct period period, const json_t *codes, struct listing *listing)
{
    const struct cursor *after = &listing->after;
    struct db_rows rows;
    if (!LISTING_READ(db, &rows, sql_money_books_journal,
                      DB_TIME(after->wall_ns > period.from_ns ? after->wall_ns : period.from_ns),
                      DB_TIME(period.until_ns), DB_TIME(after->wall_ns), DB_INTEGER(after->number),
                      DB_ID(after->id), DB_INTEGER(listing->limit + 1))) {
        return deny_for_database(listing->query.denial, db);
    }
    struct arena arena = {0};
    listing_begin(listing, "entries", journal_header);
    for (uint32_t row = 0, count = listing_take(listing, &rows); row < count; row++) {
        add_posting(listing, codes, &rows, row, &arena);
    }
    arena_release(&arena);
    return listing_end(listing, NULL);
}

/* Begins the listing and adds its rows. Returns the members that go beside them, or NULL. */
static json_t *add_balances(struct db *db, struct period period, const json_t *codes,
                            struct listing *listing)
{
    enum { ACCOUNT, OPENING, DEBITS, CREDITS, CLOSING, ALL_DEBITS, ALL_CREDITS, IS_SEALED };
    struct db_rows rows;
    if (!DB_READ(db, &rows, sql_money_books_trial_balance, DB_TIME(period.from_ns),
                 DB_TIME(period.until_ns))) {
        deny_for_database(listing->query.denial, db);
        return NULL;
    }
    json_t *unmapped = json_array();
    listing_begin(listing, "accounts", "cosif;account;opening;debits;credits;closing");
    for (uint32_t row = 0; row < rows.count && !db_is_null(&rows, row, ACCOUNT); row++) {
        int64_t account = db_integer(&rows, row, ACCOUNT);
        listing_text(listing, cosif_code(codes, account));
        listing_text(listing, chart_book_name(account));
        for (int column = OPENING; column <= CLOSING; column++) {
            listing_amount(listing, db_integer(&rows, row, column));
        }
        if (cosif_code(codes, account) == NULL) {
            json_array_append_new(unmapped, json_string(chart_book_name(account)));
        }
    }
    return json_pack("{s:o, s:o, s:o, s:b}", "debits",
                     listing_json_amount(db_integer(&rows, 0, ALL_DEBITS)), "credits",
                     listing_json_amount(db_integer(&rows, 0, ALL_CREDITS)), "unmapped", unmapped,
                     "sealed", db_boolean(&rows, 0, IS_SEALED));
}

bool journal_list_balances(struct db *db, struct period period, const json_t *codes,
                           struct listing *listing)
{
    json_t *members = add_balances(db, period, codes, listing);
    return members != NULL && listing_end(listing, members);
}

json_t *journal_describe_balances(struct db *db, struct period period, const json_t *codes,
                                  struct denial *denial)
{
    struct listing listing = {.query.denial = denial};
    json_t *members = add_balances(db, period, codes, &listing);
    if (members != NULL) {
        json_object_update_new(listing.answer, members);
    }
    return listing.answer;
}
