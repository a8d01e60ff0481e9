/* The ledger as JSON under /v1/ledger/, and its description at /openapi.json. */
#pragma once

#include "api/api.h"
#include "net/router.h"

void api_http_add_routes(struct router *router, struct api *api);
