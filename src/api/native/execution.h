/* Runs one request on the ledger: a raw gateway call for each of its batches, so that chains and
 * imports stay apart as they would on a replica, and one reply from their results. */
#pragma once

#include "api/native/plan.h"
#include "gateway/gateway.h"

struct native_part;

/* The owner fills the first group, and keeps the struct and the request in place until the end. */
struct native_execution {
    struct gateway *gateway;
    uint32_t caller;
    const struct native_header *request; /* Its body follows it. */
    struct native_plan plan;
    /* Runs whenever the gateway has answered every call that it took. */
    void (*settled)(struct native_execution *execution);

    struct native_part *parts;
    struct native_header *reply;
    uint32_t submitted; /* Batches, counted from the first. */
    uint32_t outstanding;
    bool sent;                /* The gateway has taken a call. */
    enum gateway_error error; /* The first that ended a call, or refused one for good. */
};

/* The memory that an execution takes, its reply included. */
size_t native_execution_bytes(const struct native_plan *plan);

void native_execution_begin(struct native_execution *execution);

/* Submits batches in order, until none is left or the gateway takes no more. */
void native_execution_submit(struct native_execution *execution, uint64_t now_ns);

static inline bool native_execution_is_complete(const struct native_execution *execution)
{
    return execution->submitted == execution->plan.batch_count && execution->outstanding == 0 &&
           execution->error == GATEWAY_OK;
}

/* The sealed reply of a complete execution, which the caller frees. */
struct native_header *native_execution_take_reply(struct native_execution *execution,
                                                  uint64_t timestamp);

/* Cancels the calls that are outstanding and frees the rest. Safe if it never began. */
void native_execution_release(struct native_execution *execution);
