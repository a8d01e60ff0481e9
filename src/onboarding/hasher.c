#include "onboarding/hasher.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/metrics.h"

enum { LANES = 64, TICK_MS = 50 };

#define WAIT_NS_MAX (30 * NS_PER_S)
#define LATE_NS (500 * NS_PER_MS)
#define CROWDED_NS (75 * NS_PER_MS)
#define STARVED_NS (300 * NS_PER_MS) /* Some ten times what a hash takes. */

struct child {
    struct hasher *hasher;
    pid_t pid;
    int socket;
    uv_poll_t *poll;      /* NULL while there is no process. */
    uint64_t started_ns;  /* Of the hash that it is at, or 0. */
    struct hash_job *job; /* NULL if it has none, or the reserve has taken it over. */
};

struct hasher {
    const struct settings *settings;
    struct loop *loop;
    uv_timer_t timer; /* Runs while there are jobs. */
    struct metric *waiting, *waits, *runs, *shed, *starved;
    struct lane {
        struct list jobs;
        uint32_t count;
    } lanes[LANES];
    uint32_t turn;
    bool stopped;
    bool is_crowded;       /* Other work slowed the latest hash that yielded. */
    struct child *reserve; /* The last of the children. */
    struct child children[];
};

static void shed(const struct hasher *hasher, struct hash_job *job)
{
    metric_add(hasher->shed, 1);
    job->reply.ending = ENDING_UNTRIED;
    job->done(job);
}

static struct hash_job *pop(struct hasher *hasher, struct lane *lane)
{
    lane->count--;
    metric_add(hasher->waiting, -1);
    return CONTAINER_OF(list_pop_front(&lane->jobs), struct hash_job, link);
}

/* NULL if none waits. */
static struct hash_job *take_job(struct hasher *hasher)
{
    for (uint32_t i = 0; i < LANES; i++) {
        struct lane *lane = &hasher->lanes[hasher->turn++ % LANES];
        if (lane->count > 0) {
            struct hash_job *job = pop(hasher, lane);
            metric_observe(hasher->waits, clock_monotonic_ns() - job->queued_ns);
            return job;
        }
    }
    return NULL;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

/* It is not waited for: at its priority, even dying can take long. */
static void end_child(struct child *child)
{
    if (child->poll != NULL) {
        kill(child->pid, SIGKILL);
        uv_close((uv_handle_t *)child->poll, free_handle);
        close(child->socket);
    }
    struct hash_job *job = child->job;
    *child = (struct child){child->hasher, .pid = child->pid};
    if (job != NULL) {
        shed(child->hasher, job);
    }
}

static void dispatch(struct hasher *hasher);

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct child *child = poll->data;
    struct hash_job *job = child->job;
    struct hash_reply reply;
    ssize_t size = recv(child->socket, &reply, sizeof reply, 0);
    if (size == sizeof reply) {
        uint64_t spent_ns = clock_monotonic_ns() - child->started_ns;
        child->job = NULL;
        child->started_ns = 0;
        if (child != child->hasher->reserve) {
            child->hasher->is_crowded = spent_ns >= CROWDED_NS;
        }
        if (job != NULL) {
            metric_observe(child->hasher->runs, spent_ns);
            job->reply = reply;
            job->done(job);
        }
    } else if (status != 0 || size >= 0 || errno != EAGAIN) {
        LOG(LOG_ERROR, "hasher_died", LOG_NUMBER("pid", child->pid));
        end_child(child);
    }
    dispatch(child->hasher);
}

static bool spawn(struct child *child)
{
    if (child->pid != 0) {
        waitpid(child->pid, NULL, WNOHANG);
        child->pid = 0;
    }
    struct error error;
    child->socket = hash_process_spawn(&child->pid, &error);
    if (child->socket < 0) {
        LOG(LOG_ERROR, "hasher_not_started", LOG_TEXT("cause", error.message));
        return false;
    }
    child->poll = memory_allocate(sizeof *child->poll);
    ASSERT(uv_poll_init_socket(&child->hasher->loop->uv, child->poll, child->socket) == 0);
    child->poll->data = child;
    uv_poll_start(child->poll, UV_READABLE, on_readable);
    return true;
}

static void give(struct child *child, struct hash_job *job)
{
    const struct hasher *hasher = child->hasher;
    job->request.yields = child != hasher->reserve && !hasher->settings->password_full_priority;
    child->job = job;
    child->started_ns = clock_monotonic_ns();
    if ((child->poll == NULL && !spawn(child)) ||
        send(child->socket, &job->request, sizeof job->request, MSG_NOSIGNAL) < 0) {
        end_child(child);
    }
}

