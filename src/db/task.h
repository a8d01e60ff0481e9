/* A background thread with a connection of its own, outside the pool, so that a flood of requests
 * cannot starve it nor it them. It runs one function over and over, and sleeps in between. */
#pragma once

#include "db/db.h"

struct db_task;

struct db_task_options {
    const char *url;  /* Must outlive the task. */
    const char *role; /* Static. */

    /* Does a bounded piece of work and returns how many milliseconds to sleep, unless woken.
     * db_start() has been called, with a deadline 10 s away. */
    uint32_t (*step)(struct db *db, void *context);

    /* If set, runs once on the thread after the last step: the place to give up a lease. */
    void (*finish)(struct db *db, void *context);
    void *context;
    bool listens; /* Whatever arrives on its connection wakes it too. */
};

/* It can be woken at once, but runs only from db_task_start() on. */
struct db_task *db_task_create(const struct db_task_options *options);
void db_task_start(struct db_task *task);

/* From any thread. A step begins after this call; wake-ups that come close together share one. */
void db_task_wake(struct db_task *task);

/* Waits for the current step and for `finish`. Waking the task stays harmless. */
void db_task_stop(struct db_task *task);

/* Stops the task if need be, and frees it. Accepts NULL. */
void db_task_destroy(struct db_task *task);
