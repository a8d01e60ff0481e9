/* Asks replicas who they are, with the ping of TigerBeetle's protocol, which takes no session.
 *
 * A replica answers a ping with its index and release, hangs up on one for another cluster, and
 * leaves a connection waiting in the kernel's queue while it has no room for it. */
#pragma once

#include "base/u128.h"
#include "ledger/tigerbeetle/replicas.h"

enum ping_verdict {
    PING_ANSWERED,
    PING_LAST_CONNECTION, /* It answered, but not on a second connection, which lastro needs. */
    PING_RELEASE_REFUSED, /* It does not serve clients of release 0.17. */
    PING_WRONG_CLUSTER,
    PING_SILENT,
    PING_STRANGER, /* Something took the connection that is no replica. */
    PING_DOWN,
    PING_UNRESOLVED,
};

struct ping {
    enum ping_verdict verdict;
    struct error cause; /* For the last two. */
    uint32_t index;     /* These three are for the first three. */
    uint32_t release;   /* 0 for the others. */
    uint64_t roundtrip_ns;
};

/* Pings every replica at once, and waits. */
void ping_replicas(const struct replicas *replicas, u128 cluster_id, uint64_t timeout_ms,
                   struct ping pings[static REPLICAS_MAX]);