static uint64_t longest_wait_ns(const struct lane *lane, uint64_t now_ns)
{
    return lane->count > 0
               ? now_ns - CONTAINER_OF(lane->jobs.next, struct hash_job, link)->queued_ns
               : 0;
}

/* What the reserve should do now, or NULL. */
static struct hash_job *take_overdue(struct hasher *hasher)
{
    uint64_t now_ns = clock_monotonic_ns();
    bool is_late = false;
    for (struct child *child = hasher->children; child < hasher->reserve; child++) {
        if (child->started_ns != 0 && now_ns - child->started_ns >= STARVED_NS) {
            struct hash_job *job = child->job;
            child->job = NULL;
            if (job != NULL) {
                return job;
            }
            is_late = true;
        }
    }
    /* A queue alone is no cause: where hashes fill the processors, the reserve would finish none
     * sooner and only delay payments. */
    for (size_t i = 0; hasher->is_crowded && i < LANES; i++) {
        is_late = is_late || longest_wait_ns(&hasher->lanes[i], now_ns) >= LATE_NS;
    }
    return is_late ? take_job(hasher) : NULL;
}

static void dispatch(struct hasher *hasher)
{
    struct hash_job *job;
    for (struct child *child = hasher->children; child < hasher->reserve; child++) {
        while (child->started_ns == 0 && (job = take_job(hasher)) != NULL) {
            give(child, job);
        }
    }
    if (!hasher->settings->password_full_priority && hasher->reserve->started_ns == 0 &&
        (job = take_overdue(hasher)) != NULL) {
        metric_add(hasher->starved, 1);
        give(hasher->reserve, job);
    }
}

static void on_tick(uv_timer_t *timer)
{
    struct hasher *hasher = CONTAINER_OF(timer, struct hasher, timer);
    for (struct lane *lane = hasher->lanes; lane < hasher->lanes + LANES; lane++) {
        while (longest_wait_ns(lane, clock_monotonic_ns()) > WAIT_NS_MAX) {
            shed(hasher, pop(hasher, lane));
        }
    }
    dispatch(hasher);
    for (struct child *child = hasher->children; child < hasher->reserve; child++) {
        if (child->started_ns != 0) {
            return;
        }
    }
    uv_timer_stop(timer);
}

struct hasher *hasher_start(struct loop *loop, const struct settings *settings)
{
    size_t count = settings->password_processes + 1;
    struct hasher *hasher = memory_allocate(sizeof *hasher + count * sizeof(struct child));
    *hasher = (struct hasher){
        .settings = settings,
        .loop = loop,
        .waiting =
            metrics_gauge("lastro_passwords_waiting", "Passwords that wait to be hashed.", NULL),
        .waits = metrics_durations("lastro_password_wait_ms", "Each password's wait.", NULL),
        .runs = metrics_durations("lastro_password_hash_ms", "Time that each hash took.", NULL),
        .shed = metrics_counter("lastro_passwords_shed_total",
                                "Passwords turned away without being hashed.", NULL),
        .starved =
            metrics_counter("lastro_passwords_starved_total",
                            "Passwords hashed at normal priority for want of idle time.", NULL),
        .reserve = &hasher->children[count - 1],
    };
    for (size_t i = 0; i < count; i++) {
        hasher->children[i] = (struct child){.hasher = hasher};
    }
    for (size_t i = 0; i < LANES; i++) {
        list_init(&hasher->lanes[i].jobs);
    }
    uv_timer_init(&loop->uv, &hasher->timer);
    return hasher;
}

void hasher_submit(struct hasher *hasher, struct hash_job *job)
{
    struct lane *lane = &hasher->lanes[job->lane % LANES];
    if (hasher->stopped || lane->count >= hasher->settings->password_queue_max) {
        shed(hasher, job);
        return;
    }
    job->queued_ns = clock_monotonic_ns();
    list_push_back(&lane->jobs, &job->link);
    lane->count++;
    metric_add(hasher->waiting, 1);
    if (!uv_is_active((uv_handle_t *)&hasher->timer)) {
        uv_timer_start(&hasher->timer, on_tick, TICK_MS, TICK_MS);
    }
    dispatch(hasher);
}

void hasher_stop(struct hasher *hasher)
{
    if (hasher == NULL) {
        return;
    }
    hasher->stopped = true;
    for (struct child *child = hasher->children; child <= hasher->reserve; child++) {
        end_child(child);
    }
    for (struct hash_job *job; (job = take_job(hasher)) != NULL;) {
        shed(hasher, job);
    }
    uv_close((uv_handle_t *)&hasher->timer, NULL);
}

void hasher_destroy(struct hasher *hasher)
{
    free(hasher);
}
