#include "gateway/gateway.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"
#include "gateway/core.h"
#include "ledger/filter.h"

/* A caller may hold at most this many times what is still free. Alone it gets three quarters of
 * a limit, and however many are greedy, a newcomer finds room. */
enum { SHARE_OF_FREE = 3 };

/* The answer must reach the caller before its own deadline, so ours is earlier by a fifth. */
#define DELIVERY_MARGIN_MAX_NS (100 * NS_PER_MS)

/* Longer than the stalls of a healthy cluster's compaction. */
#define NOT_READY_SILENCE_NS (2 * NS_PER_S)

static void register_metrics(struct gateway *gateway)
{
    char label[64];
    for (size_t i = 0; i < LEDGER_OPERATION_COUNT; i++) {
        snprintf(label, sizeof label, "operation=\"%s\"", ledger_operations[i].name);
        gateway->metrics.durations[i] = metrics_durations(
            "tbgw_rpc_duration_ms", "Time from taking a call to answering it.", label);
    }
    for (enum gateway_error i = GATEWAY_OK + 1; i < GATEWAY_ERROR_COUNT; i++) {
        snprintf(label, sizeof label, "code=\"%s\"", gateway_error_name(i));
        gateway->metrics.errors[i] =
            metrics_counter("tbgw_errors_total", "Calls that ended in an error.", label);
    }
    for (enum gateway_outcome i = 0; i < GATEWAY_OUTCOME_COUNT; i++) {
        snprintf(label, sizeof label, "outcome=\"%s\"", gateway_outcome_name(i));
        gateway->metrics.outcomes[i] =
            metrics_counter("tbgw_events_total", "Accounts and transfers, by verdict.", label);
    }
    gateway->metrics.unknown =
        metrics_counter("tbgw_unknown_total", "Writes answered with an unknown outcome.", NULL);
    gateway->metrics.calls = metrics_gauge("tbgw_inflight", "Calls in flight.", NULL);
    gateway->metrics.bytes =
        metrics_gauge("tbgw_inflight_bytes", "Their events and expected results.", NULL);
}

struct gateway *gateway_create(struct ledger *ledger, const struct gateway_limits *limits,
                               const struct gateway_host *host)
{
    struct gateway *gateway = memory_allocate_zeroed(1, sizeof *gateway);
    gateway->limits = *limits;
    gateway->host = *host;
    gateway->jitter.state = host->seed;
    gateway->results = memory_allocate(LEDGER_BATCH_MAX * LEDGER_RECORD_BYTES);
    register_metrics(gateway);

    struct lane_options options = {
        .name = "interactive",
        .ledger = ledger,
        .host = &gateway->host,
        .alarms = &gateway->alarms,
        .witness = &gateway->witness,
        .lookup_chunk = limits->lookup_chunk,
    };
    lane_init(&gateway->lanes[LANE_INTERACTIVE], &options);
    options.name = "bulk";
    options.yields_to = &gateway->lanes[LANE_INTERACTIVE];
    lane_init(&gateway->lanes[LANE_BULK], &options);
    return gateway;
}

void gateway_set_fence(struct gateway *gateway, struct gateway_fence fence)
{
    gateway->fence = fence;
}

void gateway_set_witness(struct gateway *gateway, u128 account_id, uint64_t timestamp)
{
    gateway->witness.known = (struct witness_record){.id = account_id, .timestamp = timestamp};
}

void gateway_destroy(struct gateway *gateway)
{
    ASSERT(gateway->total.calls == 0);
    for (size_t i = 0; i < LANE_COUNT; i++) {
        lane_release(&gateway->lanes[i]);
    }
    alarms_release(&gateway->alarms);
    free(gateway->by_caller);
    free(gateway->results);
    free(gateway);
}

static struct lane *choose_lane(struct gateway *gateway, const struct gateway_call *call)
{
    enum ledger_kind kind = ledger_operations[call->operation].kind;
    bool bulk = call->bulk || kind == LEDGER_QUERY ||
                (kind == LEDGER_LOOKUP && call->event_count > gateway->limits.lookup_chunk);
    return &gateway->lanes[bulk ? LANE_BULK : LANE_INTERACTIVE];
}

