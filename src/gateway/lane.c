#include "gateway/lane.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#define REOPEN_COOLDOWN_NS NS_PER_S

/* An idle lane looks up one id this often. That shows whether the ledger is there, finds a silent
 * eviction, and keeps the session from being the idlest, which is the one that a cluster evicts. */
#define HEARTBEAT_NS NS_PER_S

/* While the other lane is in use, a yielding lane rests after each round for a multiple of the
 * time that the round took. A small round's time is mostly waiting, and a large one's is work that
 * held up every replica, so the multiple grows from a half by one for each so many records. */
#define IN_USE_NS (100 * NS_PER_MS)
#define REST_MAX_NS (100 * NS_PER_MS)
enum { RECORDS_PER_REST = 1000 };

/* About how many rounds make up a lane's usual time. */
enum { USUAL_ROUNDS = 16 };

/* The official client first resends after 600 ms. Round after round that slow means that first
 * attempts go to the wrong replica. */
#define RESEND_FLOOR_NS (600 * NS_PER_MS)
enum { SLOW_ROUNDS_TO_WARN = 5 };

static void register_metrics(struct lane *lane)
{
    char label[32];
    snprintf(label, sizeof label, "lane=\"%s\"", lane->options.name);
    lane->metrics.roundtrip =
        metrics_durations("tbgw_tb_roundtrip_ms", "Time for the ledger to answer a batch.", label);
    lane->metrics.queue_wait =
        metrics_durations("tbgw_queue_wait_ms", "Time until a call was first sent.", label);
    lane->metrics.batch_size = metrics_sizes(
        "tbgw_batch_size_estimate", "Events in each batch sent to the ledger, exactly.", label);
    lane->metrics.recreations = metrics_counter("tbgw_client_recreations_total",
                                                "Sessions opened in place of a dead one.", label);
    lane->metrics.retries =
        metrics_counter("tbgw_retries_total", "Calls sent again after a lost attempt.", label);
    lane->metrics.queued = metrics_gauge("tbgw_lane_queued", "Calls waiting to be sent.", label);
    lane->metrics.up = metrics_gauge("tbgw_lane_up", "1 while the lane has a session.", label);
    lane->metrics.breaker =
        metrics_gauge("tbgw_breaker_state", "0 closed, 1 half open, 2 open.", label);
}

void lane_init(struct lane *lane, const struct lane_options *options)
{
    *lane = (struct lane){.options = *options};
    queue_init(&lane->queue);
    for (size_t i = 0; i < COUNT_OF(lane->rounds); i++) {
        lane->rounds[i] = memory_allocate(sizeof(struct round));
    }
    register_metrics(lane);
}

void lane_release(struct lane *lane)
{
    if (lane->session != NULL) {
        lane->session->methods->session_close(lane->session);
    }
    queue_release(&lane->queue);
    for (size_t i = 0; i < COUNT_OF(lane->rounds); i++) {
        free(lane->rounds[i]);
    }
}

void lane_note_failure(struct lane *lane, uint64_t now_ns)
{
    if (breaker_fail(&lane->breaker, now_ns)) {
        LOG(LOG_ERROR, "breaker_opened", LOG_TEXT("lane", lane->options.name));
    }
}

static void note_reply(struct lane *lane, uint64_t now_ns)
{
    lane->heard_ns = now_ns;
    if (breaker_succeed(&lane->breaker)) {
        LOG(LOG_INFO, "breaker_closed", LOG_TEXT("lane", lane->options.name));
    }
}

static void open_session(struct lane *lane, uint64_t now_ns)
{
    const struct lane_options *options = &lane->options;
    if (lane->generation++ > 0) {
        metric_add(lane->metrics.recreations, 1);
    } else {
        lane->waiting_since_ns = now_ns;
    }
    lane->reopen_ns = now_ns + REOPEN_COOLDOWN_NS;
    lane->session = options->ledger->methods->session_open(options->ledger, options->host->wake,
                                                           options->host->context);
}

static void bury_session(struct lane *lane, const char *cause, uint64_t now_ns)
{
    error_set(&lane->death, "%s", cause);
    LOG(LOG_ERROR, "session_died", LOG_TEXT("lane", lane->options.name),
        LOG_NUMBER("generation", lane->generation), LOG_TEXT("cause", cause));
    lane->session->methods->session_close(lane->session);
    lane->session = NULL;
    if (lane->ready) {
        lane->ready = false;
        lane->waiting_since_ns = now_ns;
    }
    lane_note_failure(lane, now_ns);
}

