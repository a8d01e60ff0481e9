#include "api/native/budget.h"

#include "base/assert.h"
#include "base/memory.h"

/* One claim alone may exceed the bound, or else it would wait for ever. */
static bool fits(const struct native_budget *budget, size_t bytes)
{
    return budget->bytes == 0 || budget->bytes + bytes <= budget->bytes_max;
}

static void grant_waiting(struct loop_task *task)
{
    struct native_budget *budget = CONTAINER_OF(task, struct native_budget, grant);
    while (!list_is_empty(&budget->waiting)) {
        struct native_claim *claim = CONTAINER_OF(budget->waiting.next, struct native_claim, link);
        if (!fits(budget, claim->bytes)) {
            return;
        }
        native_claim_set(budget, claim, claim->bytes);
        claim->granted(claim);
    }
}

void native_budget_init(struct native_budget *budget, struct loop *loop, size_t bytes_max,
                        const char *labels)
{
    *budget = (struct native_budget){
        .loop = loop,
        .bytes_max = bytes_max,
        .grant.run = grant_waiting,
        .gauge = metrics_gauge("lastro_native_buffered_bytes",
                               "Bytes that large native requests and replies hold.", labels),
    };
    list_init(&budget->waiting);
}

void native_budget_finish(struct native_budget *budget)
{
    ASSERT(budget->bytes == 0 && list_is_empty(&budget->waiting));
    loop_task_cancel(&budget->grant);
}

bool native_budget_can_stretch(const struct native_budget *budget, size_t bytes)
{
    return bytes <= NATIVE_SMALL_BYTES || budget->bytes <= budget->bytes_max;
}

bool native_claim_make(struct native_budget *budget, struct native_claim *claim, size_t bytes)
{
    ASSERT(claim->bytes == 0);
    if (bytes <= NATIVE_SMALL_BYTES || (list_is_empty(&budget->waiting) && fits(budget, bytes))) {
        native_claim_set(budget, claim, bytes);
        return true;
    }
    claim->bytes = bytes;
    list_push_back(&budget->waiting, &claim->link);
    return false;
}

void native_claim_set(struct native_budget *budget, struct native_claim *claim, size_t bytes)
{
    bytes = bytes > NATIVE_SMALL_BYTES ? bytes : 0;
    if (bytes == 0 && claim->bytes == 0) {
        return;
    }
    budget->bytes = budget->bytes - (native_claim_is_waiting(claim) ? 0 : claim->bytes) + bytes;
    metric_set(budget->gauge, (int64_t)budget->bytes);
    list_remove(&claim->link);
    claim->bytes = bytes;
    if (!list_is_empty(&budget->waiting)) {
        loop_defer(budget->loop, &budget->grant);
    }
}
