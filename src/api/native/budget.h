/* A bound on the memory that large requests or replies hold. Claims are granted in the order that
 * they were made. Small ones are free, so that they never wait behind large ones: each connection
 * has only one at a time. */
#pragma once

#include <stddef.h>

#include "base/metrics.h"
#include "net/loop.h"

enum { NATIVE_SMALL_BYTES = 4096 };

struct native_budget {
    struct loop *loop;
    size_t bytes;
    size_t bytes_max;
    struct list waiting;
    struct loop_task grant;
    struct metric *gauge;
};

/* Zero it, then set `granted`. */
struct native_claim {
    struct list link;
    size_t bytes;
    void (*granted)(struct native_claim *claim);
};

void native_budget_init(struct native_budget *budget, struct loop *loop, size_t bytes_max,
                        const char *labels);

/* Once every claim is released. */
void native_budget_finish(struct native_budget *budget);

/* Whether what cannot wait in line may go ahead of it, which passes the bound by one claim at most.
 * Under steady load the line is never empty, and the room that comes free goes to it. */
bool native_budget_can_stretch(const struct native_budget *budget, size_t bytes);

/* Takes an empty claim. False means that it waits, and `granted` runs in a later task. */
bool native_claim_make(struct native_budget *budget, struct native_claim *claim, size_t bytes);

/* Changes what a claim holds, without waiting: for memory that is already in use. A claim that
 * was waiting stops, and zero releases it. */
void native_claim_set(struct native_budget *budget, struct native_claim *claim, size_t bytes);

static inline bool native_claim_is_waiting(const struct native_claim *claim)
{
    return list_is_linked(&claim->link);
}
