#include "brazil/calendar.h"

#include <time.h>

#include "base/clock.h"
#include "base/memory.h"
#include "brazil/ascii.h"

enum {
    SECONDS_PER_DAY = 86400,
    SAO_PAULO_MINUTES_BEHIND = 180,
    TM_YEAR_ZERO = 1900,
};

/* Days are taken at noon, where the leap seconds of a "right/" time zone cannot move them. A day
 * past its month's end carries over into the next, in `*date` too. */
static int32_t count_days(struct tm *date)
{
    date->tm_hour = 12;
    time_t noon_s = timegm(date);
    return (int32_t)(noon_s / SECONDS_PER_DAY - (noon_s < 0));
}

bool date_from_civil(struct civil_date date, int32_t *day)
{
    if (date.year < 1 || date.year > YEAR_LAST || date.month < 1 || date.month > 12 ||
        date.day_of_month < 1 || date.day_of_month > 31) {
        return false;
    }
    struct tm parts = {.tm_year = date.year - TM_YEAR_ZERO,
                       .tm_mon = date.month - 1,
                       .tm_mday = date.day_of_month};
    int32_t count = count_days(&parts);
    if (parts.tm_mday != date.day_of_month) {
        return false;
    }
    *day = count;
    return true;
}

struct civil_date date_to_civil(int32_t day)
{
    struct tm parts;
    time_t noon_s = (time_t)day * SECONDS_PER_DAY + SECONDS_PER_DAY / 2;
    gmtime_r(&noon_s, &parts);
    return (struct civil_date){parts.tm_year + TM_YEAR_ZERO, parts.tm_mon + 1, parts.tm_mday};
}

static bool take_date(const char **cursor, int32_t *day)
{
    struct civil_date date;
    return ascii_take_number(cursor, 4, &date.year) && ascii_take(cursor, '-') &&
           ascii_take_number(cursor, 2, &date.month) && ascii_take(cursor, '-') &&
           ascii_take_number(cursor, 2, &date.day_of_month) && date.year >= YEAR_FIRST &&
           date_from_civil(date, day);
}

bool date_parse(const char *text, int32_t *day)
{
    return take_date(&text, day) && *text == '\0';
}

void date_format(int32_t day, char text[static DATE_TEXT_BYTES])
{
    struct civil_date date = date_to_civil(day);
    char *end = ascii_put_number(text, 4, date.year);
    *end++ = '-';
    end = ascii_put_number(end, 2, date.month);
    *end++ = '-';
    end = ascii_put_number(end, 2, date.day_of_month);
    *end = '\0';
}

static bool take_time(const char **cursor, int32_t latest, int32_t *minute)
{
    int32_t hours, minutes;
    if (!ascii_take_number(cursor, 2, &hours) || !ascii_take(cursor, ':') ||
        !ascii_take_number(cursor, 2, &minutes) || minutes > 59 || hours * 60 + minutes > latest) {
        return false;
    }
    *minute = hours * 60 + minutes;
    return true;
}

bool time_of_day_parse(const char *text, int32_t *minute)
{
    return take_time(&text, MINUTES_PER_DAY, minute) && *text == '\0';
}

/* Digits past the ninth are dropped. */
static bool take_fraction(const char **cursor, uint64_t *fraction_ns)
{
    *fraction_ns = 0;
    if (!ascii_take(cursor, '.')) {
        return true;
    }
    const char *first = *cursor;
    for (uint64_t scale = NS_PER_S / 10; isdigit((unsigned char)**cursor);
         (*cursor)++, scale /= 10) {
        *fraction_ns += (uint64_t)(**cursor - '0') * scale;
    }
    return *cursor > first;
}

static bool take_offset(const char **cursor, int32_t *minutes_ahead)
{
    *minutes_ahead = 0;
    if (ascii_take(cursor, 'Z') || ascii_take(cursor, 'z')) {
        return true;
    }
    bool behind = ascii_take(cursor, '-');
    if (!(behind || ascii_take(cursor, '+')) ||
        !take_time(cursor, MINUTES_PER_DAY - 1, minutes_ahead)) {
        return false;
    }
    *minutes_ahead *= behind ? -1 : 1;
    return true;
}

