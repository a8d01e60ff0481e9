#include "money/hours.h"

#include "brazil/calendar.h"

enum { DAY, BUSINESS_DAY, OPENS, CLOSES, REASON };

void hours_read(struct hours *hours, const struct money *money, struct db_transaction *transaction,
                int32_t first_day)
{
    *hours = (struct hours){.money = money};
    DB_QUERY(transaction, &hours->overrides,
             "SELECT * FROM lastro.calendar_overrides WHERE day >= $1 ORDER BY day",
             DB_INTEGER(first_day));
}

const struct hours *hours_of_desk(struct desk *desk)
{
    if (desk->hours == NULL) {
        desk->hours = arena_allocate(desk->arena, sizeof *desk->hours);
        hours_read(desk->hours, desk->money, desk->transaction, sao_paulo_day(desk->now_ns));
    }
    return desk->hours;
}

struct day_hours hours_on(const struct hours *hours, int32_t day)
{
    const struct db_rows *rows = &hours->overrides;
    struct day_hours found = {.closure = calendar_closure(day),
                              .opens_minute = hours->money->ted_opens_minute,
                              .closes_minute = hours->money->ted_closes_minute};
    uint32_t row = 0;
    while (row < rows->count && db_integer(rows, row, DAY) < day) {
        row++;
    }
    if (row == rows->count || db_integer(rows, row, DAY) != day) {
        return found;
    }
    found.override = db_text(rows, row, REASON);
    found.closure = db_boolean(rows, row, BUSINESS_DAY) ? NULL : found.override;
    if (!db_is_null(rows, row, OPENS)) {
        found.opens_minute = (int32_t)db_integer(rows, row, OPENS);
        found.closes_minute = (int32_t)db_integer(rows, row, CLOSES);
    }
    return found;
}

uint64_t hours_next(const struct hours *hours, uint64_t wall_ns, int32_t earliest_minute)
{
    for (int32_t day = sao_paulo_day(wall_ns);; day++) {
        struct day_hours of = hours_on(hours, day);
        if (of.closure == NULL && wall_ns < sao_paulo_instant(day, of.closes_minute)) {
            bool waits = earliest_minute > of.opens_minute && earliest_minute < of.closes_minute;
            uint64_t first_ns = sao_paulo_instant(day, waits ? earliest_minute : of.opens_minute);
            return wall_ns > first_ns ? wall_ns : first_ns;
        }
    }
}
