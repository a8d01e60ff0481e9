/* Where the load goes: sessions on a cluster, or connections to a gateway. Either kind is a
 * carrier, which takes a bounded number of calls at a time and is replaced when it dies. */
#pragma once

#include "base/settings.h"
#include "gateway/call.h"
#include "net/loop.h"

struct bench_target;

struct bench_question {
    enum ledger_operation operation;
    uint32_t event_count;
    const void *events;
    bool bulk;
    bool allow_chunks;
};

enum bench_reply {
    BENCH_ANSWERED,
    BENCH_REFUSED,    /* Provably nothing was applied. */
    BENCH_ERRED,      /* An error that proves nothing. */
    BENCH_UNANSWERED, /* A timeout or a lost carrier. */
    BENCH_GARBLED,    /* A success that cannot be read. */
};

/* Valid during the callback that it is passed to. */
struct bench_answer {
    enum bench_reply reply;
    const char *code;   /* Unless answered. */
    const char *detail; /* Or NULL. */
    bool denied;        /* The token is wrong or lacks the scope, so asking again is no use. */
    uint32_t result_count;
    const void *results; /* As in a gateway_call, without statuses and reasons. */
};

struct bench_call {
    struct list link; /* The pacer's. */
    uint64_t number;
    uint64_t intended_ns;
    uint64_t deadline_ns;
    struct bench_carrier *carrier;
    void *ticket; /* The carrier's. */
};

struct bench_carrier {
    struct list link; /* Among those with room. */
    uint32_t calls;
    uint32_t calls_max; /* Zero while it is down. */
};

struct bench_target_methods {
    /* Keeps nothing of the question. The answer comes later, never from inside this. */
    void (*send)(struct bench_call *call, const struct bench_question *question);

    /* No answer will be given to the call, which the caller may then free. */
    void (*abandon)(struct bench_call *call);

    /* Every few milliseconds: starts the carriers that are down. */
    void (*tend)(struct bench_target *target, uint64_t now_ns);

    /* With no call outstanding. */
    void (*close)(struct bench_target *target);
};

struct bench_target {
    const struct bench_target_methods *methods;
    struct loop *loop;
    struct list roomy;
    uint32_t carriers;
    uint32_t carriers_up;
    uint64_t carriers_lost;
    uint32_t batch_max;   /* The most creates in a call, or 0 if it is not known. */
    struct error trouble; /* Why carriers are down. */

    /* Set by whoever is sending. `changed` is deferred when a carrier gains room. */
    void (*answered)(void *context, struct bench_call *call, const struct bench_answer *answer);
    void *context;
    struct loop_task *changed;
};

struct bench_target_options {
    const struct settings *settings;
    uint32_t carriers;
    uint32_t calls_each;
    uint64_t timeout_ms; /* What a gateway is told with each call; 0 for nothing. */
};

/* Each returns NULL, with `error` set, if the settings are unusable. Neither waits for a peer. */
struct bench_target *bench_direct_open(struct loop *loop,
                                       const struct bench_target_options *options,
                                       struct error *error);
struct bench_target *bench_remote_open(struct loop *loop,
                                       const struct bench_target_options *options,
                                       struct error *error);

static inline bool bench_target_has_room(const struct bench_target *target)
{
    return !list_is_empty(&target->roomy);
}

/* Carriers with room take turns. There must be one. */
void bench_target_send(struct bench_target *target, struct bench_call *call,
                       const struct bench_question *question);

/* The rest is for the two kinds of target. */

void bench_carrier_limit(struct bench_target *target, struct bench_carrier *carrier,
                         uint32_t calls_max);

/* Frees one call's room, and gives the answer unless `call` is NULL. */
void bench_carrier_finish(struct bench_target *target, struct bench_carrier *carrier,
                          struct bench_call *call, const struct bench_answer *answer);
