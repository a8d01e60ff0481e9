#include "money/books/days.h"

#include <sql.h>

#include "brazil/calendar.h"

json_t *days_find_report(struct db *db, int32_t day, struct denial *denial)
{
    char date[DATE_TEXT_BYTES];
    struct db_rows rows;
    date_format(day, date);
    if (!DB_READ(db, &rows, "SELECT report FROM lastro.days WHERE day = $1::date", DB_TEXT(date))) {
        deny_for_database(denial, db);
        return NULL;
    }
    if (rows.count == 0) {
        deny(denial, 404, "day_not_closed", "%s has not been closed", date);
        return NULL;
    }
    return json_loads(db_text(&rows, 0, 0), 0, NULL);
}

bool days_list(const struct money *money, struct db *db, struct listing *listing)
{
    (void)money;
    struct db_rows rows;
    if (!DB_READ(db, &rows, sql_money_books_days,
                 DB_TIME(listing->resumes ? listing->after.wall_ns : PERIOD_NO_END_NS),
                 DB_INTEGER(listing->limit + 1))) {
        return deny_for_database(listing->query.denial, db);
    }
    listing_begin(listing, "days", "day;made_at;made_by;tie_out");
    for (uint32_t row = 0, count = listing_take(listing, &rows); row < count; row++) {
        int32_t day = (int32_t)db_integer(&rows, row, 0);
        listing_date(listing, day);
        for (int column = 1; column < db_column_count(&rows); column++) {
            listing_text(listing, db_text(&rows, row, column));
        }
        listing->next.wall_ns = period_of_day(day).from_ns;
    }
    return listing_end(listing, NULL);
}

bool days_list_items(struct db *db, struct period day, struct listing *listing)
{
    enum { PAYMENT, SINCE, AMOUNT, HELD, INBOUND, KIND, WALLET, RAIL_ID };
    char date[DATE_TEXT_BYTES];
    struct db_rows rows;
    date_format(sao_paulo_day(day.from_ns), date);
    if (!LISTING_READ(db, &rows, sql_money_books_items, DB_TEXT(date), DB_ID(listing->after.id),
                      DB_INTEGER(listing->limit + 1))) {
        return deny_for_database(listing->query.denial, db);
    }
    listing_begin(listing, "items",
                  "payment_id;kind;direction;since;amount;held;wallet_id;rail_id");
    for (uint32_t row = 0, count = listing_take(listing, &rows); row < count; row++) {
        listing->next.id = db_id(&rows, row, PAYMENT);
        listing_id(listing, listing->next.id);
        listing_text(listing, db_text(&rows, row, KIND));
        listing_text(listing, db_boolean(&rows, row, INBOUND) ? "in" : "out");
        listing_instant(listing, db_time_ns(&rows, row, SINCE));
        listing_amount(listing, db_integer(&rows, row, AMOUNT));
        listing_amount(listing, db_integer(&rows, row, HELD));
        listing_id(listing, db_id(&rows, row, WALLET));
        listing_text(listing, db_text(&rows, row, RAIL_ID));
    }
    return listing_end(listing, NULL);
}