bool instant_parse(const char *text, uint64_t *wall_ns)
{
    int32_t day, minute, second, minutes_ahead;
    uint64_t fraction_ns;
    if (!take_date(&text, &day) ||
        !(ascii_take(&text, 'T') || ascii_take(&text, 't') || ascii_take(&text, ' ')) ||
        !take_time(&text, MINUTES_PER_DAY - 1, &minute) || !ascii_take(&text, ':') ||
        !ascii_take_number(&text, 2, &second) || !take_fraction(&text, &fraction_ns) ||
        !take_offset(&text, &minutes_ahead) || *text != '\0') {
        return false;
    }
    int32_t utc_minute = day * MINUTES_PER_DAY + minute - minutes_ahead;
    bool leap_second = second == 60 && (utc_minute + 1) % MINUTES_PER_DAY == 0;
    if (utc_minute < 0 || (second > 59 && !leap_second)) {
        return false;
    }
    *wall_ns = (uint64_t)utc_minute * NS_PER_MINUTE + (uint64_t)second * NS_PER_S + fraction_ns;
    return true;
}

void instant_format(uint64_t wall_ns, char text[static INSTANT_TEXT_BYTES])
{
    int32_t second = (int32_t)(wall_ns / NS_PER_S % SECONDS_PER_DAY);
    date_format((int32_t)(wall_ns / NS_PER_S / SECONDS_PER_DAY), text);
    char *end = text + DATE_TEXT_BYTES - 1;
    *end++ = 'T';
    end = ascii_put_number(end, 2, second / 3600);
    *end++ = ':';
    end = ascii_put_number(end, 2, second / 60 % 60);
    *end++ = ':';
    end = ascii_put_number(end, 2, second % 60);
    *end++ = '.';
    end = ascii_put_number(end, 3, (int32_t)(wall_ns % NS_PER_S / NS_PER_MS));
    *end++ = 'Z';
    *end = '\0';
}

/* Counted from the day before the epoch, so that its first three hours divide like the rest. */
static int32_t sao_paulo_minutes(uint64_t wall_ns)
{
    return (int32_t)(wall_ns / NS_PER_MINUTE) + MINUTES_PER_DAY - SAO_PAULO_MINUTES_BEHIND;
}

int32_t sao_paulo_day(uint64_t wall_ns)
{
    return sao_paulo_minutes(wall_ns) / MINUTES_PER_DAY - 1;
}

int32_t sao_paulo_minute(uint64_t wall_ns)
{
    return sao_paulo_minutes(wall_ns) % MINUTES_PER_DAY;
}

uint64_t sao_paulo_instant(int32_t day, int32_t minute)
{
    int64_t utc_minute = (int64_t)day * MINUTES_PER_DAY + minute + SAO_PAULO_MINUTES_BEHIND;
    return utc_minute < 0 ? 0 : (uint64_t)utc_minute * NS_PER_MINUTE;
}

/* From Sunday, 0. The epoch was a Thursday. */
static int32_t weekday(int32_t day)
{
    return (day % 7 + 11) % 7;
}

/* The Sunday after the Gregorian calendar's paschal full moon. */
static int32_t easter(int32_t year)
{
    int32_t lunar_year = year % 19;
    int32_t century = year / 100;
    int32_t moon = (19 * lunar_year + 15 + century - century / 4 - (8 * century + 13) / 25) % 30;
    if (moon == 29 || (moon == 28 && lunar_year > 10)) {
        moon--;
    }
    int32_t full_moon =
        count_days(&(struct tm){.tm_year = year - TM_YEAR_ZERO, .tm_mon = 2, .tm_mday = 21 + moon});
    return full_moon + 7 - weekday(full_moon);
}

static const struct {
    int32_t month;
    int32_t day_of_month;
    int32_t since_year;
    const char *name;
} fixed_holidays[] = {
    {1, 1, 0, "New Year's Day"},
    {4, 21, 0, "Tiradentes"},
    {5, 1, 0, "Labour Day"},
    {9, 7, 0, "Independence Day"},
    {10, 12, 0, "Our Lady of Aparecida"},
    {11, 2, 0, "All Souls' Day"},
    {11, 15, 0, "Proclamation of the Republic"},
    {11, 20, 2024, "Black Consciousness Day"},
    {12, 25, 0, "Christmas Day"},
};

const char *calendar_closure(int32_t day)
{
    struct civil_date date = date_to_civil(day);
    for (size_t index = 0; index < COUNT_OF(fixed_holidays); index++) {
        if (fixed_holidays[index].month == date.month &&
            fixed_holidays[index].day_of_month == date.day_of_month &&
            fixed_holidays[index].since_year <= date.year) {
            return fixed_holidays[index].name;
        }
    }
    switch (day - easter(date.year)) {
    case -48:
    case -47:
        return "Carnival";
    case -2:
        return "Good Friday";
    case 60:
        return "Corpus Christi";
    default:
        return weekday(day) == 6 ? "Saturday" : weekday(day) == 0 ? "Sunday" : NULL;
    }
}
