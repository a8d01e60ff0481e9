#include "gateway/alarms.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

struct alarm {
    uint64_t due_ns;
    struct gateway_call *call;
};

void alarms_release(struct alarms *alarms)
{
    free(alarms->heap);
}

static void put(struct alarm *heap, uint32_t index, struct alarm alarm)
{
    heap[index] = alarm;
    alarm.call->progress.alarm_index = index;
}

/* Moves the hole at `index` up or down to where the alarm belongs, and fills it. */
static void settle(struct alarms *alarms, uint32_t index, struct alarm alarm)
{
    struct alarm *heap = alarms->heap;
    for (; index > 1 && heap[index / 2].due_ns > alarm.due_ns; index /= 2) {
        put(heap, index, heap[index / 2]);
    }
    for (uint32_t child = index * 2; child <= alarms->count; index = child, child *= 2) {
        child += child < alarms->count && heap[child + 1].due_ns < heap[child].due_ns;
        if (heap[child].due_ns >= alarm.due_ns) {
            break;
        }
        put(heap, index, heap[child]);
    }
    put(heap, index, alarm);
}

void alarms_set(struct alarms *alarms, struct gateway_call *call, uint64_t alarm_ns)
{
    uint32_t index = call->progress.alarm_index;
    if (alarm_ns == CLOCK_NEVER) {
        call->progress.alarm_index = 0;
        if (index > 0 && index < alarms->count--) {
            settle(alarms, index, alarms->heap[alarms->count + 1]);
        }
        return;
    }
    if (index == 0) {
        index = ++alarms->count;
        alarms->heap = memory_reach(alarms->heap, &alarms->capacity, index, sizeof *alarms->heap);
    }
    settle(alarms, index, (struct alarm){alarm_ns, call});
}

uint64_t alarms_next_ns(const struct alarms *alarms)
{
    return alarms->count > 0 ? alarms->heap[1].due_ns : CLOCK_NEVER;
}

struct gateway_call *alarms_take_due(struct alarms *alarms, uint64_t now_ns)
{
    if (alarms_next_ns(alarms) > now_ns) {
        return NULL;
    }
    struct gateway_call *call = alarms->heap[1].call;
    alarms_set(alarms, call, CLOCK_NEVER);
    return call;
}
