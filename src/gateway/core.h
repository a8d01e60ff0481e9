/* The gateway's own state, shared by gateway.c, which takes calls in, answer.c, which ends them,
 * and check.c, which makes lookups on their behalf. A call is in one of these places:
 *
 *    [checking holds]  --> queued --> in a round --> [checking replays] --> answered
 *                            ^          |  '--> pausing before a retry --.
 *                            '----------'--------------------------------'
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
    struct gateway_fence fence;
    struct witness witness;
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

/* Whether the fence is there, and holds for this call. */
static inline bool gateway_fences(const struct gateway *gateway, const struct gateway_call *call)
{
    return call->fenced && gateway->fence.ledger != 0 &&
           ledger_operations[call->operation].kind == LEDGER_CREATE;
}

/* Lets go of a call, wherever it is, without answering it. */
void answer_forget(struct gateway *gateway, struct gateway_call *call);

/* Gives a call an error, with the gateway's `detail`, without running `done`. */
void answer_set_error(struct gateway *gateway, struct gateway_call *call, enum gateway_error error);

/* Ends a call that will get no answer from the ledger, with the gateway's `detail`. */
void answer_give_up(struct gateway *gateway, struct gateway_call *call, enum gateway_error error);

/* Ends a create with the verdicts in the gateway's `results`. */
void answer_verdicts(struct gateway *gateway, struct gateway_call *call);

/* Sets the gateway's `detail` for a call that is above its lane's limit. */
void answer_describe_excess(struct gateway *gateway, const struct lane *lane,
                            const struct gateway_call *call);

/* Answers, resends or continues each call in the packets that have come back. */
void answer_packets(struct gateway *gateway, struct list *returned);

/* Ends or resumes a call whose alarm is due. */
void answer_alarm(struct gateway *gateway, struct gateway_call *call);

/* Before a call is queued: starts a lookup if it ends a hold that must be seen first, and says
 * whether it did. The lookup then queues the call or refuses it. */
bool check_holds(struct gateway *gateway, struct gateway_call *call);

/* Looks up the chains that may be replays, and then ends the call. */
void check_replays(struct gateway *gateway, struct gateway_call *call,
                   const struct ledger_create_result *answers);

/* At a call's deadline: ends it, and says so, if all that it lacks is the check of its replays. */
bool check_expire(struct gateway_call *call);

/* Drops the call's lookup, if it has one. */
void check_abandon(struct gateway *gateway, struct gateway_call *call);
