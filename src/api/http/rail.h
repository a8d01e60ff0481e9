/* POST /v1/rail/events: the inbox's door for a connector that speaks HTTP. Calls that arrive
 * together share a batch. */
#pragma once

#include "events/inbox.h"
#include "net/router.h"

struct rail_route {
    struct inbox *inbox;
    uint64_t deadline_ms;
    size_t held_bytes; /* Of the messages that wait or run. Starts at 0. */
};

/* `rail` must outlive the pool. */
void rail_route_add(struct router *router, struct rail_route *rail);
