#include "gateway/alarms.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

void alarms_release(struct alarms *alarms)
{
    free(alarms->calls);
}

static uint64_t time_at(const struct alarms *alarms, uint32_t index)
{
    return alarms->calls[index]->progress.alarm_ns;
}

static void put(struct alarms *alarms, uint32_t index, struct gateway_call *call)
{
    alarms->calls[index] = call;
    call->progress.alarm_index = index;
}

/* Moves the hole at `index` up or down to where the call belongs, and fills it. */
static void settle(struct alarms *alarms, uint32_t index, struct gateway_call *call)
{
    uint64_t alarm_ns = call->progress.alarm_ns;
    for (; index > 1 && time_at(alarms, index / 2) > alarm_ns; index /= 2) {
        put(alarms, index, alarms->calls[index / 2]);
    }
    for (uint32_t child = index * 2; child <= alarms->count; index = child, child *= 2) {
        if (child < alarms->count && time_at(alarms, child + 1) < time_at(alarms, child)) {
            child++;
        }
        if (time_at(alarms, child) >= alarm_ns) {
            break;
        }
        put(alarms, index, alarms->calls[child]);
    }
    put(alarms, index, call);
}

void alarms_set(struct alarms *alarms, struct gateway_call *call, uint64_t alarm_ns)
{
    uint32_t index = call->progress.alarm_index;
    call->progress.alarm_ns = alarm_ns;
    if (alarm_ns == CLOCK_NEVER) {
        call->progress.alarm_index = 0;
        if (index > 0 && index < alarms->count--) {
            settle(alarms, index, alarms->calls[alarms->count + 1]);
        }
        return;
    }
    if (index == 0) {
        index = ++alarms->count;
        alarms->calls = memory_reach(alarms->calls, &alarms->capacity, index, sizeof call);
    }
    settle(alarms, index, call);
}

uint64_t alarms_next_ns(const struct alarms *alarms)
{
    return alarms->count > 0 ? time_at(alarms, 1) : CLOCK_NEVER;
}

struct gateway_call *alarms_take_due(struct alarms *alarms, uint64_t now_ns)
{
    if (alarms_next_ns(alarms) > now_ns) {
        return NULL;
    }
    struct gateway_call *call = alarms->calls[1];
    alarms_set(alarms, call, CLOCK_NEVER);
    return call;
}
