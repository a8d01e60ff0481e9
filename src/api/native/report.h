/* Counts and logs each client that is evicted and each connection that is cut off. Clients
 * reconnect several times a second, so each kind of line has an allowance. */
#pragma once

#include "api/native/plan.h"
#include "base/metrics.h"
#include "net/connection.h"

enum native_cutoff {
    NATIVE_CUTOFF_NETWORK,
    NATIVE_CUTOFF_CLUSTER,
    NATIVE_CUTOFF_FRAME,
    NATIVE_CUTOFF_SLOW,
    NATIVE_CUTOFF_COUNT,
};

struct native_tally {
    struct metric *counter;
    uint64_t period_end_ns;
    uint32_t lines;
    uint64_t unlogged;
};

struct native_reports {
    struct native_tally evictions[NATIVE_VERDICT_COUNT];
    struct native_tally cutoffs[NATIVE_CUTOFF_COUNT];
};

void native_reports_init(struct native_reports *reports);

/* `connection` is NULL if the client has gone. */
void native_report_eviction(struct native_reports *reports, const struct connection *connection,
                            const struct native_header *asked, enum native_verdict verdict);

void native_report_cutoff(struct native_reports *reports, const struct connection *connection,
                          enum native_cutoff cutoff, const char *detail);
