/* Feeds the inbox from a durable JetStream pull consumer, which every instance shares. A message is
 * acknowledged only once its effect or its dead letter has committed. */
#pragma once

#include "events/inbox.h"

struct consumer;

/* Connects in the background, and again whenever it must. The arguments outlive it. NULL if a
 * setting is wrong. */
struct consumer *consumer_start(struct inbox *inbox, const struct settings *settings,
                                struct error *error);

/* On the loop thread, outside the loop, before the pool stops. Runs the loop until the batch in
 * hand is done, since its handler may need the ledger. Accepts NULL. */
void consumer_stop(struct consumer *consumer, struct loop *loop);
