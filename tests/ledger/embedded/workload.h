/* Seeded requests of all eight operations, made to go wrong in every way that a ledger can name.
 * Most events start out valid and then have fields spoiled, often several, so that the order of
 * precedence shows. */
#pragma once

#include "base/random.h"
#include "ledger/schema.h"

enum { WORKLOAD_EVENTS_MAX = 40, WORKLOAD_MEMORY = 4096, WORKLOAD_ID_HASHES = 1000003 };

/* The only timeout short enough to run out during a test. */
enum { WORKLOAD_SHORT_TIMEOUT_S = 1 };

struct workload_request {
    enum ledger_operation operation;
    uint32_t event_count;
    union {
        struct ledger_account accounts[WORKLOAD_EVENTS_MAX];
        struct ledger_transfer transfers[WORKLOAD_EVENTS_MAX];
        u128 ids[WORKLOAD_EVENTS_MAX];
        struct ledger_account_filter account_filter;
        struct ledger_query_filter query_filter;
    };
};

/* The latest WORKLOAD_MEMORY of some kind of record. */
struct workload_memory {
    size_t count;
    union {
        struct ledger_account account;
        struct ledger_transfer transfer;
    } records[WORKLOAD_MEMORY];
};

/* Seed `random` and zero the rest. */
struct workload {
    struct random random;
    uint64_t last_id;
    bool near_overflow;              /* Whether this request's amounts are mostly huge. */
    struct workload_memory accounts; /* These three as submitted, with their stored timestamps. */
    struct workload_memory transfers;
    struct workload_memory holds;
    struct workload_memory attempts; /* Transfers, whatever became of them. */
    bool may_be_timed_hold[WORKLOAD_ID_HASHES];
};

/* With `expiring`, the request creates transfers and many have the short timeout. */
void workload_next(struct workload *workload, bool expiring, struct workload_request *request);

/* Learns from the answer to a create. */
void workload_observe(struct workload *workload, const struct workload_request *request,
                      const struct ledger_create_result *results);
