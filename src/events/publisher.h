/* Publishes a batch of events to JetStream at once, without ever storing one ahead of an earlier
 * event of its key. For one thread. */
#pragma once

#include "base/settings.h"
#include "events/log.h"
#include "events/subjects.h"

enum publication_state {
    PUBLICATION_WAITING, /* Not known to be stored, through no fault of its own. */
    PUBLICATION_STORED,
    PUBLICATION_FAILED, /* JetStream is working, and will not take this event. */
    PUBLICATION_HELD,   /* Set by the caller, on all of a key's events or none: left alone. */
    PUBLICATION_SENT,   /* Only inside the publisher. */
};

struct publication {
    struct event event;
    int64_t replay; /* Unless it is 0, it makes the message id a new one. */
    enum publication_state state;
    const char *failure; /* Lasts until the next batch. */
};

struct publisher;

/* The arguments must outlive it. */
struct publisher *publisher_create(const struct settings *settings, const struct subjects *subjects,
                                   const char *role);
void publisher_destroy(struct publisher *publisher);

/* Connects and finds or creates the stream, unless that is done already. It logs why not. */
bool publisher_connect(struct publisher *publisher);

/* Promises that no other publisher will send an event after this position. For those, one
 * acknowledgement can vouch for a batch. */
void publisher_own_after(struct publisher *publisher, int64_t position);

/* Has `work` run on this thread at a moment when the server is busy with a large batch. It may not
 * run for every batch. */
void publisher_set_meanwhile(struct publisher *publisher, void (*work)(void *context),
                             void *context);

/* Events must be in the log's order, and at least one. Those behind a failed one are left waiting.
 * False, with the cause logged, if NATS itself failed: then others may be left waiting too. */
bool publisher_send(struct publisher *publisher, struct publication *publications, uint32_t count);
