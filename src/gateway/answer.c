/* How a call ends. The rule throughout: once an attempt at a write may have reached the ledger,
 * the call can no longer end in an error, because an error promises that nothing was applied. */
#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"
#include "gateway/chains.h"
#include "gateway/core.h"

enum { ATTEMPTS_MAX = 3 };
#define RETRY_PAUSE_MIN_NS (50 * NS_PER_MS)
#define RETRY_PAUSE_MAX_NS NS_PER_S

/* A missed deadline counts against the breaker only after the ledger has been silent this long,
 * so that one caller's short deadlines cannot open it for everyone. */
#define STALL_NS (500 * NS_PER_MS)

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static bool is_write(const struct gateway_call *call)
{
    return ledger_operations[call->operation].kind == LEDGER_CREATE;
}

void answer_forget(struct gateway *gateway, struct gateway_call *call)
{
    struct gateway_progress *progress = &call->progress;
    ASSERT(progress->lane != NULL);
    check_abandon(gateway, call);
    lane_withdraw(progress->lane, call);
    alarms_set(&gateway->alarms, call, CLOCK_NEVER);
    progress->lane = NULL;
    free(progress->gathered);
    if (!progress->internal) {
        gateway->total.calls--;
        gateway->total.bytes -= progress->bytes;
        gateway->by_caller[call->caller].calls--;
        gateway->by_caller[call->caller].bytes -= progress->bytes;
    }
}

static void finish(struct gateway *gateway, struct gateway_call *call, const void *results,
                   uint32_t result_count)
{
    if (!call->progress.internal) {
        metric_observe(gateway->metrics.durations[call->operation],
                       gateway->now_ns - call->progress.arrived_ns);
    }
    /* The results may be the gathered ones, and `done` may free the call. */
    void *gathered = call->progress.gathered;
    call->progress.gathered = NULL;
    answer_forget(gateway, call);
    call->results = results;
    call->result_count = result_count;
    call->done(call);
    free(gathered);
}

void answer_verdicts(struct gateway *gateway, struct gateway_call *call)
{
    const struct gateway_create_result *results = gateway->results;
    uint32_t counts[GATEWAY_OUTCOME_COUNT] = {0};
    for (uint32_t i = 0; i < call->event_count; i++) {
        counts[results[i].outcome]++;
    }
    for (size_t outcome = 0; outcome < GATEWAY_OUTCOME_COUNT; outcome++) {
        if (counts[outcome] > 0) {
            metric_add(gateway->metrics.outcomes[outcome], counts[outcome]);
        }
    }
    if (counts[GATEWAY_UNKNOWN] > 0) {
        metric_add(gateway->metrics.unknown, 1);
    }
    witness_follow(&gateway->witness, call, results);
    finish(gateway, call, results, call->event_count);
}

static void finish_unknown(struct gateway *gateway, struct gateway_call *call, const char *reason)
{
    struct gateway_create_result *results = gateway->results;
    for (uint32_t i = 0; i < call->event_count; i++) {
        results[i] = (struct gateway_create_result){0, LEDGER_NO_STATUS, GATEWAY_UNKNOWN, reason};
    }
    answer_verdicts(gateway, call);
}

void answer_set_error(struct gateway *gateway, struct gateway_call *call, enum gateway_error error)
{
    call->error = error;
    call->detail = gateway->detail.message;
    if (!call->progress.internal) {
        metric_add(gateway->metrics.errors[error], 1);
    }
}

void answer_give_up(struct gateway *gateway, struct gateway_call *call, enum gateway_error error)
{
    if (is_write(call) && !call->raw && (call->resent || call->progress.slot != NULL)) {
        finish_unknown(gateway, call, gateway_error_name(error));
    } else {
        answer_set_error(gateway, call, error);
        finish(gateway, call, NULL, 0);
    }
}

static void answer_create(struct gateway *gateway, struct gateway_call *call,
                          const struct ledger_create_result *answers)
{
    if (chains_judge(call, answers, gateway->results)) {
        check_replays(gateway, call, answers);
    } else {
        answer_verdicts(gateway, call);
    }
}

