/* The gateway's own state, shared by gateway.c, which takes calls in, and answer.c, which ends
 * them. A call is in one of four places:
 *
 *   queued --> in a round --> answered
 *     ^          |  |  '----> checking (its replayed chains are being looked up) --> answered
 *     |          |  '-------> pausing (a read, before a retry) --.
 *     '----------'-----------------------------------------------'
 *
 * Its deadline ends it wherever it is. */
#pragma once

#include "base/random.h"
#include "gateway/lane.h"

enum lane_index { LANE_INTERACTIVE, LANE_BULK, LANE_COUNT };

/* What is in flight. */
struct usage {
    uint64_t calls;
    uint64_t bytes;
};

struct gateway {
    struct gateway_limits limits;
    struct gateway_host host;
    struct lane lanes[LANE_COUNT];
    struct alarms alarms;
    struct random jitter;
    bool draining;
    uint64_t now_ns; /* Of the step in progress. */

    struct usage total;
    struct usage *by_caller;
    uint32_t caller_count;

    void *results;       /* Room for one call's results, lent to its `done`. */
    struct error detail; /* Likewise, for its error. */

    struct {
        struct metric *durations[LEDGER_OPERATION_COUNT];
        struct metric *errors[GATEWAY_ERROR_COUNT];
        struct metric *outcomes[GATEWAY_OUTCOME_COUNT];
        struct metric *unknown, *calls, *bytes;
    } metrics;
};

/* Lets go of a call, wherever it is, without answering it. */
void answer_forget(struct gateway *gateway, struct gateway_call *call);

/* Gives a call an error, with the gateway's `detail`, without running `done`. */
void answer_set_error(struct gateway *gateway, struct gateway_call *call, enum gateway_error error);

/* Sets the gateway's `detail` for a call that is above its lane's limit. */
void answer_describe_excess(struct gateway *gateway, const struct lane *lane,
                            const struct gateway_call *call);

/* Answers, resends or continues each call in the packets that have come back. */
void answer_packets(struct gateway *gateway, struct list *returned);

/* Ends or resumes a call whose alarm is due. */
void answer_alarm(struct gateway *gateway, struct gateway_call *call);
