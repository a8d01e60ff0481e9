/* The gRPC services: lastro.ledger.v1.Ledger, health and reflection. */
#pragma once

#include "api/api.h"
#include "net/router.h"

void api_grpc_add_routes(struct router *router, struct api *api);
