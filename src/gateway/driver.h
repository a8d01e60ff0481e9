/* Runs a gateway core on an event loop, with the real clock. */
#pragma once

#include "gateway/gateway.h"
#include "net/loop.h"

struct gateway_driver;

/* The loop and the ledger must outlive the driver. */
struct gateway_driver *gateway_driver_start(struct loop *loop, struct ledger *ledger,
                                            const struct gateway_limits *limits);

/* The core, which the driver owns. */
struct gateway *gateway_driver_core(struct gateway_driver *driver);

/* Runs the loop until both lanes have an answer from the ledger. False, with the likely causes
 * in `error`, if a session dies first or the time runs out. */
bool gateway_driver_connect(struct gateway_driver *driver, uint64_t timeout_ms,
                            struct error *error);

/* Destroys the core. The driver is freed when the loop next runs. */
void gateway_driver_stop(struct gateway_driver *driver);
