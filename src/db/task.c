#include "db/task.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"

#define STEP_NS (10 * NS_PER_S)
#define FINISH_NS (2 * NS_PER_S)

struct db_task {
    struct db_task_options options;
    pthread_t thread;
    bool running; /* Its owner's. */
    int bell;
    atomic_bool rung; /* Saves ringing a bell that has not been heard yet. */
    atomic_bool stopping;
};

static void sleep_until_woken(struct db_task *task, const struct db *db, uint32_t sleep_ms)
{
    struct pollfd sources[] = {
        {.fd = task->bell, .events = POLLIN},
        {.fd = task->options.listens ? db_socket(db) : -1, .events = POLLIN},
    };
    eventfd_t rings;
    if (poll(sources, COUNT_OF(sources), (int)sleep_ms) > 0 &&
        eventfd_read(task->bell, &rings) == 0) {
        atomic_exchange(&task->rung, false);
    }
}

static void *run(void *argument)
{
    struct db_task *task = argument;
    const struct db_task_options *options = &task->options;
    pthread_setname_np(pthread_self(), options->role);
    struct db *db = db_open(options->url, options->role);
    while (!task->stopping) {
        db_start(db, clock_monotonic_ns() + STEP_NS);
        sleep_until_woken(task, db, options->step(db, options->context));
    }
    if (options->finish != NULL) {
        db_start(db, clock_monotonic_ns() + FINISH_NS);
        options->finish(db, options->context);
    }
    db_close(db);
    return NULL;
}

struct db_task *db_task_create(const struct db_task_options *options)
{
    struct db_task *task = memory_allocate_zeroed(1, sizeof *task);
    task->options = *options;
    task->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    ASSERT(task->bell >= 0);
    return task;
}

void db_task_start(struct db_task *task)
{
    task->running = true;
    ASSERT(pthread_create(&task->thread, NULL, run, task) == 0);
}

void db_task_wake(struct db_task *task)
{
    if (!atomic_exchange(&task->rung, true)) {
        eventfd_write(task->bell, 1);
    }
}

void db_task_stop(struct db_task *task)
{
    if (task->running) {
        task->running = false;
        task->stopping = true;
        db_task_wake(task);
        pthread_join(task->thread, NULL);
    }
}

void db_task_destroy(struct db_task *task)
{
    if (task != NULL) {
        db_task_stop(task);
        close(task->bell);
        free(task);
    }
}