/* Walks a lookup's ids beside the ledger's records, which omit those not found. With `spread`,
 * writes one record there for each id. Returns how many were found. */
static uint32_t match_ids(const u128 *ids, uint32_t id_count, const uint8_t *records,
                          uint32_t record_count, uint8_t *spread)
{
    uint32_t found = 0;
    for (uint32_t i = 0; i < id_count; i++) {
        const uint8_t *record = records + (size_t)found * LEDGER_RECORD_BYTES;
        bool matches = found < record_count && memcmp(record, &ids[i], sizeof(u128)) == 0;
        found += matches;
        if (spread != NULL && matches) {
            memcpy(spread + (size_t)i * LEDGER_RECORD_BYTES, record, LEDGER_RECORD_BYTES);
        } else if (spread != NULL) {
            memset(spread + (size_t)i * LEDGER_RECORD_BYTES, 0, LEDGER_RECORD_BYTES);
        }
    }
    return found;
}

static void answer_lookup(struct gateway *gateway, struct gateway_call *call, const u128 *ids,
                          uint32_t id_count, const uint8_t *records, uint32_t record_count)
{
    struct gateway_progress *progress = &call->progress;
    if (id_count < call->event_count && progress->gathered == NULL) {
        progress->gathered = memory_allocate((size_t)call->event_count * LEDGER_RECORD_BYTES);
    }
    uint8_t *results = progress->gathered != NULL ? progress->gathered : gateway->results;
    match_ids(ids, id_count, records, record_count,
              results + (size_t)progress->events_done * LEDGER_RECORD_BYTES);
    progress->events_done += id_count;
    if (progress->events_done < call->event_count) {
        queue_push_back(&progress->lane->queue, call);
    } else {
        finish(gateway, call, results, call->event_count);
    }
}

static void answer_slots(struct gateway *gateway, const struct round_packet *packet)
{
    const struct ledger_operation_schema *schema = &ledger_operations[packet->request.operation];
    const uint8_t *events = packet->request.events;
    const uint8_t *results = packet->request.results;
    uint32_t results_left = packet->request.result_count;
    ASSERT(schema->kind != LEDGER_CREATE || results_left == packet->request.event_count);

    for (struct round_slot *slot = packet->first; slot != NULL; slot = slot->next) {
        const u128 *ids = (const void *)events;
        uint32_t count = schema->kind == LEDGER_CREATE ? slot->event_count
                         : schema->kind == LEDGER_QUERY
                             ? results_left
                             : match_ids(ids, slot->event_count, results, results_left, NULL);
        struct gateway_call *call = slot->call;
        if (call != NULL) {
            lane_withdraw(call->progress.lane, call);
            if (call->raw || schema->kind == LEDGER_QUERY) {
                finish(gateway, call, results, count);
            } else if (schema->kind == LEDGER_CREATE) {
                answer_create(gateway, call, (const void *)results);
            } else {
                answer_lookup(gateway, call, ids, slot->event_count, results, count);
            }
        }
        events += (size_t)slot->event_count * schema->event_size;
        results += (size_t)count * schema->result_size;
        results_left -= count;
    }
    ASSERT(results_left == 0);
}

static uint64_t retry_pause_ns(struct gateway *gateway, uint32_t attempts_lost)
{
    uint64_t ceiling_ns = lesser(RETRY_PAUSE_MIN_NS << (2 * attempts_lost), RETRY_PAUSE_MAX_NS);
    return RETRY_PAUSE_MIN_NS + random_below(&gateway->jitter, ceiling_ns - RETRY_PAUSE_MIN_NS);
}

