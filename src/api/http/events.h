/* The operator's routes for events: /v1/dead-letters, and replay from the log to a sink. */
#pragma once

#include "api/http/worker_route.h"

void api_events_add_routes(struct worker_routes *routes);
