/* Closing a day of São Paulo. The seal keeps its postings from changing; closing adds what could
 * still drift: the COSIF codes of the time, the items in flight and the tie-out with the rail. */
#pragma once

#include "money/action.h"
#include "money/money.h"

struct closing {
    int32_t day;
    bool is_dry_run; /* Makes only the checkpoints, which were due anyway. */
    struct action action;
};

/* A new object, or NULL if it is denied. It is the day's report, made now or before, unless
 * `*is_done` is false: then it tells of progress, and the same call goes on from there. */
json_t *closing_run(const struct money *money, struct db *db, const struct closing *closing,
                    bool *is_done, struct denial *denial);
