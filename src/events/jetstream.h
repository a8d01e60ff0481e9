/* The sink that publishes every event to NATS JetStream. One instance at a time does it.
 *
 * It follows the log with a cursor. An event that fails is set aside in lastro.jetstream_waiting,
 * as are all later ones of its key, and the cursor moves on. A second thread retries those. */
#pragma once

#include "events/relay.h"

struct jetstream;

/* Before the relay starts. NATS may be down. The arguments must outlive it. NULL on failure. */
struct jetstream *jetstream_start(const char *database_url, const struct settings *settings,
                                  struct event_relay *relay, struct error *error);

/* After the relay has stopped. Saves the cursor, gives up the lease and frees it. Accepts NULL. */
void jetstream_stop(struct jetstream *sink);
