#include "money/reconcile/statement.h"

#include <sql.h>

#include "brazil/calendar.h"
#include "money/credit.h"
#include "money/ids.h"

enum { LINES_MAX = 5000, WORD_CHARACTERS_MAX = 64 };

/* Columns of lastro.add_statement_lines(). */
struct lines {
    struct db_array numbers, payments, amounts, rail_ids;
};

struct upload {
    int32_t day;
    bool is_receiving, is_dry_run;
};

static json_t *describe(const struct db_rows *rows, struct denial *denial)
{
    if (rows->count == 0) {
        deny(denial, 404, "statement_not_found", "there is no such upload of a statement");
        return NULL;
    }
    return json_loads(db_text(rows, 0, 0), 0, NULL);
}

static json_t *load(struct db *db, u128 id, struct upload *upload, struct denial *denial)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, sql_money_reconcile_upload, DB_ID(id))) {
        deny_for_database(denial, db);
        return NULL;
    }
    if (rows.count > 0) {
        *upload = (struct upload){(int32_t)db_integer(&rows, 0, 1), db_boolean(&rows, 0, 2),
                                  db_boolean(&rows, 0, 3)};
    }
    return describe(&rows, denial);
}

json_t *statement_describe(struct db *db, u128 id, struct denial *denial)
{
    struct upload upload;
    return load(db, id, &upload, denial);
}

static bool read_instant(const struct fields *fields, const char *name, enum presence presence,
                         int32_t day, uint64_t *wall_ns)
{
    const char *text = NULL;
    if (!fields_text(fields, name, presence, WORD_CHARACTERS_MAX, &text)) {
        return false;
    }
    return text == NULL ||
           ((instant_parse(text, wall_ns) ||
             fields_refuse(fields, name, "must be an instant such as 2027-03-01T15:00:00Z")) &&
            (sao_paulo_day(*wall_ns) == day ||
             fields_refuse(fields, name, "is not within the statement's day in São Paulo")));
}

json_t *statement_begin(const struct money *money, struct db *db, const struct fields *fields)
{
    const char *date = NULL;
    int32_t day = 0;
    uint64_t as_of_ns = 0;
    bool is_dry_run = false;
    if (!fields_allow(fields, "day as_of dry_run") ||
        !fields_text(fields, "day", REQUIRED, WORD_CHARACTERS_MAX, &date) ||
        !((date_parse(date, &day) && day > 0) ||
          fields_refuse(fields, "day", "must be a date such as 2027-03-01")) ||
        !read_instant(fields, "as_of", OPTIONAL, day, &as_of_ns) ||
        !fields_boolean(fields, "dry_run", &is_dry_run)) {
        return NULL;
    }
    uint64_t now_ns = money_now_ns(money);
    if (as_of_ns != 0 ? as_of_ns > now_ns : day >= sao_paulo_day(now_ns)) {
        deny(fields->denial, 422, "day_not_over",
             "the day is not over in São Paulo: wait, or give as_of, the past instant at which "
             "the statement was drawn");
        return NULL;
    }
    u128 id = id_make(now_ns);
    if (!DB_WRITE(db, NULL,
                  "INSERT INTO lastro.statement_uploads (id, day, as_of, dry_run) "
                  "VALUES ($1, $2::date, nullif($3, 'epoch'), $4)",
                  DB_ID(id), DB_TEXT(date), DB_TIME(as_of_ns), DB_BOOLEAN(is_dry_run))) {
        deny_for_database(fields->denial, db);
        return NULL;
    }
    return statement_describe(db, id, fields->denial);
}

static bool read_line(const struct money *money, const struct fields *fields, int32_t day,
                      struct lines *lines)
{
    bool is_inbound = false;
    bool is_pix = false;
    const char *rail_id = NULL;
    u128 payment_id = 0;
    int64_t amount = 0;
    uint64_t settled_ns = 0;
    if (!fields_allow(fields, "line rail_id payment_id direction kind amount settled_at") ||
        !fields_either(fields, "direction", "in", "out", &is_inbound) ||
        !fields_either(fields, "kind", "pix", "ted", &is_pix) ||
        !fields_id(fields, "payment_id", !is_inbound && !is_pix ? REQUIRED : OPTIONAL,
                   &payment_id) ||
        !fields_text(fields, "rail_id", is_inbound || payment_id == 0 ? REQUIRED : OPTIONAL,
                     WORD_CHARACTERS_MAX, &rail_id) ||
        !fields_amount(fields, "amount", REQUIRED, &amount) ||
        !read_instant(fields, "settled_at", REQUIRED, day, &settled_ns)) {
        return false;
    }
    if (rail_id != NULL && !credit_is_rail_id(is_pix ? PAYMENT_PIX : PAYMENT_TED, rail_id)) {
        return fields_refuse(fields, "rail_id",
                             is_pix ? "is not a well-formed EndToEndId"
                                    : "must be up to 35 letters and digits");
    }
    db_array_add_id(&lines->payments, is_inbound || payment_id == 0
                                          ? credit_id_of(money->ledger, rail_id)
                                          : payment_id);
    db_array_add_integer(&lines->amounts, is_inbound ? amount : -amount);
    db_array_add_text(&lines->rail_ids, rail_id);
    return true;
}

