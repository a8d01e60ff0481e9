/* The workers: a few threads, each with its own connection, that run jobs a batch at a time.
 *
 * Each kind of job has a queue. A free worker takes all that waits in the queue with the oldest
 * job, up to its batch size, so batches grow with the load and there is no fill timer. */
#pragma once

#include "db/db.h"
#include "net/loop.h"

struct db_pool;
struct db_queue;

/* All but DB_JOB_RAN mean that the job was never begun. */
enum db_job_end { DB_JOB_RAN, DB_JOB_OVERLOADED, DB_JOB_EXPIRED, DB_JOB_STOPPED };

/* Embed it in the job's own struct, zeroed. Its owner leaves that alone until the job has ended. */
struct db_job {
    uint64_t deadline_ns;             /* Monotonic. */
    void (*done)(struct db_job *job); /* On the loop thread. Unused by db_queue_run(). */
    enum db_job_end end;

    /* The pool's. */
    struct list link;
    struct db_queue *queue; /* While it waits. */
    struct db_waiter *waiter;
    uint64_t queued_ns;
};

struct db_queue_options {
    const char *name;     /* Static. A label in metrics. */
    uint32_t batch_max;   /* At least 1. */
    uint32_t workers_max; /* Batches that may run at once, or 0 for any. With 1, jobs keep order. */

    /* On a worker, with jobs in the order that they came. db_start() has been called with the
     * latest of their deadlines, so that one hasty caller does not fail the others. */
    void (*run)(struct db *db, struct db_job **jobs, uint32_t count, void *context);
    void *context;
};

/* The loop and `url` must outlive it. `waiting_max` bounds the waiting jobs of each queue. */
struct db_pool *db_pool_start(struct loop *loop, const char *url, uint32_t worker_count,
                              uint32_t waiting_max);

/* On the loop thread, outside the loop. Ends the waiting jobs as DB_JOB_STOPPED, runs the loop
 * until the others are done, and frees the pool and its queues. Threads that call db_queue_run()
 * must have stopped. Accepts NULL. */
void db_pool_stop(struct db_pool *pool);

/* The pool owns the queue. */
struct db_queue *db_pool_add_queue(struct db_pool *pool, const struct db_queue_options *options);

/* On the loop thread. Jobs submitted in one turn of the loop can share a batch. If it is true,
 * `done` runs once, later. If it is false, `end` says why and `done` does not run. */
bool db_queue_submit(struct db_queue *queue, struct db_job *job);

/* On the loop thread. True if the job was still waiting: then it never runs, nor does `done`. */
bool db_queue_cancel(struct db_queue *queue, struct db_job *job);

/* From any thread but the loop's and the workers'. Returns when every job has ended. */
void db_queue_run(struct db_queue *queue, struct db_job **jobs, uint32_t count);
