#include "money/books/closing.h"

#include <sql.h>

#include "base/json.h"
#include "brazil/calendar.h"
#include "money/books/checkpoints.h"
#include "money/books/cosif.h"
#include "money/books/journal.h"
#include "money/chart.h"

enum { REPORT_VERSION = 1 };

static json_t *describe_flow(const struct db_rows *rows, int64_t debit, int64_t credit)
{
    uint32_t row = 0;
    while (row < rows->count &&
           (db_integer(rows, row, 0) != debit || db_integer(rows, row, 1) != credit)) {
        row++;
    }
    bool has_moved = row < rows->count;
    return json_pack("{s:I, s:o}", "count", (json_int_t)(has_moved ? db_integer(rows, row, 2) : 0),
                     "amount", listing_json_amount(has_moved ? db_integer(rows, row, 3) : 0));
}

static json_t *describe_rail(const struct db_rows *rows, int64_t account)
{
    return json_pack("{s:o, s:o}", "in", describe_flow(rows, account, CHART_TRANSIT), "out",
                     describe_flow(rows, CHART_TRANSIT, account));
}

static const char *judge_statement(const json_t *summary, struct period period)
{
    const char *as_of = json_string_value(json_object_get(summary, "as_of"));
    uint64_t as_of_ns = 0;
    if (summary == NULL) {
        return "no_statement";
    }
    if (!json_is_true(json_object_get(summary, "agrees"))) {
        return "differs";
    }
    return as_of != NULL && instant_parse(as_of, &as_of_ns) && as_of_ns < period.until_ns
               ? "partial_statement"
               : "agrees";
}

/* Adds what must be read with the day's lock held, and stores its items. */
static void complete(struct db_transaction *transaction, const char *date, struct period period,
                     json_t *report)
{
    struct db_rows rails, statement, items;
    DB_QUEUE(transaction, &rails, sql_money_books_rail_totals, DB_TIME(period.from_ns),
             DB_TIME(period.until_ns), DB_INTEGER(CHART_TRANSIT), DB_INTEGER(CHART_SPI),
             DB_INTEGER(CHART_STR));
    DB_QUEUE(transaction, &statement,
             "SELECT summary FROM lastro.rail_statements WHERE day = $1::date", DB_TEXT(date));
    if (!DB_QUERY(transaction, &items, sql_money_books_freeze_items, DB_TEXT(date),
                  DB_TIME(period.until_ns))) {
        return;
    }
    json_t *summary = statement.count > 0 ? json_loads(db_text(&statement, 0, 0), 0, NULL) : NULL;
    json_object_set_new(report, "in_flight",
                        json_pack("{s:I, s:o, s:o}", "count", (json_int_t)db_integer(&items, 0, 0),
                                  "amount", listing_json_amount(db_integer(&items, 0, 1)), "held",
                                  listing_json_amount(db_integer(&items, 0, 2))));
    json_object_set_new(report, "tie_out",
                        json_pack("{s:s, s:o, s:o, s:o?}", "status",
                                  judge_statement(summary, period), "pix",
                                  describe_rail(&rails, CHART_SPI), "ted",
                                  describe_rail(&rails, CHART_STR), "rail_statement", summary));
}

static void store(const struct money *money, struct db_transaction *transaction,
                  const struct closing *closing, const char *date, const json_t *report)
{
    struct buffer text = {0};
    struct outbox_batch events = {0};
    json_append(&text, report);
    *buffer_reserve(&text, 1) = '\0';
    DB_QUEUE(transaction, NULL, "INSERT INTO lastro.days VALUES ($1::date, $2::json)",
             DB_TEXT(date), DB_TEXT((const char *)text.data));
    text.size = 0;
    buffer_format(&text, "{\"event\":\"day.closed\",\"day\":\"%s\"}", date);
    outbox_add(&events, "day.closed", date, text.data, text.size);
    outbox_append(transaction, money->relay, &events);
    action_record(transaction, &closing->action, money_now_ns(money), "day.close", date);
    buffer_release(&text);
}

/* Takes the reference to the report, and gives it back complete unless the day had one already. */
static json_t *freeze(const struct money *money, struct db *db, const struct closing *closing,
                      json_t *report, struct denial *denial)
{
    char date[DATE_TEXT_BYTES];
    struct db_rows earlier;
    date_format(closing->day, date);
    struct db_transaction *transaction = db_begin(db);
    DB_QUEUE(transaction, NULL, "LOCK lastro.days IN SHARE ROW EXCLUSIVE MODE");
    DB_QUERY(transaction, &earlier, "SELECT report FROM lastro.days WHERE day = $1::date",
             DB_TEXT(date));
    if (earlier.count > 0) {
        json_decref(report);
        report = json_loads(db_text(&earlier, 0, 0), 0, NULL);
    } else {
        complete(transaction, date, period_of_day(closing->day), report);
    }
    if (db_error(db)->fault == DB_NO_FAULT && (earlier.count > 0 || closing->is_dry_run)) {
        db_rollback(transaction);
        return report;
    }
    store(money, transaction, closing, date, report);
    if (db_commit(transaction)) {
        return report;
    }
    json_decref(report);
    deny_for_database(denial, db);
    return NULL;
}

static json_t *begin_report(const struct money *money, struct db *db, const struct closing *closing,
                            struct denial *denial)
{
    json_t *codes = cosif_map(money->settings->cosif_accounts);
    json_t *balances = journal_describe_balances(db, period_of_day(closing->day), codes, denial);
    if (balances == NULL) {
        json_decref(codes);
        return NULL;
    }
    return json_pack("{s:i, s:o, s:s, s:o, s:s, s:s?, s:o, s:o}", "version", REPORT_VERSION, "day",
                     listing_json_date(closing->day), "state",
                     closing->is_dry_run ? "dry_run" : "closed", "made_at",
                     listing_json_instant(money_now_ns(money)), "made_by", closing->action.who,
                     "reason", closing->action.why, "cosif", codes, "trial_balance", balances);
}

json_t *closing_run(const struct money *money, struct db *db, const struct closing *closing,
                    bool *is_done, struct denial *denial)
{
    struct period period = period_of_day(closing->day);
    if (money_now_ns(money) < period.until_ns) {
        deny(denial, 409, "day_not_over", "that day has not ended in São Paulo");
        return NULL;
    }
    uint64_t summed_ns = 0;
    enum checkpoints_result result = checkpoints_reach(db, period.until_ns, &summed_ns);
    *is_done = result == CHECKPOINTS_REACHED;
    if (result == CHECKPOINTS_FAILED) {
        deny_for_database(denial, db);
        return NULL;
    }
    if (result == CHECKPOINTS_BEHIND) {
        return json_pack("{s:o, s:s, s:o?}", "day", listing_json_date(closing->day), "state",
                         summed_ns != 0 ? "summing" : "sealing", "summed_until",
                         summed_ns != 0 ? listing_json_instant(summed_ns) : NULL);
    }
    json_t *report = begin_report(money, db, closing, denial);
    return report != NULL ? freeze(money, db, closing, report, denial) : NULL;
}
