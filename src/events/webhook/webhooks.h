/* The sink that posts events to the endpoints in lastro.webhooks. One instance at a time does it,
 * on one thread with a connection of its own. */
#pragma once

#include "events/relay.h"
#include "events/webhook/target.h"

struct webhooks;

/* Before the relay starts. The arguments must outlive it. NULL on failure. */
struct webhooks *webhooks_start(const char *database_url, const struct settings *settings,
                                struct event_relay *relay, struct error *error);

/* After the pool and the relay have stopped. Gives what is in flight a moment to end, saves, gives
 * up the lease and frees it. Accepts NULL. */
void webhooks_stop(struct webhooks *webhooks);

/* These two are for any thread. */

const struct webhook_targets *webhooks_targets(const struct webhooks *webhooks);

/* Has a struct webhooks read the endpoints again now, rather than within a second. */
void webhooks_refresh(void *webhooks);
