/* The report of stuck holds as JSON, for GET /v1/holds and for `lastro holds --json`. */
#pragma once

#include "gateway/holds_monitor.h"
#include "net/router.h"

void api_holds_encode(const struct holds_report *report, struct buffer *out);

/* `monitor` is NULL if it is off. */
void api_holds_add_route(struct router *router, struct holds_monitor *monitor);
