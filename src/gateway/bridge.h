/* The gateway for straight-line code: each function blocks until the ledger has answered or the
 * deadline, on the monotonic clock, has passed. Any thread may call; on the loop's own thread,
 * outside the loop, they run it meanwhile. Any count is taken, and split between chains. */
#pragma once

#include "gateway/gateway.h"
#include "net/loop.h"

struct bridge;

struct bridge_terms {
    uint64_t deadline_ns;
    bool bulk; /* Take the bulk lane, behind live traffic. */
};

/* On the loop thread. The gateway must outlive it. */
struct bridge *bridge_open(struct loop *loop, struct gateway *gateway);

/* On the loop thread. See gateway_set_witness(). */
void bridge_set_witness(struct bridge *bridge, u128 account_id, uint64_t timestamp);

/* On the loop thread. Ends the calls in flight, and later ones at once, as unanswered. */
void bridge_close(struct bridge *bridge);

/* Once no thread uses it. It is freed when the loop next runs. */
void bridge_destroy(struct bridge *bridge);

/* Fills one result for each record. Those that were not sent are unknown too, since that speaks
 * for one attempt only. */
void bridge_create(struct bridge *bridge, enum ledger_operation operation, const void *records,
                   uint32_t count, struct gateway_create_result *results,
                   struct bridge_terms terms);

/* Fills one record for each id, with a zero id where the ledger answered that there is none. False
 * if it did not answer for them all. */
bool bridge_lookup(struct bridge *bridge, enum ledger_operation operation, const u128 *ids,
                   uint32_t count, void *records, struct bridge_terms terms);

/* `records` has room for the filter's limit. False if the ledger did not answer. */
bool bridge_query(struct bridge *bridge, enum ledger_operation operation, const void *filter,
                  void *records, uint32_t *count, struct bridge_terms terms);
