#include "net/loop.h"

#include <stdlib.h>

#include "base/assert.h"
#include "base/memory.h"

static void run_tasks(struct loop *loop)
{
    struct list *link;
    while ((link = list_pop_front(&loop->tasks)) != NULL) {
        struct loop_task *task = CONTAINER_OF(link, struct loop_task, link);
        task->run(task);
    }
}

static void on_before_poll(uv_prepare_t *handle)
{
    struct loop *loop = CONTAINER_OF(handle, struct loop, before_poll);
    run_tasks(loop);
    if (loop->is_over != NULL && loop->is_over(loop->context)) {
        uv_stop(&loop->uv);
    }
}

static void on_after_poll(uv_check_t *handle)
{
    run_tasks(CONTAINER_OF(handle, struct loop, after_poll));
}

void loop_init(struct loop *loop)
{
    *loop = (struct loop){0};
    ASSERT(uv_loop_init(&loop->uv) == 0);
    uv_timer_init(&loop->uv, &loop->limit);
    list_init(&loop->tasks);
    uv_prepare_init(&loop->uv, &loop->before_poll);
    uv_prepare_start(&loop->before_poll, on_before_poll);
    uv_unref((uv_handle_t *)&loop->before_poll);
    uv_check_init(&loop->uv, &loop->after_poll);
    uv_check_start(&loop->after_poll, on_after_poll);
    uv_unref((uv_handle_t *)&loop->after_poll);
}

static void on_limit(uv_timer_t *handle)
{
    uv_stop(handle->loop);
}

void loop_run_until(struct loop *loop, bool (*is_over)(void *context), void *context,
                    uint64_t timeout_ms)
{
    loop->is_over = is_over;
    loop->context = context;
    uv_update_time(&loop->uv);
    uv_timer_start(&loop->limit, on_limit, timeout_ms, 0);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_timer_stop(&loop->limit);
    loop->is_over = NULL;
}

void loop_finish(struct loop *loop)
{
    do {
        run_tasks(loop);
        uv_run(&loop->uv, UV_RUN_DEFAULT);
    } while (!list_is_empty(&loop->tasks) || uv_loop_alive(&loop->uv));
    uv_close((uv_handle_t *)&loop->limit, NULL);
    uv_close((uv_handle_t *)&loop->before_poll, NULL);
    uv_close((uv_handle_t *)&loop->after_poll, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    ASSERT(uv_loop_close(&loop->uv) == 0);
}

static void free_data(uv_handle_t *handle)
{
    free(handle->data);
}

void loop_close_and_free(void *handle)
{
    uv_close(handle, free_data);
}
