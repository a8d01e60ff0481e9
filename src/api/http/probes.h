/* /metrics, /healthz and /readyz, which need no token. */
#pragma once

#include "api/api.h"
#include "net/router.h"

void api_probes_add_routes(struct router *router, struct api *api);