static enum gateway_error check_call(struct gateway *gateway, const struct lane *lane,
                                     const struct gateway_call *call)
{
    if (ledger_operations[call->operation].kind == LEDGER_QUERY) {
        ASSERT(call->event_count == 1);
        const char *fault = ledger_filter_fault(call->operation, call->events);
        if (fault != NULL && (!call->raw || ledger_results_max(call->operation, call->events, 1) >
                                                LEDGER_BATCH_MAX)) {
            error_set(&gateway->detail, "%s", fault);
            return GATEWAY_INVALID_FILTER;
        }
    } else if (call->event_count > lane_events_max(lane, call)) {
        answer_describe_excess(gateway, lane, call);
        return GATEWAY_BATCH_TOO_LARGE;
    } else if (gateway_fences(gateway, call)) {
        uint32_t place =
            fence_find_trespass(&gateway->fence, call->operation, call->events, call->event_count);
        if (place < call->event_count) {
            error_set(&gateway->detail,
                      "%s[%u] is on the money path's ledger, %u, or has one of its ids, which "
                      "needs the admin scope",
                      ledger_operations[call->operation].event->plural, place,
                      gateway->fence.ledger);
            return GATEWAY_FENCED;
        }
    }
    return GATEWAY_OK;
}

static bool has_room(uint64_t limit, uint64_t total, uint64_t held, uint64_t wanted)
{
    return total + wanted <= limit && held < SHARE_OF_FREE * (limit - total);
}

static enum gateway_error admit(struct gateway *gateway, struct lane *lane,
                                struct gateway_call *call, uint64_t now_ns)
{
    if (gateway->draining) {
        error_set(&gateway->detail, "this instance is shutting down");
        return GATEWAY_SHUTTING_DOWN;
    }
    const struct ledger_operation_schema *schema = &ledger_operations[call->operation];
    uint32_t results_max = ledger_results_max(call->operation, call->events, call->event_count);
    uint32_t bytes = call->event_count * schema->event_size + results_max * schema->result_size;
    gateway->by_caller = memory_reach(gateway->by_caller, &gateway->caller_count, call->caller,
                                      sizeof *gateway->by_caller);
    struct usage *own = &gateway->by_caller[call->caller];
    struct usage *total = &gateway->total;
    bool calls_fit = has_room(gateway->limits.calls_max, total->calls, own->calls, 1);
    if (!calls_fit || !has_room(gateway->limits.bytes_max, total->bytes, own->bytes, bytes)) {
        error_set(&gateway->detail, "too many %s in flight, in all or on this connection",
                  calls_fit ? "bytes" : "calls");
        return GATEWAY_OVERLOADED;
    }
    if (!call->raw && gateway->witness.is_missing) {
        error_set(&gateway->detail, "the ledger has been emptied or replaced");
        return GATEWAY_BREAKER_OPEN;
    }
    if (!call->raw && !breaker_admit(&lane->breaker, now_ns)) {
        const char *death = lane->death.message;
        error_set(&gateway->detail, "the ledger is not answering%s%s", death[0] != '\0' ? ": " : "",
                  death);
        return GATEWAY_BREAKER_OPEN;
    }
    call->progress.bytes = bytes;
    own->calls++;
    own->bytes += bytes;
    total->calls++;
    total->bytes += bytes;
    return GATEWAY_OK;
}

static uint64_t deadline_ns(const struct gateway *gateway, const struct gateway_call *call,
                            uint64_t now_ns)
{
    if (call->raw) {
        return CLOCK_NEVER;
    }
    uint64_t longest_ns = ledger_operations[call->operation].kind == LEDGER_CREATE
                              ? gateway->limits.write_deadline_ns
                              : gateway->limits.read_deadline_ns;
    uint64_t margin_ns = call->timeout_ns / 5;
    uint64_t wanted_ns = call->timeout_ns -
                         (margin_ns < DELIVERY_MARGIN_MAX_NS ? margin_ns : DELIVERY_MARGIN_MAX_NS);
    return now_ns + (call->timeout_ns > 0 && wanted_ns < longest_ns ? wanted_ns : longest_ns);
}

