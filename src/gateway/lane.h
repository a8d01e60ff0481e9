/* A lane is one ledger session and the calls that wait for it. An idle lane sends at once; a busy
 * one gathers calls until its whole round is back. It replaces its session when that dies, and
 * only then: a silent ledger is waited for. */
#pragma once

#include "base/metrics.h"
#include "gateway/alarms.h"
#include "gateway/breaker.h"
#include "gateway/gateway.h"
#include "gateway/queue.h"
#include "gateway/round.h"
#include "gateway/witness.h"

struct lane_options {
    const char *name;
    struct ledger *ledger;
    const struct gateway_host *host;
    struct alarms *alarms;
    struct witness *witness;
    uint32_t lookup_chunk;
    const struct lane *yields_to; /* Or NULL. */
};

struct lane {
    struct lane_options options;
    struct queue queue;
    struct breaker breaker;

    struct ledger_session *session; /* NULL between a death and the next attempt. */
    uint64_t generation;            /* How many sessions have been opened. */
    bool ready;
    uint32_t batch_max; /* Of the last session that was ready; 0 before the first. */
    struct error death; /* Empty while the last session has not died, or once another works. */
    uint64_t reopen_ns;

    /* Two, so that the next round can leave before the calls of the last are answered. */
    struct round *rounds[2];
    uint32_t packets_out;
    uint64_t waiting_since_ns; /* For the round that is out, or for a working session. */
    uint64_t heard_ns;         /* When the ledger last answered. */
    uint64_t used_ns;          /* When a caller's events last went out. */
    uint64_t resume_ns;        /* The end of a pause in favour of the other lane. */
    uint64_t usual_ns;         /* A moving average of the time that rounds take. */
    bool stalled;              /* The last round took over twice that. */
    uint32_t slow_rounds;
    bool heartbeat_out;
    uint64_t heartbeat_ns;
    struct witness asked; /* As it was when the last heartbeat left. */
    bool is_unproven;     /* This session has yet to find the witness. */

    struct {
        struct metric *roundtrip, *queue_wait, *batch_size, *recreations, *retries;
        struct metric *queued, *up, *breaker;
    } metrics;
};

void lane_init(struct lane *lane, const struct lane_options *options);
void lane_release(struct lane *lane);

/* Follows the session's state and moves the packets that are back onto `returned`, by their
 * request's link. They stay valid through one lane_dispatch(). Returns whether the ledger
 * answered them all. */
bool lane_collect(struct lane *lane, uint64_t now_ns, struct list *returned);

/* Sends the next round if it can. A call that is past its deadline, or too large for a new
 * session's limit, leaves the queue unsent with its alarm due. */
void lane_dispatch(struct lane *lane, uint64_t now_ns);

/* Takes a call out of the queue or out of the round that has it. */
void lane_withdraw(struct lane *lane, struct gateway_call *call);

/* The most events that the call may have on this lane. */
uint32_t lane_events_max(const struct lane *lane, const struct gateway_call *call);

/* How long the lane has been waiting for the ledger; 0 if it is idle and working. */
uint64_t lane_silence_ns(const struct lane *lane, uint64_t now_ns);

/* Counts a transient failure towards opening the breaker. */
void lane_note_failure(struct lane *lane, uint64_t now_ns);

/* Updates the lane's gauges, and returns when it next needs a step. */
uint64_t lane_finish_step(struct lane *lane, uint64_t now_ns);
