/* The banking calendar, and an operator's overrides of it. */
#include "brazil/calendar.h"

#include "api/http/money/routes.h"
#include "money/action.h"
#include "money/hours.h"
#include "money/listing.h"

static bool read_day(struct worker_call *call, int32_t *day)
{
    return date_parse(worker_parameter(call, "date"), day) ||
           worker_refuse(call, 422, "invalid_date",
                         "the date must exist, from 1970 to 2199, and be written as 2027-03-01");
}

static json_t *describe_time(const struct day_hours *of, int32_t minute)
{
    return of->closure == NULL ? json_sprintf("%02d:%02d", minute / 60, minute % 60) : NULL;
}

static json_t *describe(const struct hours *hours, int32_t day)
{
    struct day_hours of = hours_on(hours, day);
    int32_t next_day = sao_paulo_day(hours_next(hours, sao_paulo_instant(day + 1, 0), 0));
    return json_pack(
        "{s:o, s:b, s:s*, s:o*, s:o*, s:o, s:b}", "date", listing_json_date(day), "business_day",
        of.closure == NULL, "reason", of.override != NULL ? of.override : of.closure, "ted_opens",
        describe_time(&of, of.opens_minute), "ted_closes", describe_time(&of, of.closes_minute),
        "next_business_day", listing_json_date(next_day), "overridden", of.override != NULL);
}

/* Commits, and answers with the day as it then stands. */
static void finish(struct db_transaction *transaction, struct worker_call *call, int32_t day)
{
    struct hours hours;
    hours_read(&hours, money_of(call), transaction, day);
    if (db_commit(transaction)) {
        worker_answer(call, 200, describe(&hours, day));
    }
}

static void show(struct db *db, struct worker_call *call)
{
    int32_t day = 0;
    if (read_day(call, &day)) {
        finish(db_begin(db), call, day);
    }
}

static void list_overrides(struct db *db, struct worker_call *call)
{
    struct db_transaction *transaction = db_begin(db);
    struct hours hours;
    hours_read(&hours, money_of(call), transaction, sao_paulo_day(money_now_ns(money_of(call))));
    if (!db_commit(transaction)) {
        return;
    }
    json_t *days = json_array();
    for (uint32_t row = 0; row < hours.overrides.count; row++) {
        int32_t day = (int32_t)db_integer(&hours.overrides, row, 0);
        json_array_append_new(days, describe(&hours, day));
    }
    worker_answer(call, 200, json_pack("{s:o}", "overrides", days));
}

struct override {
    bool is_business_day, has_hours;
    int32_t opens_minute, closes_minute;
};

static bool read_time(struct override *override, const struct fields *fields, const char *name,
                      int32_t *minute)
{
    const json_t *value = fields_get(fields, name);
    if (value == NULL) {
        return true;
    }
    override->has_hours = true;
    if (!override->is_business_day) {
        return fields_refuse(fields, name, "needs business_day to be true");
    }
    return (json_is_string(value) && time_of_day_parse(json_string_value(value), minute)) ||
           fields_refuse(fields, name, "must be a time such as 12:00");
}

static bool read_override(struct override *override, const struct fields *fields)
{
    return fields_allow(fields, "business_day ted_opens ted_closes reason") &&
           fields_boolean(fields, "business_day", &override->is_business_day) &&
           read_time(override, fields, "ted_opens", &override->opens_minute) &&
           read_time(override, fields, "ted_closes", &override->closes_minute) &&
           (override->opens_minute < override->closes_minute ||
            fields_refuse(fields, "ted_opens", "must come before ted_closes")) &&
           (override->has_hours || fields_get(fields, "business_day") != NULL ||
            deny(fields->denial, 422, "missing_field",
                 "business_day, ted_opens or ted_closes is required"));
}

static void store(struct db_transaction *transaction, int32_t day, const struct override *override,
                  const char *reason)
{
    DB_QUEUE(transaction, NULL,
             "INSERT INTO lastro.calendar_overrides "
             "VALUES ($1, $2, CASE WHEN $3 THEN $4 END, CASE WHEN $3 THEN $5 END, $6) "
             "ON CONFLICT (day) DO UPDATE SET (business_day, opens_minute, closes_minute, reason) "
             "= ($2, excluded.opens_minute, excluded.closes_minute, $6)",
             DB_INTEGER(day), DB_BOOLEAN(override->is_business_day),
             DB_BOOLEAN(override->has_hours), DB_INTEGER(override->opens_minute),
             DB_INTEGER(override->closes_minute), DB_TEXT(reason));
}

/* Gives the date an override, or takes it away. */
static void change(struct db *db, struct worker_call *call, bool overrides)
{
    const struct money *money = money_of(call);
    int32_t day = 0;
    if (!read_day(call, &day)) {
        return;
    }
    struct denial denial;
    struct fields fields = {call->body, "", &denial};
    struct action action;
    struct override override = {.is_business_day = calendar_closure(day) == NULL,
                                .opens_minute = money->ted_opens_minute,
                                .closes_minute = money->ted_closes_minute};
    if (!(overrides ? read_override(&override, &fields) : fields_allow(&fields, "reason")) ||
        !action_read(&action, &fields, worker_principal(call))) {
        money_refuse(call, &denial);
        return;
    }
    struct db_transaction *transaction = db_begin(db);
    action_record(transaction, &action, money_now_ns(money),
                  overrides ? "calendar.override" : "calendar.restore",
                  worker_parameter(call, "date"));
    if (overrides) {
        store(transaction, day, &override, action.why);
    } else {
        DB_QUEUE(transaction, NULL, "DELETE FROM lastro.calendar_overrides WHERE day = $1",
                 DB_INTEGER(day));
    }
    finish(transaction, call, day);
}

static void set_override(struct db *db, struct worker_call *call)
{
    change(db, call, true);
}

static void restore_rule(struct db *db, struct worker_call *call)
{
    change(db, call, false);
}

void calendar_routes_add(const struct money_routes *routes)
{
    static const struct worker_route all[] = {
        {"GET", "/v1/calendar", SCOPE_READ, .handle = list_overrides},
        {"GET", "/v1/calendar/{date}", SCOPE_READ, .handle = show},
        {"PUT", "/v1/calendar/{date}", SCOPE_ADMIN, .handle = set_override},
        {"POST", "/v1/calendar/{date}/restore", SCOPE_ADMIN, .handle = restore_rule},
    };
    MONEY_ROUTES_ADD(routes, all);
}
