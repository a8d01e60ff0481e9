/* Inside the JetStream sink: retrying the events that were set aside, each key in order. */
#pragma once

#include <stdatomic.h>

#include "events/dead_letter.h"
#include "events/publisher.h"
#include "events/relay.h"

#define JETSTREAM_SINK "jetstream"

struct jetstream_retry {
    const struct settings *settings;
    struct event_relay *relay;
    struct publisher *publisher;
    _Atomic int64_t fence; /* Of the sink's lease, or 0 while this instance should do nothing. */
};

/* A db_task's step, whose context is a struct jetstream_retry. */
uint32_t jetstream_retry_step(struct db *db, void *context);

/* A dead letter's target is its event's position. Replaying it sets the event aside again. */
bool jetstream_retry_requeue(struct db_transaction *transaction, const struct dead_letter *letter,
                             void *context, struct error *refusal);
