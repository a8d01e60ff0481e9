/* /v1/webhooks: subscriptions, their secrets and their delivery logs. */
#pragma once

#include "api/http/worker_route.h"
#include "events/webhook/webhooks.h"

void webhook_routes_add(struct worker_routes *routes, struct webhooks *webhooks);
