/* What the gRPC, HTTP and probe routes share: the way to the gateway, and the state of the calls
 * that outlive a request. */
#pragma once

#include "gateway/gateway.h"
#include "net/loop.h"

struct api;

/* The loop and the gateway must outlive it. */
struct api *api_create(struct loop *loop, struct gateway *gateway);

/* After the servers have stopped and before loop_finish(), which frees it. */
void api_destroy(struct api *api);
