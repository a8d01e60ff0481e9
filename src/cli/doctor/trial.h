/* What the doctor learns by running TigerBeetle's client library, which needs io_uring. Each
 * function blocks for up to CONNECT_TIMEOUT_MS, and returns 0 with `error` set on failure. */
#pragma once

#include "base/settings.h"

/* The library has no function that tells its release, but every frame that it sends does. So it
 * is pointed at a loopback port of our own, and no cluster is involved. */
uint32_t trial_learn_release(const struct settings *settings, struct error *error);

/* Opens one session on the cluster, and returns the most creates that it takes in a request. */
uint32_t trial_learn_batch_max(const struct settings *settings, struct error *error);
