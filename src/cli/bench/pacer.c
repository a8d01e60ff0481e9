#include "cli/bench/pacer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"

#define TICK_NS (5 * NS_PER_MS)

enum { ASK_PAUSE_US = 100 * 1000 };

struct pacer {
    struct bench_target *target;
    const struct bench_pace *pace;
    struct bench_job *job;
    uint64_t start_ns;
    uint64_t started;
    uint32_t in_flight;
    struct list waiting; /* For room. Both lists are in the order of their deadlines. */
    struct list sent;
    struct loop_task step;
    uint64_t tick_ns;
    bool finished;

    int timer; /* libuv's own timers count whole milliseconds. */
    uv_poll_t timer_poll;
    uint64_t alarm_ns;
};

static void end_call(void *context, struct bench_call *call, const struct bench_answer *answer)
{
    struct pacer *pacer = context;
    list_remove(&call->link);
    pacer->in_flight--;
    pacer->job->answered(pacer->job, call, answer);
    free(call);
}

/* When the next call is due, or CLOCK_NEVER if there are no more. */
static uint64_t next_start_ns(const struct pacer *pacer, uint64_t now_ns)
{
    const struct bench_pace *pace = pacer->pace;
    uint64_t offset_ns = pace->span_calls == 0
                             ? now_ns - pacer->start_ns
                             : (uint64_t)((u128)pacer->started * pace->span_ns / pace->span_calls);
    bool over = pacer->started == pace->calls_max || offset_ns >= pace->duration_ns ||
                (pace->stop != NULL && *pace->stop);
    return over ? CLOCK_NEVER : pacer->start_ns + offset_ns;
}

static void start_due_calls(struct pacer *pacer, uint64_t now_ns)
{
    uint64_t due_ns;
    while (pacer->in_flight < pacer->pace->concurrency &&
           (due_ns = next_start_ns(pacer, now_ns)) <= now_ns) {
        struct bench_call *call = memory_allocate(sizeof *call);
        *call = (struct bench_call){.number = pacer->started++,
                                    .intended_ns = due_ns,
                                    .deadline_ns = due_ns + pacer->pace->timeout_ns};
        list_push_back(&pacer->waiting, &call->link);
        pacer->in_flight++;
    }
}

static void send_waiting_calls(struct pacer *pacer, uint64_t now_ns)
{
    while (!list_is_empty(&pacer->waiting) && bench_target_has_room(pacer->target)) {
        struct bench_call *call =
            CONTAINER_OF(list_pop_front(&pacer->waiting), struct bench_call, link);
        call->deadline_ns = now_ns + pacer->pace->timeout_ns;
        list_push_back(&pacer->sent, &call->link);
        bench_target_send(pacer->target, call, pacer->job->question(pacer->job, call->number));
    }
}

static void expire_calls(struct pacer *pacer, struct list *calls, uint64_t now_ns)
{
    static const struct bench_answer late = {.reply = BENCH_UNANSWERED, .code = "timed_out"};
    const struct bench_answer unsent = {
        .reply = BENCH_REFUSED, .code = "never_left", .detail = pacer->target->trouble.message};
    for (struct list *link = calls->next; link != calls;) {
        struct bench_call *call = CONTAINER_OF(link, struct bench_call, link);
        if (call->deadline_ns > now_ns) {
            break;
        }
        link = link->next;
        if (call->carrier != NULL) {
            pacer->target->methods->abandon(call);
        }
        end_call(pacer, call, call->carrier != NULL ? &late : &unsent);
    }
}

/* Setting the timer also clears its expiry. */
static void set_alarm(struct pacer *pacer, uint64_t alarm_ns)
{
    if (alarm_ns != pacer->alarm_ns) {
        pacer->alarm_ns = alarm_ns;
        const struct itimerspec alarm = {
            .it_value = {(time_t)(alarm_ns / NS_PER_S), (long)(alarm_ns % NS_PER_S)}};
        ASSERT(timerfd_settime(pacer->timer, TFD_TIMER_ABSTIME, &alarm, NULL) == 0);
    }
}

static void step(struct loop_task *task)
{
    struct pacer *pacer = CONTAINER_OF(task, struct pacer, step);
    uint64_t now_ns = clock_monotonic_ns();
    if (now_ns >= pacer->tick_ns) {
        /* Judged by when the tick was due, so that an answer which came while this process was
         * not running is read before its call can expire. */
        expire_calls(pacer, &pacer->sent, pacer->tick_ns);
        expire_calls(pacer, &pacer->waiting, pacer->tick_ns);
        pacer->tick_ns = now_ns + TICK_NS;
        pacer->target->methods->tend(pacer->target, now_ns);
        if (pacer->job->tick != NULL) {
            pacer->job->tick(pacer->job, now_ns);
        }
    }
    start_due_calls(pacer, now_ns);
    send_waiting_calls(pacer, now_ns);
    uint64_t due_ns = next_start_ns(pacer, now_ns);
    bool may_start = pacer->in_flight < pacer->pace->concurrency;
    set_alarm(pacer, may_start && due_ns < pacer->tick_ns ? due_ns : pacer->tick_ns);
    pacer->finished = pacer->in_flight == 0 && due_ns == CLOCK_NEVER;
    if (pacer->finished) {
        uv_stop(&pacer->target->loop->uv);
    }
}

