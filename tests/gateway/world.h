/* A gateway core in a simulated world: a clock that the test moves, and a small ledger of
 * transfers whose replies the test delays, loses or refuses. The ledger fails the test if the
 * gateway breaks the contract in ledger.h. */
#pragma once

#include "base/clock.h"
#include "gateway/gateway.h"

enum { WORLD_IDS = 1 << 15, WORLD_INTERACTIVE = 0, WORLD_BULK = 1 };

/* A transfer of this amount fails with exceeds_credits, which uses up its id. */
enum { WORLD_TOO_MUCH = 999 };

struct world_transfer {
    struct ledger_transfer stored; /* With a zero id until it is. */
    bool id_failed;
    uint32_t times_executed;
};

struct world_session {
    struct ledger_session base;
    struct world *world;
    struct ledger_session_status status;
    bool evicted_silently; /* The next submit finds out. */
    struct list sent;
    struct list finished;
};

struct world {
    struct ledger ledger;
    struct gateway *gateway;
    uint64_t now_ns;
    uint64_t next_step_ns;
    bool step_wanted;

    uint32_t batch_max;
    bool sessions_connect;             /* At once; otherwise they wait for world_connect(). */
    struct world_session *sessions[2]; /* By lane. */
    uint64_t opened_ns[2];
    uint32_t opened[2];
    uint32_t requests[2]; /* Not counting heartbeats. */
    uint64_t timestamp;
    struct world_transfer transfers[WORLD_IDS];
};

/* With the product's default limits where `limits` has zeros. Both sessions are ready. */
struct world *world_create(struct gateway_limits limits, uint32_t batch_max);
void world_destroy(struct world *world);

/* Moves the clock, stepping the gateway whenever it asked to be. */
void world_pass(struct world *world, uint64_t duration_ns);

void world_connect(struct world *world, int lane);

/* The oldest request that the lane has out, or NULL. */
struct ledger_request *world_oldest(struct world *world, int lane);

/* Takes that request. It is applied if `reply` is LEDGER_ANSWERED. */
void world_reply(struct world *world, int lane, enum ledger_reply reply);

/* Answers both lanes until they are idle, without moving the clock. */
void world_answer_all(struct world *world);

/* Kills the session. Its first `applied` requests are applied; all of them are lost. */
void world_evict(struct world *world, int lane, uint32_t applied);