bool gateway_submit(struct gateway *gateway, struct gateway_call *call, uint64_t now_ns)
{
    ASSERT(!(call->raw && call->allow_chunks));
    call->error = GATEWAY_OK;
    call->resent = false;
    call->progress = (struct gateway_progress){
        .arrived_ns = now_ns,
        .deadline_ns = deadline_ns(gateway, call, now_ns),
    };
    struct lane *lane = choose_lane(gateway, call);
    enum gateway_error error = check_call(gateway, lane, call);
    if (error == GATEWAY_OK) {
        error = admit(gateway, lane, call, now_ns);
    }
    if (error != GATEWAY_OK) {
        answer_set_error(gateway, call, error);
        return false;
    }
    call->progress.lane = lane;
    alarms_set(&gateway->alarms, call, call->progress.deadline_ns);
    if (!check_holds(gateway, call)) {
        queue_push_back(&lane->queue, call);
    }
    gateway->host.step_soon(gateway->host.context);
    return true;
}

void gateway_cancel(struct gateway *gateway, struct gateway_call *call)
{
    answer_forget(gateway, call);
    gateway->host.step_soon(gateway->host.context);
}

static void step_lane(struct gateway *gateway, struct lane *lane)
{
    struct list returned;
    list_init(&returned);
    /* The next round leaves before the last is answered, so the ledger works while replies are
     * written. Unless calls must be resent: those go first. */
    if (lane_collect(lane, gateway->now_ns, &returned)) {
        lane_dispatch(lane, gateway->now_ns);
    }
    answer_packets(gateway, &returned);
    lane_dispatch(lane, gateway->now_ns);
}

uint64_t gateway_step(struct gateway *gateway, uint64_t now_ns)
{
    gateway->now_ns = now_ns;
    for (size_t i = 0; i < LANE_COUNT; i++) {
        step_lane(gateway, &gateway->lanes[i]);
    }
    struct gateway_call *call;
    while ((call = alarms_take_due(&gateway->alarms, now_ns)) != NULL) {
        answer_alarm(gateway, call);
    }

    metric_set(gateway->metrics.calls, (int64_t)gateway->total.calls);
    metric_set(gateway->metrics.bytes, (int64_t)gateway->total.bytes);
    uint64_t next_ns = alarms_next_ns(&gateway->alarms);
    for (size_t i = 0; i < LANE_COUNT; i++) {
        uint64_t lane_ns = lane_finish_step(&gateway->lanes[i], now_ns);
        next_ns = lane_ns < next_ns ? lane_ns : next_ns;
    }
    return next_ns;
}

void gateway_drain(struct gateway *gateway)
{
    gateway->draining = true;
}

struct gateway_health gateway_health(const struct gateway *gateway, uint64_t now_ns)
{
    const struct lane *interactive = &gateway->lanes[LANE_INTERACTIVE];
    const struct lane *bulk = &gateway->lanes[LANE_BULK];
    const char *death = (interactive->death.message[0] != '\0' ? interactive : bulk)->death.message;
    bool started = interactive->batch_max > 0 && bulk->batch_max > 0;
    return (struct gateway_health){
        .started = started,
        .ready = started && !gateway->draining && !gateway->witness.is_missing &&
                 interactive->ready && interactive->breaker.state == BREAKER_CLOSED &&
                 lane_silence_ns(interactive, now_ns) < NOT_READY_SILENCE_NS,
        .draining = gateway->draining,
        .replaced = gateway->witness.is_missing,
        .batch_max = started ? interactive->batch_max : 0,
        .calls = (uint32_t)gateway->total.calls,
        .death = death[0] != '\0' ? death : NULL,
    };
}
