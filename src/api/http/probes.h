/* /metrics, /healthz and /readyz, which need no token. */
#pragma once

#include "api/api.h"
#include "base/error.h"
#include "net/router.h"

void api_probes_add_routes(struct router *router, struct api *api);

/* The same answers, for routes behind a token. `why` is set if it is not ready. */
void api_probes_show_metrics(struct exchange *exchange);
bool api_probes_check_readiness(const struct api *api, struct error *why);
