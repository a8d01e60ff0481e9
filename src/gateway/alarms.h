/* Calls in the order in which they next need attention: a binary heap. */
#pragma once

#include "gateway/call.h"

/* Zeroed, it is empty. */
struct alarms {
    struct alarm *heap; /* From index 1, so that a call's index of 0 means no alarm. */
    uint32_t count;
    uint32_t capacity;
};

void alarms_release(struct alarms *alarms);

/* Sets or moves the call's one alarm. CLOCK_NEVER clears it. */
void alarms_set(struct alarms *alarms, struct gateway_call *call, uint64_t alarm_ns);

/* CLOCK_NEVER when there is none. */
uint64_t alarms_next_ns(const struct alarms *alarms);

/* Clears the earliest alarm and returns its call if it is due; otherwise NULL. */
struct gateway_call *alarms_take_due(struct alarms *alarms, uint64_t now_ns);
