/* Dates, São Paulo's time and the national banking calendar. A day is a count of civil days since
 * 1970-01-01. São Paulo is taken as UTC-3 all year, as it has been since 2019, whatever the host's
 * zone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DATE_TEXT_BYTES = 11, INSTANT_TEXT_BYTES = 25, MINUTES_PER_DAY = 1440 };

enum { YEAR_FIRST = 1970, YEAR_LAST = 2199 };

struct civil_date {
    int32_t year;
    int32_t month; /* From 1. */
    int32_t day_of_month;
};

/* False for a date that does not exist, or outside the years 1 to 2199. Before 1970 the day is
 * negative. */
bool date_from_civil(struct civil_date date, int32_t *day);
struct civil_date date_to_civil(int32_t day);

/* YYYY-MM-DD, from 1970 to 2199. False for any other shape, and for a date that does not exist. */
bool date_parse(const char *text, int32_t *day);
void date_format(int32_t day, char text[static DATE_TEXT_BYTES]);

/* RFC 3339, with Z or an offset, in those years. */
bool instant_parse(const char *text, uint64_t *wall_ns);

/* In UTC with milliseconds: 2027-01-04T15:00:00.000Z. */
void instant_format(uint64_t wall_ns, char text[static INSTANT_TEXT_BYTES]);

/* HH:MM, from 00:00 to 24:00, as minutes since midnight. */
bool time_of_day_parse(const char *text, int32_t *minute);

int32_t sao_paulo_day(uint64_t wall_ns);
int32_t sao_paulo_minute(uint64_t wall_ns); /* Since its midnight. */
uint64_t sao_paulo_instant(int32_t day, int32_t minute);

/* Why banks are shut by rule on that day, as static text ("Saturday", "Carnival"), or NULL. */
const char *calendar_closure(int32_t day);
