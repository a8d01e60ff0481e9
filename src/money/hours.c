#include "money/hours.h"

#include "brazil/calendar.h"

uint64_t hours_next_for_ted(struct desk *desk, uint64_t wall_ns)
{
    for (int32_t day = sao_paulo_day(wall_ns);; day++) {
        uint64_t opens_ns = sao_paulo_instant(day, desk->money->ted_opens_minute);
        if (calendar_closure(day) == NULL &&
            wall_ns < sao_paulo_instant(day, desk->money->ted_closes_minute)) {
            return wall_ns > opens_ns ? wall_ns : opens_ns;
        }
    }
}
