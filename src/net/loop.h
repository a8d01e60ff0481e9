/* The event loop: libuv, and tasks that wait for the end of the turn. Deferring is what batches:
 * every call read in one turn shares a ledger request, and every reply to one connection shares
 * a write. */
#pragma once

#include <uv.h>

#include "base/list.h"

/* Zero it, then set `run`. */
struct loop_task {
    struct list link;
    void (*run)(struct loop_task *task);
};

struct loop {
    uv_loop_t uv;
    uv_prepare_t before_poll;
    uv_check_t after_poll;
    uv_timer_t limit;
    struct list tasks;
    bool (*is_over)(void *context); /* While loop_run_until() runs. */
    void *context;
};

void loop_init(struct loop *loop);

/* Runs the loop until `is_over` says so or the time is up (never, for UINT64_MAX). It asks
 * whenever the loop is about to wait. */
void loop_run_until(struct loop *loop, bool (*is_over)(void *context), void *context,
                    uint64_t timeout_ms);

/* Runs the loop until every handle has closed, then releases it. */
void loop_finish(struct loop *loop);

/* Closes a libuv handle, and frees its `data` when the loop next runs. */
void loop_close_and_free(void *handle);

/* Runs the task once before the loop next waits, after those deferred earlier. Deferring a task
 * that is already waiting does nothing. */
static inline void loop_defer(struct loop *loop, struct loop_task *task)
{
    if (!list_is_linked(&task->link)) {
        list_push_back(&loop->tasks, &task->link);
    }
}

static inline void loop_task_cancel(struct loop_task *task)
{
    list_remove(&task->link);
}
