#include "db/pool.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/metrics.h"

/* How often waiting jobs are checked against their deadlines while every worker is busy. */
enum { EXPIRY_INTERVAL_MS = 10 };

struct db_waiter {
    pthread_cond_t finished;
    uint32_t unfinished;
};

struct db_queue {
    struct db_queue_options options;
    struct db_pool *pool;
    struct db_queue *next;
    struct list waiting;
    uint32_t waiting_count;
    uint32_t running_count;
    uint64_t soonest_ns; /* No waiting job's deadline is earlier. */
    struct metric *depth, *waits, *runs, *batches, *ends[DB_JOB_STOPPED + 1];
};

struct db_pool {
    struct loop *loop;
    const char *url;
    uint32_t waiting_max;
    uint32_t worker_count;
    pthread_t *workers;
    struct metric *busy;

    /* The loop thread's. */
    struct loop_task wake;
    uv_async_t finished_signal;
    uv_timer_t expiry;
    uint32_t submitted_count;

    pthread_mutex_t lock; /* Guards what follows, and the queues. */
    pthread_cond_t has_work;
    struct db_queue *queues;
    struct list finished;
    bool stopping;
};

static void take_waiting(struct db_queue *queue, struct db_job *job)
{
    list_remove(&job->link);
    metric_set(queue->depth, --queue->waiting_count);
    job->queue = NULL;
}

static void end_job(struct db_queue *queue, struct db_job *job, enum db_job_end end)
{
    struct db_pool *pool = queue->pool;
    job->end = end;
    metric_add(queue->ends[end], 1);
    if (job->waiter == NULL) {
        if (list_is_empty(&pool->finished)) {
            uv_async_send(&pool->finished_signal);
        }
        list_push_back(&pool->finished, &job->link);
    } else if (--job->waiter->unfinished == 0) {
        pthread_cond_signal(&job->waiter->finished);
    }
}

static void end_jobs_due(struct db_queue *queue, uint64_t now_ns, enum db_job_end end)
{
    if (queue->soonest_ns > now_ns) {
        return;
    }
    queue->soonest_ns = CLOCK_NEVER;
    for (struct list *link = queue->waiting.next, *next; link != &queue->waiting; link = next) {
        next = link->next;
        struct db_job *job = CONTAINER_OF(link, struct db_job, link);
        if (job->deadline_ns <= now_ns) {
            take_waiting(queue, job);
            end_job(queue, job, end);
        } else if (job->deadline_ns < queue->soonest_ns) {
            queue->soonest_ns = job->deadline_ns;
        }
    }
}

static struct db_job *first_job(const struct db_queue *queue)
{
    return CONTAINER_OF(queue->waiting.next, struct db_job, link);
}

/* The queue with the oldest job that may run now, or NULL. */
static struct db_queue *choose_queue(struct db_pool *pool)
{
    uint64_t now_ns = clock_monotonic_ns();
    struct db_queue *chosen = NULL;
    for (struct db_queue *queue = pool->queues; queue != NULL; queue = queue->next) {
        end_jobs_due(queue, now_ns, DB_JOB_EXPIRED);
        uint32_t workers_max = queue->options.workers_max;
        if (queue->waiting_count > 0 && (workers_max == 0 || queue->running_count < workers_max) &&
            (chosen == NULL || first_job(queue)->queued_ns < first_job(chosen)->queued_ns)) {
            chosen = queue;
        }
    }
    return chosen;
}

/* Called with the lock, which it gives up while the batch runs. */
static void run_batch(struct db_queue *queue, struct db *db)
{
    struct db_pool *pool = queue->pool;
    uint32_t count = queue->options.batch_max;
    count = queue->waiting_count < count ? queue->waiting_count : count;
    struct db_job **jobs = memory_allocate(count * sizeof *jobs);
    uint64_t started_ns = clock_monotonic_ns();
    uint64_t deadline_ns = 0;
    for (uint32_t i = 0; i < count; i++) {
        jobs[i] = first_job(queue);
        take_waiting(queue, jobs[i]);
        deadline_ns = jobs[i]->deadline_ns > deadline_ns ? jobs[i]->deadline_ns : deadline_ns;
    }
    queue->running_count++;
    if (choose_queue(pool) != NULL) {
        pthread_cond_signal(&pool->has_work);
    }
    pthread_mutex_unlock(&pool->lock);

    metric_add(pool->busy, 1);
    metric_observe(queue->waits, started_ns - jobs[0]->queued_ns);
    metric_observe(queue->batches, count);
    db_start(db, deadline_ns);
    queue->options.run(db, jobs, count, queue->options.context);
    db_start(db, 0);
    metric_observe(queue->runs, clock_monotonic_ns() - started_ns);
    metric_add(pool->busy, -1);

    pthread_mutex_lock(&pool->lock);
    queue->running_count--;
    for (uint32_t i = 0; i < count; i++) {
        end_job(queue, jobs[i], DB_JOB_RAN);
    }
    free(jobs);
}

