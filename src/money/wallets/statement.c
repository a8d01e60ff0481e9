#include "money/wallets/statement.h"

#include <sql.h>

#include "base/json.h"
#include "money/balance.h"
#include "money/chart.h"

enum { BOOKED_AT, PLACE, CODE, AMOUNT, BALANCE, PAYMENT, KIND, RAIL_ID, DETAILS };
enum { OLDEST_FIRST, NEWEST_FIRST };

static const char header[] = "booked_at;description;amount;balance;counterparty_name;"
                             "counterparty_ispb;message;code;kind;payment_id;rail_id";

static void add_entry(struct listing *listing, const struct db_rows *rows, uint32_t row)
{
    int64_t amount = db_integer(rows, row, AMOUNT);
    struct chart_leg leg = chart_find_leg((uint32_t)db_integer(rows, row, CODE));
    json_t *details = leg.credit != CHART_FEES && !db_is_null(rows, row, DETAILS)
                          ? json_loads(db_text(rows, row, DETAILS), 0, NULL)
                          : NULL;
    const json_t *party = json_object_get(details, amount > 0 ? "debtor" : "creditor");
    listing_instant(listing, db_time_ns(rows, row, BOOKED_AT));
    listing_text(listing, leg.description);
    listing_amount(listing, amount);
    listing_amount(listing, db_integer(rows, row, BALANCE));
    listing_text(listing, json_text_of(party, "name"));
    listing_text(listing, json_text_of(party, "ispb"));
    listing_text(listing, json_text_of(details, "description"));
    listing_number(listing, db_integer(rows, row, CODE));
    listing_text(listing, db_text(rows, row, KIND));
    listing_id(listing, db_id(rows, row, PAYMENT));
    listing_text(listing, db_text(rows, row, RAIL_ID));
    json_decref(details);
    listing->next = (struct cursor){.wall_ns = db_time_ns(rows, row, BOOKED_AT),
                                    .number = db_integer(rows, row, PLACE)};
}

/* Moves the period's near end up to the cursor, so that the index is entered right there. Places
 * start at 1. */
static bool read_entries(struct db *db, struct db_rows *rows, int64_t serial,
                         const struct listing *listing, struct period period, int order)
{
    struct cursor start = {.wall_ns = order == OLDEST_FIRST ? period.from_ns : period.until_ns};
    if (listing->resumes && listing->after.wall_ns >= period.from_ns &&
        listing->after.wall_ns < period.until_ns) {
        start = listing->after;
    } else if (listing->resumes) {
        return fields_refuse(&listing->query, "after", "is from a list of another period");
    }
    return LISTING_READ(db, rows,
                        order == OLDEST_FIRST ? sql_money_wallets_entries_after
                                              : sql_money_wallets_entries_before,
                        DB_INTEGER(serial), DB_TIME(start.wall_ns), DB_INTEGER(start.number),
                        DB_TIME(order == OLDEST_FIRST ? period.until_ns : period.from_ns),
                        DB_INTEGER(listing->limit + 1)) ||
           deny_for_database(listing->query.denial, db);
}

static bool read_balances(struct db *db, struct db_rows *rows, int64_t serial, struct period period,
                          struct denial *denial)
{
    return DB_READ(db, rows, "SELECT lastro.balance_before($1, $2), lastro.balance_before($1, $3)",
                   DB_INTEGER(serial), DB_TIME(period.from_ns), DB_TIME(period.until_ns)) ||
           deny_for_database(denial, db);
}

bool statement_list(struct db *db, u128 wallet_id, struct listing *listing)
{
    const struct fields *query = &listing->query;
    int order = listing->format == LISTING_JSON ? NEWEST_FIRST : OLDEST_FIRST;
    struct period period;
    struct wallet wallet = {0};
    struct db_rows rows = {0};
    struct db_rows balances;
    if (!period_read(&period, query) ||
        !listing_choice(query, "order", (const char *[]){"oldest", "newest", NULL}, &order) ||
        !balance_find_wallet(db, wallet_id, &wallet, query->denial)) {
        return false;
    }
    /* So that the closing balance has no entry that the list lacks. */
    if (period.until_ns > wallet.booked_ns && wallet.booked_ns >= period.from_ns) {
        period.until_ns = wallet.booked_ns + 1000;
    }
    if (!read_entries(db, &rows, wallet.serial, listing, period, order) ||
        !read_balances(db, &balances, wallet.serial, period, query->denial)) {
        return false;
    }
    listing_begin(listing, "entries", header);
    for (uint32_t row = 0, count = listing_take(listing, &rows); row < count; row++) {
        add_entry(listing, &rows, row);
    }
    return listing_end(listing, json_pack("{s:o, s:o}", "opening_balance",
                                          listing_json_amount(db_integer(&balances, 0, 0)),
                                          "closing_balance",
                                          listing_json_amount(db_integer(&balances, 0, 1))));
}

json_t *statement_balance_at(struct db *db, u128 wallet_id, const struct fields *query)
{
    struct period period = {0};
    struct wallet wallet = {0};
    struct db_rows balances;
    const char *text = NULL;
    if (!fields_text(query, "at", REQUIRED, NAME_CHARACTERS_MAX, &text) ||
        !period_read_bound(query, "at", true, &period.until_ns) ||
        !balance_find_wallet(db, wallet_id, &wallet, query->denial) ||
        !read_balances(db, &balances, wallet.serial, period, query->denial)) {
        return NULL;
    }
    return json_pack("{s:o, s:o}", "at", listing_json_instant(period.until_ns), "total",
                     listing_json_amount(db_integer(&balances, 0, 1)));
}
