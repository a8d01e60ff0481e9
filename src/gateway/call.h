/* A call into the gateway and its answer. Every interface translates to and from this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/list.h"
#include "ledger/schema.h"

/* The most ids in a lookup that allows chunks. */
enum { GATEWAY_CHUNKED_IDS_MAX = 2 * LEDGER_BATCH_MAX };

/* Why a call has no results. A write that fails with any of these applied nothing: a write that
 * may have been applied ends with GATEWAY_OK and an unknown outcome on every item. */
enum gateway_error {
    GATEWAY_OK,
    GATEWAY_INVALID_FILTER,
    GATEWAY_BATCH_TOO_LARGE,
    GATEWAY_UNSAFE_IMPORT, /* It would stop a TigerBeetle cluster. */
    GATEWAY_FENCED,        /* See fence.h. */
    GATEWAY_OVERLOADED,
    GATEWAY_SHUTTING_DOWN,
    GATEWAY_BREAKER_OPEN,
    GATEWAY_DEADLINE_EXCEEDED, /* A write that expired in the queue. */
    GATEWAY_UNAVAILABLE,       /* A read that ran out of time or tries. */
    GATEWAY_STORAGE_FAILED,
    GATEWAY_ERROR_COUNT,
};

/* The verdict on an event's whole chain. */
enum gateway_outcome {
    GATEWAY_UNKNOWN,
    GATEWAY_CREATED,
    GATEWAY_EXISTS,
    GATEWAY_FAILED,
    GATEWAY_OUTCOME_COUNT,
};

struct gateway_create_result {
    uint64_t timestamp; /* The stored record's for created and exists, else zero. */
    uint32_t status;    /* The ledger's word for this event, or LEDGER_NO_STATUS. */
    enum gateway_outcome outcome;
    const char *reason; /* For failed and unknown: a static snake_case word. Otherwise NULL. */
};

struct gateway_call;

/* The gateway's own part of a call. */
struct gateway_progress {
    struct list link;        /* In its caller's queue for the lane. */
    struct lane *lane;       /* NULL unless the gateway holds the call. */
    struct round_slot *slot; /* While the ledger has it. */
    struct check *check;     /* While a lookup is made on its behalf. */
    void *gathered;          /* The results of a chunked lookup so far. */
    uint64_t arrived_ns;
    uint64_t deadline_ns;
    uint32_t alarm_index; /* For the deadline, or the end of a pause before a retry. */
    uint32_t events_done;
    uint32_t bytes;
    uint32_t attempts_lost;
    bool internal; /* The gateway's own call: neither admitted nor counted. */
};

/* The submitter owns the call and its events. Both stay put until `done` or gateway_cancel(). */
struct gateway_call {
    enum ledger_operation operation;
    uint32_t event_count; /* 1 for a query. */
    const void *events;   /* Records, ids or a filter; 16-byte aligned. */

    /* Callers take turns and share the limits, so that none can starve another. A small number
     * that no other open connection has (its descriptor), or 0 inside the process. */
    uint32_t caller;
    uint64_t timeout_ns; /* How long the caller will wait, or 0 if it does not say. */
    bool bulk;           /* Take the bulk lane, whatever the operation. */
    bool fenced;         /* It may not write inside the gateway's fence, if there is one. */
    bool allow_chunks;   /* A lookup need not be one snapshot. */

    /* For protocols that cannot say "unknown": no deadline, no breaker and endless resends.
     * Filters go unchecked but for their limit, and results are the ledger's own: a create gets
     * ledger_create_result items and a lookup only the records that exist. */
    bool raw;

    /* Runs once, inside gateway_step(). It may free the call, and submit or cancel others. */
    void (*done)(struct gateway_call *call);

    enum gateway_error error;
    bool resent; /* An earlier attempt was lost, and may be what made a record exist. */
    uint32_t result_count;

    /* Valid only during `done`. A create has one gateway_create_result for each event. A lookup
     * has one record for each id, with a zero id where the ledger answered that there is none.
     * A query has the records that matched. */
    const void *results;

    const char *detail; /* With an error: a sentence, valid until the gateway is next called. */

    struct gateway_progress progress;
};

/* Stable snake_case words, such as "breaker_open" and "exists". */
const char *gateway_error_name(enum gateway_error error);
const char *gateway_outcome_name(enum gateway_outcome outcome);
