/* The gateway core: puts any number of calls on two ledger sessions and gives each exactly one
 * truthful answer. It has no sockets, threads or clock. One thread calls it and brings the time;
 * driver.h does that from an event loop. */
#pragma once

#include "gateway/call.h"
#include "gateway/fence.h"
#include "ledger/ledger.h"

struct gateway;

struct gateway_limits {
    uint32_t calls_max;
    uint64_t bytes_max;
    uint64_t write_deadline_ns;
    uint64_t read_deadline_ns;
    uint32_t lookup_chunk;
};

/* How the core asks for a gateway_step(). */
struct gateway_host {
    void (*step_soon)(void *context); /* From the gateway's own thread. */
    ledger_wake *wake;                /* From any thread. */
    void *context;
    uint64_t seed; /* For retry jitter. */
};

struct gateway_health {
    bool started;       /* Both lanes have had an answer from the ledger. */
    bool ready;         /* The ledger is answering now, and the gateway is not draining. */
    bool draining;      /* It refuses new calls, for good. */
    bool replaced;      /* The ledger that answers lacks the witness. */
    uint32_t batch_max; /* The most creates in one call; 0 until started. */
    uint32_t calls;     /* In flight. */
    const char *death;  /* Why a lane's last session died, until it has a working one; or NULL. */
};

/* The ledger must outlive the gateway. The sessions open at the first step. */
struct gateway *gateway_create(struct ledger *ledger, const struct gateway_limits *limits,
                               const struct gateway_host *host);

/* There is none until this is called. */
void gateway_set_fence(struct gateway *gateway, struct gateway_fence fence);

/* From now on, nothing is sent to a ledger that lacks this account. See witness.h. */
void gateway_set_witness(struct gateway *gateway, u128 account_id, uint64_t timestamp);

/* Every call must have been answered or cancelled. */
void gateway_destroy(struct gateway *gateway);

/* Takes a call. False means refused and never sent: `error` and `detail` say why, and `done`
 * will not run. */
bool gateway_submit(struct gateway *gateway, struct gateway_call *call, uint64_t now_ns);

/* Forgets a call whose caller has gone; `done` will not run. A queued write is never sent; one
 * that the ledger already has may still be applied. */
void gateway_cancel(struct gateway *gateway, struct gateway_call *call);

/* Collects replies, heals sessions, sends batches and answers calls. Returns the time by which
 * it must run again. */
uint64_t gateway_step(struct gateway *gateway, uint64_t now_ns);

/* From now on, refuses new calls. Those in flight run to their end. */
void gateway_drain(struct gateway *gateway);

struct gateway_health gateway_health(const struct gateway *gateway, uint64_t now_ns);