static void follow_session(struct lane *lane, uint64_t now_ns)
{
    struct ledger_session_status status = lane->session->methods->session_status(lane->session);
    if (status.state == LEDGER_SESSION_READY && !lane->ready) {
        lane->ready = true;
        lane->batch_max = status.batch_max;
        lane->death.message[0] = '\0';
        lane->is_unproven = lane->options.witness->known.id != 0;
        lane->heartbeat_ns = lane->is_unproven ? now_ns : now_ns + HEARTBEAT_NS;
        LOG(LOG_INFO, "session_ready", LOG_TEXT("lane", lane->options.name),
            LOG_NUMBER("generation", lane->generation), LOG_NUMBER("batch_max", lane->batch_max));
        note_reply(lane, now_ns);
    } else if (status.state == LEDGER_SESSION_DEAD && lane->packets_out == 0) {
        /* Not before every packet is back: however many report it, that is one death. */
        bury_session(lane, status.cause, now_ns);
    }
}

/* A session outlives its ledger if another gateway stands in between, so the lane that nobody waits
 * for seeks the witness with each heartbeat, and has those however busy it is. */
static bool keeps_watch(const struct lane *lane)
{
    return lane->options.yields_to != NULL && lane->options.witness->known.id != 0;
}

static bool doubts_ledger(const struct lane *lane)
{
    return lane->is_unproven || lane->options.witness->is_missing;
}

static void take_heartbeat(struct lane *lane, const struct ledger_request *request)
{
    if (request->reply == LEDGER_ANSWERED && lane->asked.known.id != 0) {
        lane->is_unproven = !witness_judge(lane->options.witness, &lane->asked,
                                           request->result_count > 0 ? request->results : NULL);
    }
}

static void finish_round(struct lane *lane, uint64_t now_ns)
{
    if (lane->heartbeat_out || !keeps_watch(lane)) {
        lane->heartbeat_ns = now_ns + HEARTBEAT_NS;
    }
    uint64_t took_ns = now_ns - lane->waiting_since_ns;
    const struct lane *other = lane->options.yields_to;
    if (other != NULL && now_ns < other->used_ns + IN_USE_NS) {
        uint64_t rest_ns =
            took_ns / 2 + took_ns * round_records(lane->rounds[0]) / RECORDS_PER_REST;
        lane->resume_ns = now_ns + (rest_ns < REST_MAX_NS ? rest_ns : REST_MAX_NS);
    }
    lane->usual_ns += took_ns / USUAL_ROUNDS - lane->usual_ns / USUAL_ROUNDS;
    lane->stalled = took_ns > 2 * lane->usual_ns;
    lane->slow_rounds = took_ns >= RESEND_FLOOR_NS ? lane->slow_rounds + 1 : 0;
    if (lane->slow_rounds == SLOW_ROUNDS_TO_WARN) {
        LOG(LOG_WARNING, "ledger_always_slow", LOG_TEXT("lane", lane->options.name),
            LOG_TEXT("hint", "every request takes 600 ms or more; check that TB_ADDRESSES lists "
                             "every replica, in the cluster's own order"));
    }
}

bool lane_collect(struct lane *lane, uint64_t now_ns, struct list *returned)
{
    bool all_answered = true;
    struct ledger_request *request;
    while (lane->packets_out > 0 && (request = lane->session->methods->collect(lane->session))) {
        if (lane->heartbeat_out) {
            take_heartbeat(lane, request);
        } else {
            list_push_back(returned, &request->link);
        }
        all_answered = all_answered && request->reply == LEDGER_ANSWERED;
        if (request->reply == LEDGER_ANSWERED) {
            note_reply(lane, now_ns);
            if (!lane->heartbeat_out) {
                metric_observe(lane->metrics.roundtrip, now_ns - lane->waiting_since_ns);
            }
        }
        if (--lane->packets_out == 0) {
            finish_round(lane, now_ns);
        }
    }
    if (lane->session != NULL) {
        follow_session(lane, now_ns);
    }
    if (lane->session == NULL && now_ns >= lane->reopen_ns) {
        open_session(lane, now_ns);
        follow_session(lane, now_ns);
    }
    return all_answered;
}

uint32_t lane_events_max(const struct lane *lane, const struct gateway_call *call)
{
    if (call->allow_chunks && ledger_operations[call->operation].kind == LEDGER_LOOKUP) {
        return GATEWAY_CHUNKED_IDS_MAX;
    }
    return ledger_events_max(call->operation,
                             lane->batch_max > 0 ? lane->batch_max : LEDGER_BATCH_MAX);
}

