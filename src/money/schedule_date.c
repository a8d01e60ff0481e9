#include "money/schedule_date.h"

#include "brazil/calendar.h"
#include "money/hours.h"

enum { HORIZON_DAYS = 730, DAY_OF_MONTH_AT = 8 };

/* For a day that its month lacks: finds the first of the next month. */
static bool skip_missing_day(const char *text, int32_t *day)
{
    if (strlen(text) != DATE_TEXT_BYTES - 1 || strspn(text + DAY_OF_MONTH_AT, "0123456789") != 2 ||
        strcmp(text + DAY_OF_MONTH_AT, "28") <= 0) {
        return false;
    }
    char shortest[DATE_TEXT_BYTES];
    snprintf(shortest, sizeof shortest, "%.*s28", DAY_OF_MONTH_AT, text);
    if (!date_parse(shortest, day)) {
        return false;
    }
    while (date_to_civil(*day).day_of_month != 1) {
        ++*day;
    }
    return true;
}

bool schedule_date_read(struct schedule_date *date, const struct fields *fields)
{
    const json_t *value = fields_get(fields, "scheduled_for");
    const char *text = json_string_value(value);
    date->is_given = value != NULL;
    if (value == NULL || (text != NULL && date_parse(text, &date->day))) {
        return true;
    }
    date->is_impossible = text != NULL && skip_missing_day(text, &date->day);
    return date->is_impossible ||
           fields_refuse(fields, "scheduled_for", "must be a date such as 2027-03-01");
}

static bool refuse(struct desk *desk, enum payment_kind kind, int32_t day, const char *fault,
                   struct denial *denial)
{
    int32_t today = sao_paulo_day(desk->now_ns);
    uint64_t next_ns = day > today ? sao_paulo_instant(day, 0) : desk->now_ns;
    if (kind == PAYMENT_TED) {
        next_ns = hours_next(hours_of_desk(desk), next_ns, 0);
    }
    char next[DATE_TEXT_BYTES];
    date_format(sao_paulo_day(next_ns), next);
    deny(denial, 422, "invalid_schedule_date", "scheduled_for %s; the next valid date is %s", fault,
         next);
    denial->fact_name = "next_valid_date";
    memcpy(denial->fact, next, sizeof next);
    return false;
}

static bool check_business_day(struct desk *desk, int32_t day, struct denial *denial)
{
    struct day_hours of = hours_on(hours_of_desk(desk), day);
    if (of.closure == NULL) {
        return true;
    }
    /* An operator's reason is not written for customers. */
    char fault[128];
    snprintf(fault, sizeof fault, "is not a business day (%s)",
             of.override != NULL ? "banks are closed" : of.closure);
    return refuse(desk, PAYMENT_TED, day, fault, denial);
}

bool schedule_date_note(struct desk *desk, const struct schedule_date *date, enum payment_kind kind,
                        json_t *details, struct denial *denial)
{
    if (!date->is_given) {
        return true;
    }
    int32_t today = sao_paulo_day(desk->now_ns);
    char text[DATE_TEXT_BYTES];
    if (date->day > today + HORIZON_DAYS) {
        date_format(today + HORIZON_DAYS, text);
        return deny(denial, 422, "invalid_schedule_date",
                    "scheduled_for is more than %d days away, which is after %s", HORIZON_DAYS,
                    text);
    }
    if (date->is_impossible || date->day < today) {
        return refuse(desk, kind, date->day,
                      date->is_impossible ? "is a day that its month does not have"
                                          : "has passed in São Paulo",
                      denial);
    }
    if (kind == PAYMENT_TED && !check_business_day(desk, date->day, denial)) {
        return false;
    }
    if (date->day > today) {
        date_format(date->day, text);
        json_object_set_new(details, "scheduled_for", json_string(text));
    }
    return true;
}

bool schedule_date_was_later(const struct schedule_date *date, const struct payment *payment)
{
    return date->is_given && date->day > sao_paulo_day(payment->created_ns);
}
