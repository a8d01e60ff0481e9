/* The operators' web page, whose files hold no data and need no token, and the route by which it
 * learns whom it is talking to. */
#pragma once

#include "api/api.h"
#include "net/router.h"

void api_console_add_routes(struct router *router, struct api *api);
