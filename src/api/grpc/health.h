/* The handlers of grpc.health.v1.Health, which follows the gateway's readiness. */
#pragma once

#include "net/router.h"

/* The route's context is the api. */
void health_check(struct exchange *exchange);
void health_watch(struct exchange *exchange);
