/* When a TED may go: the calendar's rule, the usual hours, and the operator's overrides of both.
 * A desk reads the overrides once, when they are first needed; if that fails, so does its
 * transaction. */
#pragma once

#include "money/desk.h"

struct day_hours {
    const char *closure;                 /* Why it is no business day, or NULL. */
    const char *override;                /* The operator's reason, or NULL if the rule stands. */
    int32_t opens_minute, closes_minute; /* Of a business day. */
};

/* The overrides from one day on. */
struct hours {
    const struct money *money;
    struct db_rows overrides;
};

void hours_read(struct hours *hours, const struct money *money, struct db_transaction *transaction,
                int32_t first_day);

/* From the desk's today on. */
const struct hours *hours_of_desk(struct desk *desk);

struct day_hours hours_on(const struct hours *hours, int32_t day);

/* The first instant, from `wall_ns` on, within the hours of a business day. It is not before
 * `earliest_minute` of its day, unless that day closes by then. */
uint64_t hours_next(const struct hours *hours, uint64_t wall_ns, int32_t earliest_minute);
