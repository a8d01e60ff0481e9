#include "cli/command.h"

const struct command gateway_command = {
    .name = "gateway",
    .summary = "serve a ledger over gRPC, HTTP and TigerBeetle's own protocol",
    .example = "lastro gateway --data ./data",
    .settings_groups = SETTINGS_CLUSTER | SETTINGS_SERVER,
};