/* How many of the call's remaining events go in one round. */
static uint32_t next_part(const struct lane *lane, const struct gateway_call *call,
                          uint32_t events_max)
{
    uint32_t left = call->event_count - call->progress.events_done;
    if (call->allow_chunks && ledger_operations[call->operation].kind == LEDGER_LOOKUP &&
        !call->progress.internal && events_max > lane->options.lookup_chunk) {
        events_max = lane->options.lookup_chunk;
    }
    return left < events_max ? left : events_max;
}

static void fill_round(struct lane *lane, struct round *round, uint64_t now_ns)
{
    struct gateway_call *call;
    while ((call = queue_peek(&lane->queue)) != NULL) {
        struct gateway_progress *progress = &call->progress;
        if (progress->deadline_ns <= now_ns || call->event_count > lane_events_max(lane, call)) {
            queue_pop(&lane->queue);
            alarms_set(lane->options.alarms, call, now_ns);
            continue;
        }
        uint32_t events_max = ledger_events_max(call->operation, lane->batch_max);
        if (!round_add(round, call, next_part(lane, call, events_max), events_max)) {
            return;
        }
        queue_pop(&lane->queue);
        if (progress->events_done == 0 && progress->attempts_lost == 0 && !progress->internal) {
            metric_observe(lane->metrics.queue_wait, now_ns - progress->arrived_ns);
        }
    }
}

/* When the lane may next send. Beside a busy lane, a yielding one leaves only straight behind a
 * round of the other's, and not just after a stall: bulk work that meets the ledger's pauses for
 * compaction adds to the wait of the very calls that already wait longest. */
static uint64_t turn_ns(const struct lane *lane, uint64_t now_ns)
{
    const struct lane *other = lane->options.yields_to;
    bool gives_way = other != NULL && other->packets_out > 0 &&
                     (other->used_ns < now_ns || other->stalled) &&
                     other->used_ns + IN_USE_NS > lane->resume_ns;
    return gives_way ? other->used_ns + IN_USE_NS : lane->resume_ns;
}

void lane_dispatch(struct lane *lane, uint64_t now_ns)
{
    if (!lane->ready || lane->packets_out > 0 || now_ns < turn_ns(lane, now_ns)) {
        return;
    }
    struct round *round = lane->rounds[1];
    round_clear(round);
    if (!doubts_ledger(lane) && !(keeps_watch(lane) && now_ns >= lane->heartbeat_ns)) {
        fill_round(lane, round, now_ns);
    }
    lane->heartbeat_out = round->packet_count == 0 && now_ns >= lane->heartbeat_ns;
    if (lane->heartbeat_out) {
        lane->asked = *lane->options.witness;
        round_pack_heartbeat(round, lane->asked.known.is_transfer, lane->asked.known.id);
    } else if (round->packet_count > 0) {
        round_pack(round);
        lane->used_ns = now_ns;
    } else {
        return;
    }

    lane->rounds[1] = lane->rounds[0];
    lane->rounds[0] = round;
    lane->packets_out = round->packet_count;
    lane->waiting_since_ns = now_ns;
    for (uint32_t i = 0; i < round->packet_count; i++) {
        struct ledger_request *request = &round->packets[i].request;
        if (!lane->heartbeat_out) {
            metric_observe(lane->metrics.batch_size, request->event_count);
        }
        lane->session->methods->submit(lane->session, request);
    }
}

void lane_withdraw(struct lane *lane, struct gateway_call *call)
{
    queue_remove(&lane->queue, call);
    if (call->progress.slot != NULL) {
        call->progress.slot->call = NULL;
        call->progress.slot = NULL;
    }
}

uint64_t lane_silence_ns(const struct lane *lane, uint64_t now_ns)
{
    if (lane->ready && lane->packets_out == 0) {
        return 0;
    }
    uint64_t since_ns =
        lane->heard_ns > lane->waiting_since_ns ? lane->heard_ns : lane->waiting_since_ns;
    return now_ns - since_ns;
}

uint64_t lane_finish_step(struct lane *lane, uint64_t now_ns)
{
    metric_set(lane->metrics.queued, lane->queue.length);
    metric_set(lane->metrics.up, lane->ready);
    metric_set(lane->metrics.breaker, lane->breaker.state);

    if (lane->session == NULL) {
        return lane->reopen_ns;
    }
    if (!lane->ready || lane->packets_out > 0) {
        return CLOCK_NEVER; /* The ledger wakes the gateway. */
    }
    uint64_t next_ns = turn_ns(lane, now_ns);
    bool has_work = lane->queue.length > 0 && !doubts_ledger(lane);
    return has_work || next_ns > lane->heartbeat_ns ? next_ns : lane->heartbeat_ns;
}
