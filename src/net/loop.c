#include "net/loop.h"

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
    run_tasks(CONTAINER_OF(handle, struct loop, before_poll));
}

static void on_after_poll(uv_check_t *handle)
{
    run_tasks(CONTAINER_OF(handle, struct loop, after_poll));
}

void loop_init(struct loop *loop)
{
    ASSERT(uv_loop_init(&loop->uv) == 0);
    list_init(&loop->tasks);
    uv_prepare_init(&loop->uv, &loop->before_poll);
    uv_prepare_start(&loop->before_poll, on_before_poll);
    uv_unref((uv_handle_t *)&loop->before_poll);
    uv_check_init(&loop->uv, &loop->after_poll);
    uv_check_start(&loop->after_poll, on_after_poll);
    uv_unref((uv_handle_t *)&loop->after_poll);
}

void loop_finish(struct loop *loop)
{
    do {
        run_tasks(loop);
        uv_run(&loop->uv, UV_RUN_DEFAULT);
    } while (!list_is_empty(&loop->tasks) || uv_loop_alive(&loop->uv));
    uv_close((uv_handle_t *)&loop->before_poll, NULL);
    uv_close((uv_handle_t *)&loop->after_poll, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    ASSERT(uv_loop_close(&loop->uv) == 0);
}
