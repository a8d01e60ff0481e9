#include "onboarding/hasher.h"

#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/metrics.h"

/* OWASP's minimum for Argon2id with one lane. */
enum { PASSES = 2, MEMORY_BYTES = 19 * 1024 * 1024 };

enum { LANES = 64 };

#define WAIT_NS_MAX (30 * NS_PER_S)

_Static_assert(PASSWORD_HASH_BYTES == crypto_pwhash_argon2id_STRBYTES, "a hash fits");

struct hasher {
    const struct settings *settings;
    pthread_t *threads;
    uv_async_t finished_signal;
    struct metric *waiting, *waits, *runs, *shed;

    pthread_mutex_t lock; /* Guards what follows. */
    pthread_cond_t has_work;
    struct lane {
        struct list jobs;
        uint32_t count;
    } lanes[LANES];
    uint32_t turn;
    struct list finished;
    bool stopping;
};

static bool make_hash(const char *password, char hash[static PASSWORD_HASH_BYTES])
{
    return crypto_pwhash_argon2id_str(hash, password, strlen(password), PASSES, MEMORY_BYTES) == 0;
}

static enum ending compute(struct hash_job *job)
{
    const char *password = job->password;
    if (password[0] != '\0' && job->hash[0] == '\0') {
        return make_hash(password, job->hash) ? ENDING_FAILED : ENDING_UNTRIED;
    }
    if (password[0] != '\0' &&
        crypto_pwhash_argon2id_str_verify(job->hash, password, strlen(password)) != 0) {
        return ENDING_FAILED;
    }
    return job->new_password[0] == '\0' || make_hash(job->new_password, job->hash)
               ? ENDING_SUCCEEDED
               : ENDING_UNTRIED;
}

/* With the lock. NULL if none waits. */
static struct hash_job *take_job(struct hasher *hasher)
{
    for (uint32_t i = 0; i < LANES; i++) {
        struct lane *lane = &hasher->lanes[hasher->turn++ % LANES];
        struct list *link = list_pop_front(&lane->jobs);
        if (link != NULL) {
            lane->count--;
            metric_add(hasher->waiting, -1);
            return CONTAINER_OF(link, struct hash_job, link);
        }
    }
    return NULL;
}

static void *work(void *argument)
{
    struct hasher *hasher = argument;
    pthread_setname_np(pthread_self(), "hasher");
    /* On Linux this touches the calling thread alone. */
    __attribute__((unused)) int niceness = nice((int)hasher->settings->password_nice);
    pthread_mutex_lock(&hasher->lock);
    while (!hasher->stopping) {
        struct hash_job *job = take_job(hasher);
        if (job == NULL) {
            pthread_cond_wait(&hasher->has_work, &hasher->lock);
            continue;
        }
        pthread_mutex_unlock(&hasher->lock);
        uint64_t started_ns = clock_monotonic_ns();
        metric_observe(hasher->waits, started_ns - job->queued_ns);
        if (started_ns - job->queued_ns < WAIT_NS_MAX) {
            job->ending = compute(job);
            metric_observe(hasher->runs, clock_monotonic_ns() - started_ns);
        }
        pthread_mutex_lock(&hasher->lock);
        list_push_back(&hasher->finished, &job->link);
        pthread_mutex_unlock(&hasher->lock);
        /* Waking the loop may put this thread aside for long, so it must not hold the lock. */
        uv_async_send(&hasher->finished_signal);
        pthread_mutex_lock(&hasher->lock);
    }
    pthread_mutex_unlock(&hasher->lock);
    return NULL;
}

static void end_job(const struct hasher *hasher, struct hash_job *job)
{
    metric_add(hasher->shed, job->ending == ENDING_UNTRIED);
    job->done(job);
}

static void on_finished(uv_async_t *handle)
{
    struct hasher *hasher = handle->data;
    for (;;) {
        pthread_mutex_lock(&hasher->lock);
        struct list *link = list_pop_front(&hasher->finished);
        pthread_mutex_unlock(&hasher->lock);
        if (link == NULL) {
            return;
        }
        end_job(hasher, CONTAINER_OF(link, struct hash_job, link));
    }
}

struct hasher *hasher_start(struct loop *loop, const struct settings *settings)
{
    struct hasher *hasher = memory_allocate(sizeof *hasher);
    *hasher = (struct hasher){
        .settings = settings,
        .threads = memory_allocate(settings->password_threads * sizeof(pthread_t)),
        .waiting =
            metrics_gauge("lastro_passwords_waiting", "Passwords that wait to be hashed.", NULL),
        .waits = metrics_durations("lastro_password_wait_ms", "Each password's wait.", NULL),
        .runs = metrics_durations("lastro_password_hash_ms", "Time that each hash took.", NULL),
        .shed = metrics_counter("lastro_passwords_shed_total",
                                "Passwords turned away by a full queue or a long wait.", NULL),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
    };
    list_init(&hasher->finished);
    for (size_t i = 0; i < LANES; i++) {
        list_init(&hasher->lanes[i].jobs);
    }
    uv_async_init(&loop->uv, &hasher->finished_signal, on_finished);
    hasher->finished_signal.data = hasher;
    for (size_t i = 0; i < settings->password_threads; i++) {
        ASSERT(pthread_create(&hasher->threads[i], NULL, work, hasher) == 0);
    }
    return hasher;
}

void hasher_submit(struct hasher *hasher, struct hash_job *job)
{
    struct lane *lane = &hasher->lanes[job->lane % LANES];
    job->ending = ENDING_UNTRIED;
    job->queued_ns = clock_monotonic_ns();
    pthread_mutex_lock(&hasher->lock);
    bool has_room = !hasher->stopping && lane->count < hasher->settings->password_queue_max;
    if (has_room) {
        list_push_back(&lane->jobs, &job->link);
        lane->count++;
        metric_add(hasher->waiting, 1);
    }
    pthread_mutex_unlock(&hasher->lock);
    if (has_room) {
        pthread_cond_signal(&hasher->has_work);
    } else {
        end_job(hasher, job);
    }
}

void hasher_stop(struct hasher *hasher)
{
    if (hasher == NULL) {
        return;
    }
    pthread_mutex_lock(&hasher->lock);
    hasher->stopping = true;
    pthread_cond_broadcast(&hasher->has_work);
    pthread_mutex_unlock(&hasher->lock);
    for (size_t i = 0; i < hasher->settings->password_threads; i++) {
        pthread_join(hasher->threads[i], NULL);
    }
    for (struct hash_job *job; (job = take_job(hasher)) != NULL;) {
        list_push_back(&hasher->finished, &job->link);
    }
    on_finished(&hasher->finished_signal);
    uv_close((uv_handle_t *)&hasher->finished_signal, NULL);
}

void hasher_destroy(struct hasher *hasher)
{
    if (hasher != NULL) {
        free(hasher->threads);
        free(hasher);
    }
}