static void *work(void *argument)
{
    struct db_pool *pool = argument;
    pthread_setname_np(pthread_self(), "worker");
    struct db *db = db_open(pool->url, "worker");
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        struct db_queue *queue = choose_queue(pool);
        if (queue != NULL) {
            run_batch(queue, db);
        } else {
            pthread_cond_wait(&pool->has_work, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    db_close(db);
    return NULL;
}

static void wake_worker(struct loop_task *task)
{
    pthread_cond_signal(&CONTAINER_OF(task, struct db_pool, wake)->has_work);
}

static void on_finished(uv_async_t *handle)
{
    struct db_pool *pool = handle->data;
    struct list finished;
    list_init(&finished);
    pthread_mutex_lock(&pool->lock);
    for (struct list *link; (link = list_pop_front(&pool->finished)) != NULL;) {
        list_push_back(&finished, link);
    }
    pthread_mutex_unlock(&pool->lock);
    for (struct list *link; (link = list_pop_front(&finished)) != NULL;) {
        struct db_job *job = CONTAINER_OF(link, struct db_job, link);
        pool->submitted_count--;
        job->done(job);
    }
}

static void on_expiry(uv_timer_t *timer)
{
    struct db_pool *pool = timer->data;
    pthread_mutex_lock(&pool->lock);
    for (struct db_queue *queue = pool->queues; queue != NULL; queue = queue->next) {
        end_jobs_due(queue, clock_monotonic_ns(), DB_JOB_EXPIRED);
    }
    pthread_mutex_unlock(&pool->lock);
    if (pool->submitted_count == 0) {
        uv_timer_stop(timer);
    }
}

struct db_pool *db_pool_start(struct loop *loop, const char *url, uint32_t worker_count,
                              uint32_t waiting_max)
{
    struct db_pool *pool = memory_allocate(sizeof *pool);
    *pool = (struct db_pool){
        .loop = loop,
        .url = url,
        .waiting_max = waiting_max,
        .worker_count = worker_count,
        .workers = memory_allocate(worker_count * sizeof(pthread_t)),
        .busy = metrics_gauge("lastro_db_workers_busy", "Workers that are running a batch.", NULL),
        .wake.run = wake_worker,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
    };
    metric_set(metrics_gauge("lastro_db_workers", "Workers in the pool.", NULL), worker_count);
    list_init(&pool->finished);
    uv_async_init(&loop->uv, &pool->finished_signal, on_finished);
    uv_timer_init(&loop->uv, &pool->expiry);
    pool->finished_signal.data = pool->expiry.data = pool;
    for (uint32_t i = 0; i < worker_count; i++) {
        ASSERT(pthread_create(&pool->workers[i], NULL, work, pool) == 0);
    }
    return pool;
}

static bool is_idle(void *context)
{
    const struct db_pool *pool = context;
    return pool->submitted_count == 0;
}

static void free_pool(uv_handle_t *handle)
{
    struct db_pool *pool = handle->data;
    for (struct db_queue *queue = pool->queues, *next; queue != NULL; queue = next) {
        next = queue->next;
        free(queue);
    }
    free(pool->workers);
    free(pool);
}

static void close_timer(uv_handle_t *handle)
{
    struct db_pool *pool = handle->data;
    uv_close((uv_handle_t *)&pool->expiry, free_pool);
}

void db_pool_stop(struct db_pool *pool)
{
    if (pool == NULL) {
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    for (struct db_queue *queue = pool->queues; queue != NULL; queue = queue->next) {
        end_jobs_due(queue, CLOCK_NEVER, DB_JOB_STOPPED);
    }
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    /* A running job may need the loop, to reach the ledger. */
    while (!is_idle(pool)) {
        loop_run_until(pool->loop, is_idle, pool, UINT64_MAX);
    }
    for (uint32_t i = 0; i < pool->worker_count; i++) {
        pthread_join(pool->workers[i], NULL);
    }
    loop_task_cancel(&pool->wake);
    uv_close((uv_handle_t *)&pool->finished_signal, close_timer);
}

struct db_queue *db_pool_add_queue(struct db_pool *pool, const struct db_queue_options *options)
{
    static const char *const end_names[] = {"ran", "overloaded", "expired", "stopped"};
    ASSERT(options->batch_max > 0);
    char labels[128];
    snprintf(labels, sizeof labels, "queue=\"%s\"", options->name);
    struct db_queue *queue = memory_allocate(sizeof *queue);
    *queue = (struct db_queue){
        .options = *options,
        .pool = pool,
        .depth = metrics_gauge("lastro_db_jobs_waiting", "Jobs that wait for a worker.", labels),
        .waits = metrics_durations("lastro_db_wait_ms", "Longest wait in each batch.", labels),
        .runs = metrics_durations("lastro_db_run_ms", "Time that each batch took.", labels),
        .batches = metrics_sizes("lastro_db_batch_jobs", "Jobs in each batch.", labels),
    };
    for (size_t end = 0; end < COUNT_OF(end_names); end++) {
        snprintf(labels, sizeof labels, "queue=\"%s\",end=\"%s\"", options->name, end_names[end]);
        queue->ends[end] = metrics_counter("lastro_db_jobs_total", "Jobs, by their end.", labels);
    }
    list_init(&queue->waiting);
    pthread_mutex_lock(&pool->lock);
    queue->next = pool->queues;
    pool->queues = queue;
    pthread_mutex_unlock(&pool->lock);
    return queue;
}

/* With the lock. */
static bool enqueue(struct db_queue *queue, struct db_job *job, struct db_waiter *waiter)
{
    if (queue->pool->stopping || queue->waiting_count == queue->pool->waiting_max) {
        job->end = queue->pool->stopping ? DB_JOB_STOPPED : DB_JOB_OVERLOADED;
        metric_add(queue->ends[job->end], 1);
        return false;
    }
    job->queue = queue;
    job->waiter = waiter;
    job->queued_ns = clock_monotonic_ns();
    list_push_back(&queue->waiting, &job->link);
    metric_set(queue->depth, ++queue->waiting_count);
    queue->soonest_ns = job->deadline_ns < queue->soonest_ns ? job->deadline_ns : queue->soonest_ns;
    return true;
}

bool db_queue_submit(struct db_queue *queue, struct db_job *job)
{
    struct db_pool *pool = queue->pool;
    pthread_mutex_lock(&pool->lock);
    bool queued = enqueue(queue, job, NULL);
    pthread_mutex_unlock(&pool->lock);
    if (queued) {
        pool->submitted_count++;
        loop_defer(pool->loop, &pool->wake);
        if (!uv_is_active((uv_handle_t *)&pool->expiry)) {
            uv_timer_start(&pool->expiry, on_expiry, EXPIRY_INTERVAL_MS, EXPIRY_INTERVAL_MS);
        }
    }
    return queued;
}

bool db_queue_cancel(struct db_queue *queue, struct db_job *job)
{
    pthread_mutex_lock(&queue->pool->lock);
    bool waiting = job->queue != NULL;
    if (waiting) {
        take_waiting(queue, job);
        queue->pool->submitted_count--;
    }
    pthread_mutex_unlock(&queue->pool->lock);
    return waiting;
}

void db_queue_run(struct db_queue *queue, struct db_job **jobs, uint32_t count)
{
    struct db_pool *pool = queue->pool;
    struct db_waiter waiter = {.finished = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&pool->lock);
    for (uint32_t i = 0; i < count; i++) {
        waiter.unfinished += enqueue(queue, jobs[i], &waiter);
    }
    pthread_cond_signal(&pool->has_work);
    while (waiter.unfinished > 0) {
        uint64_t until_ns = clock_wall_ns() + EXPIRY_INTERVAL_MS * NS_PER_MS;
        struct timespec until = {(time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S)};
        pthread_cond_timedwait(&waiter.finished, &pool->lock, &until);
        end_jobs_due(queue, clock_monotonic_ns(), DB_JOB_EXPIRED);
    }
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_destroy(&waiter.finished);
}
