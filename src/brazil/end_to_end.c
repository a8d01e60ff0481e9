#include "brazil/end_to_end.h"

#include "base/assert.h"
#include "base/clock.h"
#include "brazil/ascii.h"
#include "brazil/calendar.h"
#include "brazil/identity.h"

#include <string.h>

enum { ISPB_LENGTH = ISPB_BYTES - 1, TAIL_LENGTH = 11 };

bool end_to_end_parse(const char *text, char prefix, uint64_t *wall_ns)
{
    if (!ascii_take(&text, prefix)) {
        return false;
    }
    for (size_t index = 0; index < ISPB_LENGTH; index++, text++) {
        if (!isdigit((unsigned char)*text) && !isupper((unsigned char)*text)) {
            return false;
        }
    }
    struct civil_date date;
    int32_t day, hour, minute;
    if (!ascii_take_number(&text, 4, &date.year) || !ascii_take_number(&text, 2, &date.month) ||
        !ascii_take_number(&text, 2, &date.day_of_month) || !ascii_take_number(&text, 2, &hour) ||
        !ascii_take_number(&text, 2, &minute) || !date_from_civil(date, &day) || hour > 23 ||
        minute > 59) {
        return false;
    }
    for (size_t index = 0; index < TAIL_LENGTH; index++, text++) {
        if (!isalnum((unsigned char)*text)) {
            return false;
        }
    }
    if (*text != '\0') {
        return false;
    }
    *wall_ns = day < 0 ? 0 : (uint64_t)(day * MINUTES_PER_DAY + hour * 60 + minute) * NS_PER_MINUTE;
    return true;
}

void end_to_end_make(char prefix, const char *ispb, uint64_t wall_ns, uint64_t unique,
                     char text[static END_TO_END_BYTES])
{
    /* In ASCII's order, so that ids sort as their values do. Eleven places hold any 64 bits. */
    static const char alphabet[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    ASSERT(strlen(ispb) == ISPB_LENGTH);
    int32_t minutes = (int32_t)(wall_ns / NS_PER_MINUTE);
    struct civil_date date = date_to_civil(minutes / MINUTES_PER_DAY);

    text[0] = prefix;
    char *end = mempcpy(text + 1, ispb, ISPB_LENGTH);
    end = ascii_put_number(end, 8, date.year * 10000 + date.month * 100 + date.day_of_month);
    end = ascii_put_number(end, 4, minutes / 60 % 24 * 100 + minutes % 60);
    for (size_t index = TAIL_LENGTH; index > 0; index--, unique /= 62) {
        end[index - 1] = alphabet[unique % 62];
    }
    end[TAIL_LENGTH] = '\0';
}
