/* The simulator's side of NATS: a durable consumer of lastro's events, and publishing to its inbox.
 * It connects again by itself, and each call may block for a few seconds. */
#pragma once

#include <stddef.h>

#include "base/settings.h"

struct jetstream_link;

/* Gets one of lastro's requests. The type is from its header. */
typedef void jetstream_link_receiver(void *context, const char *type, const char *body,
                                     size_t size);

/* NULL, with `error` set, if the settings are wrong or NATS cannot be reached now. */
struct jetstream_link *jetstream_link_open(const struct settings *settings, struct error *error);

/* Hands over what has arrived, without waiting for more. */
void jetstream_link_receive(struct jetstream_link *link, jetstream_link_receiver *receive,
                            void *context);

/* Acknowledges all that has been handed over. */
void jetstream_link_acknowledge(struct jetstream_link *link);

/* Whether the stream has stored them all. Otherwise it may have stored some. */
bool jetstream_link_publish(struct jetstream_link *link, const char *const *bodies, uint32_t count);

void jetstream_link_close(struct jetstream_link *link);