static void on_alarm(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    struct pacer *pacer = CONTAINER_OF(poll, struct pacer, timer_poll);
    loop_defer(pacer->target->loop, &pacer->step);
}

static void on_timer_closed(uv_handle_t *handle)
{
    struct pacer *pacer = CONTAINER_OF(handle, struct pacer, timer_poll);
    close(pacer->timer);
    free(pacer);
}

void bench_pace_run(struct bench_target *target, const struct bench_pace *pace,
                    struct bench_job *job)
{
    struct pacer *pacer = memory_allocate(sizeof *pacer);
    *pacer = (struct pacer){
        .target = target,
        .pace = pace,
        .job = job,
        .start_ns = clock_monotonic_ns(),
        .step.run = step,
        .timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
    };
    list_init(&pacer->waiting);
    list_init(&pacer->sent);
    ASSERT(uv_poll_init(&target->loop->uv, &pacer->timer_poll, pacer->timer) == 0);
    uv_poll_start(&pacer->timer_poll, UV_READABLE, on_alarm);
    target->answered = end_call;
    target->context = pacer;
    target->changed = &pacer->step;
    loop_defer(target->loop, &pacer->step);
    while (!pacer->finished) {
        uv_run(&target->loop->uv, UV_RUN_DEFAULT);
    }
    target->changed = NULL;
    loop_task_cancel(&pacer->step);
    uv_close((uv_handle_t *)&pacer->timer_poll, on_timer_closed);
}

bool bench_target_connect(struct bench_target *target, uint64_t timeout_ms, struct error *error)
{
    uint64_t deadline_ns = clock_monotonic_ns() + timeout_ms * NS_PER_MS;
    while (target->carriers_up < target->carriers) {
        uint64_t now_ns = clock_monotonic_ns();
        if (now_ns >= deadline_ns) {
            return error_set(error, "%u of %u connected after %" PRIu64 " ms: %s",
                             target->carriers_up, target->carriers, timeout_ms,
                             target->trouble.message);
        }
        target->methods->tend(target, now_ns);
        uv_run(&target->loop->uv, UV_RUN_NOWAIT);
        usleep(1000);
    }
    return true;
}

struct asking {
    struct bench_job job;
    const struct bench_question *question;
    void *results;
    int64_t result_count;
    bool hopeless;
    struct error *error;
};

static const struct bench_question *pose(struct bench_job *job, uint64_t number)
{
    (void)number;
    return CONTAINER_OF(job, struct asking, job)->question;
}

static bool has_unknown(const struct gateway_create_result *results, uint32_t count)
{
    while (count > 0 && results[count - 1].outcome != GATEWAY_UNKNOWN) {
        count--;
    }
    return count > 0;
}

static void keep_answer(struct bench_job *job, const struct bench_call *call,
                        const struct bench_answer *answer)
{
    (void)call;
    struct asking *asking = CONTAINER_OF(job, struct asking, job);
    const struct bench_question *question = asking->question;
    const struct ledger_operation_schema *schema = &ledger_operations[question->operation];
    bool creates = schema->kind == LEDGER_CREATE;
    uint32_t most =
        ledger_results_max(question->operation, question->events, question->event_count);
    if (answer->reply != BENCH_ANSWERED) {
        error_set(asking->error, "%s failed: %s %s", schema->name, answer->code,
                  answer->detail != NULL ? answer->detail : "");
        asking->hopeless = answer->reply == BENCH_GARBLED || answer->denied;
    } else if (answer->result_count > most ||
               (answer->result_count < most && schema->kind != LEDGER_QUERY)) {
        error_set(asking->error, "%s gave the wrong number of results", schema->name);
        asking->hopeless = true;
    } else if (creates && has_unknown(answer->results, most)) {
        error_set(asking->error, "%s had an unknown outcome", schema->name);
    } else {
        size_t size = creates ? sizeof(struct gateway_create_result) : LEDGER_RECORD_BYTES;
        memcpy(asking->results, answer->results, answer->result_count * size);
        asking->result_count = answer->result_count;
    }
}

int64_t bench_target_ask(struct bench_target *target, const struct bench_question *question,
                         uint64_t timeout_ms, void *results, struct error *error)
{
    struct asking asking = {{pose, keep_answer, NULL}, question, results, -1, false, error};
    const struct bench_pace pace = {.calls_max = 1,
                                    .duration_ns = CLOCK_NEVER,
                                    .concurrency = 1,
                                    .timeout_ns = timeout_ms * NS_PER_MS};
    uint64_t deadline_ns = clock_monotonic_ns() + pace.timeout_ns;
    for (;;) {
        bench_pace_run(target, &pace, &asking.job);
        if (asking.result_count >= 0) {
            error->message[0] = '\0';
            return asking.result_count;
        }
        if (asking.hopeless || clock_monotonic_ns() >= deadline_ns) {
            return -1;
        }
        usleep(ASK_PAUSE_US);
    }
}
