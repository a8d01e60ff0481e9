#include "money/wallets/audit.h"

#include <sql.h>

#include "money/balance.h"
#include "money/listing.h"

enum { SETTLED, VERSION, IN_FLIGHT, UNTIL, BALANCE, SUMMED, SUMMED_BEFORE, READ, BROKEN };

/* The ledger proves something only of a wallet that stood still around its answer. */
static const char *judge_ledger(const json_t *shown, const struct db_rows *rows)
{
    if (json_is_true(json_object_get(json_object_get(shown, "balance"), "divergent"))) {
        return "diverges";
    }
    bool stood_still =
        db_integer(rows, 0, IN_FLIGHT) == 0 &&
        db_integer(rows, 0, VERSION) == json_integer_value(json_object_get(shown, "version"));
    return stood_still ? "agrees" : "moving";
}

static json_t *describe(const struct db_rows *rows, const char *ledger)
{
    bool fits_checkpoint = db_integer(rows, 0, SUMMED_BEFORE) == db_integer(rows, 0, BALANCE);
    bool agrees = fits_checkpoint && db_integer(rows, 0, SUMMED) == db_integer(rows, 0, SETTLED) &&
                  db_integer(rows, 0, BROKEN) == 0 && strcmp(ledger, "diverges") != 0;
    return json_pack("{s:b, s:o, s:o, s:{s:o, s:o, s:b}, s:I, s:I, s:s}", "agrees", agrees,
                     "recorded_total", listing_json_amount(db_integer(rows, 0, SETTLED)),
                     "summed_total", listing_json_amount(db_integer(rows, 0, SUMMED)), "checkpoint",
                     "until", listing_json_instant(db_time_ns(rows, 0, UNTIL)), "balance",
                     listing_json_amount(db_integer(rows, 0, BALANCE)), "agrees", fits_checkpoint,
                     "entries_read", (json_int_t)db_integer(rows, 0, READ), "broken_entries",
                     (json_int_t)db_integer(rows, 0, BROKEN), "ledger", ledger);
}

json_t *wallet_audit(const struct money *money, struct db *db, u128 id, const struct fields *query)
{
    int full = 0;
    json_t *shown =
        listing_flag(query, "full", &full) ? balance_describe(money, db, id, query->denial) : NULL;
    if (shown == NULL) {
        return NULL;
    }
    struct db_rows rows;
    json_t *report = NULL;
    if (LISTING_READ(db, &rows, sql_money_wallets_audit, DB_ID(id), DB_BOOLEAN(full))) {
        report = describe(&rows, judge_ledger(shown, &rows));
    } else {
        deny_for_database(query->denial, db);
    }
    json_decref(shown);
    return report;
}