static bool read_lines(const struct money *money, const struct fields *fields, int32_t day,
                       struct lines *lines)
{
    const json_t *list = fields_get(fields, "lines");
    if (!json_is_array(list) || json_array_size(list) > LINES_MAX) {
        return fields_refuse(fields, "lines", "must be a list of up to 5000 lines");
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        char prefix[32];
        struct fields line = {json_array_get(list, i), prefix, fields->denial};
        json_int_t number = json_integer_value(json_object_get(line.object, "line"));
        if (number <= 0) {
            return fields_refuse(fields, "lines", "must each have a number above zero, in line");
        }
        snprintf(prefix, sizeof prefix, "line %lld: ", number);
        db_array_add_integer(&lines->numbers, number);
        if (!read_line(money, &line, day, lines)) {
            return false;
        }
    }
    return true;
}

static bool store_lines(struct db *db, u128 id, struct lines *lines, struct denial *denial)
{
    struct db_rows clash;
    struct db_transaction *transaction = db_begin(db);
    if (DB_QUERY(transaction, &clash,
                 "SELECT * FROM lastro.add_statement_lines($1, $2, $3, $4, $5)", DB_ID(id),
                 DB_INTEGERS(&lines->numbers), DB_UUIDS(&lines->payments),
                 DB_INTEGERS(&lines->amounts), DB_TEXTS(&lines->rail_ids)) &&
        clash.count > 0) {
        db_rollback(transaction);
        long long line = db_integer(&clash, 0, 0);
        long long other = db_integer(&clash, 0, 1);
        return line == 0 ? deny(denial, 409, "statement_finished", "it takes no more lines")
               : other == 0 || other == line
                   ? deny(denial, 422, "repeated_line", "line %lld has been sent otherwise", line)
                   : deny(denial, 422, "repeated_line",
                          "line %lld: it names the same payment as line %lld", line, other);
    }
    return db_commit(transaction) || deny_for_database(denial, db);
}

json_t *statement_add_lines(const struct money *money, struct db *db, u128 id,
                            const struct fields *fields)
{
    struct upload upload = {0};
    struct lines lines = {0};
    json_t *before = load(db, id, &upload, fields->denial);
    bool added = before != NULL && fields_allow(fields, "lines") &&
                 read_lines(money, fields, upload.day, &lines) &&
                 store_lines(db, id, &lines, fields->denial);
    json_decref(before);
    DB_RELEASE_COLUMNS(lines);
    return added ? statement_describe(db, id, fields->denial) : NULL;
}

json_t *statement_finish(const struct money *money, struct db *db, u128 id,
                         const struct fields *fields, const char *principal)
{
    struct upload upload = {0};
    json_t *before = load(db, id, &upload, fields->denial);
    if (before == NULL || !upload.is_receiving) {
        return before;
    }
    const json_t *count = fields_get(fields, "line_count");
    json_int_t received = json_integer_value(json_object_get(before, "line_count"));
    json_decref(before);
    struct action action;
    if (!fields_allow(fields, "line_count reason") ||
        !action_read_optional(&action, fields, principal, "the rail's statement for the day")) {
        return NULL;
    }
    /* A page that went astray would make its credits look unsettled. */
    if (!json_is_integer(count) || json_integer_value(count) != received) {
        deny(fields->denial, 422, "statement_incomplete",
             "line_count must be the number of the statement's lines, and %lld have arrived",
             received);
        return NULL;
    }
    struct db_transaction *transaction = db_begin(db);
    DB_QUEUE(transaction, NULL, "SELECT lastro.finish_statement($1)", DB_ID(id));
    if (!upload.is_dry_run) {
        char date[DATE_TEXT_BYTES];
        date_format(upload.day, date);
        action_record(transaction, &action, money_now_ns(money), "statement.match", date);
    }
    if (!db_commit(transaction)) {
        deny_for_database(fields->denial, db);
        return NULL;
    }
    return statement_describe(db, id, fields->denial);
}