/* For a call whose packet came back without an answer. */
static void retry(struct gateway *gateway, struct gateway_call *call,
                  const struct ledger_request *request)
{
    struct gateway_progress *progress = &call->progress;
    struct lane *lane = progress->lane;
    lane_withdraw(lane, call);
    if (request->reply == LEDGER_NOT_SENT) {
        queue_push_front(&lane->queue, call);
        return;
    }
    const char *cause = request->cause != NULL ? request->cause : "its session died";
    if (request->reply == LEDGER_REFUSED && !call->raw) {
        error_set(&gateway->detail, "%s", cause);
        answer_give_up(gateway, call, GATEWAY_STORAGE_FAILED);
        return;
    }
    call->resent = call->resent || request->reply == LEDGER_LOST;
    progress->attempts_lost += progress->attempts_lost < ATTEMPTS_MAX;
    if (progress->attempts_lost == ATTEMPTS_MAX && !call->raw) {
        error_set(&gateway->detail, "no answer from the ledger in %d tries: %s", ATTEMPTS_MAX,
                  cause);
        answer_give_up(gateway, call, GATEWAY_UNAVAILABLE);
        return;
    }
    metric_add(lane->metrics.retries, 1);
    if (request->cause == NULL && (is_write(call) || call->raw)) {
        queue_push_front(&lane->queue, call); /* It waits for the next session, in its order. */
    } else {
        uint64_t resume_ns = gateway->now_ns + retry_pause_ns(gateway, progress->attempts_lost);
        alarms_set(&gateway->alarms, call, lesser(resume_ns, progress->deadline_ns));
    }
}

/* Last slot first, because each goes to the front of the queue. */
static void retry_slots(struct gateway *gateway, struct round_packet *packet)
{
    struct round_slot *reversed = NULL;
    while (packet->first != NULL) {
        struct round_slot *slot = packet->first;
        packet->first = slot->next;
        slot->next = reversed;
        reversed = slot;
    }
    for (struct round_slot *slot = reversed; slot != NULL; slot = slot->next) {
        if (slot->call != NULL) {
            retry(gateway, slot->call, &packet->request);
        }
    }
}

void answer_packets(struct gateway *gateway, struct list *returned)
{
    struct list unanswered;
    list_init(&unanswered);
    struct list *link;
    while ((link = list_pop_front(returned)) != NULL) {
        struct round_packet *packet = CONTAINER_OF(link, struct round_packet, request.link);
        if (packet->request.reply == LEDGER_ANSWERED) {
            answer_slots(gateway, packet);
        } else {
            list_push_front(&unanswered, link);
        }
    }
    while ((link = list_pop_front(&unanswered)) != NULL) {
        retry_slots(gateway, CONTAINER_OF(link, struct round_packet, request.link));
    }
}

void answer_describe_excess(struct gateway *gateway, const struct lane *lane,
                            const struct gateway_call *call)
{
    const struct ledger_operation_schema *schema = &ledger_operations[call->operation];
    error_set(&gateway->detail, "%u %s in one call is above the limit of %u", call->event_count,
              schema->kind == LEDGER_LOOKUP ? "ids" : schema->event->plural,
              lane_events_max(lane, call));
}

static void expire(struct gateway *gateway, struct gateway_call *call)
{
    struct lane *lane = call->progress.lane;
    uint64_t shortest_ns =
        lesser(gateway->limits.read_deadline_ns, gateway->limits.write_deadline_ns);
    if (lane_silence_ns(lane, gateway->now_ns) >= lesser(STALL_NS, shortest_ns / 2)) {
        lane_note_failure(lane, gateway->now_ns);
    }
    if (check_expire(call)) {
        return;
    }
    const char *death = lane->death.message;
    error_set(&gateway->detail, "%s%s%s",
              is_write(call) ? "the deadline passed before the call could be sent to the ledger"
                             : "the ledger did not answer before the deadline",
              death[0] != '\0' ? ": " : "", death);
    answer_give_up(gateway, call, is_write(call) ? GATEWAY_DEADLINE_EXCEEDED : GATEWAY_UNAVAILABLE);
}

void answer_alarm(struct gateway *gateway, struct gateway_call *call)
{
    struct gateway_progress *progress = &call->progress;
    if (progress->deadline_ns <= gateway->now_ns) {
        expire(gateway, call);
    } else if (call->event_count > lane_events_max(progress->lane, call)) {
        answer_describe_excess(gateway, progress->lane, call);
        answer_give_up(gateway, call, GATEWAY_BATCH_TOO_LARGE);
    } else {
        alarms_set(&gateway->alarms, call, progress->deadline_ns);
        queue_push_front(&progress->lane->queue, call);
    }
}
