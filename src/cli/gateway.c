#include "cli/command.h"
#include "cli/service.h"

static enum exit_code run(const struct settings *settings, struct error *error)
{
    struct service service;
    bool served = service_open(&service, settings, error) && service_run(&service, error);
    service_close(&service);
    return served ? EXIT_OK : EXIT_FAILED;
}

const struct command gateway_command = {
    .name = "gateway",
    .summary = "serve a ledger over gRPC, HTTP and TigerBeetle's own protocol",
    .example = "lastro gateway --data ./data",
    .settings_groups = SETTINGS_CLUSTER | SETTINGS_SERVER | SETTINGS_REPORT,
    .run = run,
};
