/* Feeds the inbox from a durable JetStream pull consumer, which every instance shares. A message is
 * acknowledged only once its effect or its dead letter has committed. */
#pragma once

#include "events/inbox.h"

struct consumer;

/* Connects in the background, and again whenever it must. The arguments outlive it. NULL if a
 * setting is wrong. */
struct consumer *consumer_start(struct inbox *inbox, const struct settings *settings,
                                struct error *error);

/* Before the pool stops. Finishes the batch in hand. Accepts NULL. */
void consumer_stop(struct consumer *consumer);
