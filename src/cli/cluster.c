#include "cli/cluster.h"

#include "ledger/tigerbeetle/tigerbeetle.h"

struct ledger *cluster_open(const struct settings *settings, struct error *error)
{
    if (settings->tb_addresses == NULL) {
        error_set_usage(error, "set TB_ADDRESSES to the cluster's replicas");
        return NULL;
    }
    struct tigerbeetle_options options = {
        .addresses = settings->tb_addresses,
        .cluster_id = settings->tb_cluster_id,
        .library = settings->tb_client_library,
    };
    return tigerbeetle_open(&options, error);
}
