/* A TigerBeetle cluster, reached through its official client library. */
#pragma once

#include "ledger/ledger.h"

struct tigerbeetle_options {
    const char *addresses; /* Comma-separated ports, addresses or host names, in replica order. */
    u128 cluster_id;
    const char *library; /* NULL for the bundled libtb_client.so. */
};

/* Loads the library and checks the options, without contacting the cluster. NULL,
 * with `error` set, on failure. The caller closes the ledger through its methods. */
struct ledger *tigerbeetle_open(const struct tigerbeetle_options *options, struct error *error);
