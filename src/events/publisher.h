/* Publishes a batch of events to JetStream at once, without ever storing one ahead of an earlier
 * event of its key. For one thread. */
#pragma once

#include "base/settings.h"
#include "events/relay.h"
#include "events/subjects.h"

enum publication_state {
    PUBLICATION_WAITING, /* Not known to be stored, through no fault of its own. */
    PUBLICATION_STORED,
    PUBLICATION_FAILED,  /* JetStream is working, and will not take this event. */
    PUBLICATION_HELD,    /* Set by the caller, and then on the rest of its key: left alone. */
    PUBLICATION_DROPPED, /* Set by the caller: left alone, and its key goes on without it. */
    PUBLICATION_SENT,    /* Only inside the publisher. */
};

struct publication {
    struct event event;
    int64_t replay; /* Unless it is 0, it makes the message id a new one. */
    enum publication_state state;
    const char *failure; /* Lasts until the next batch. */
};

static inline bool publication_is_done(const struct publication *publication)
{
    return publication->state == PUBLICATION_STORED || publication->state == PUBLICATION_DROPPED;
}

/* Just before they are sent: drops or holds those, not held already, that the screen says to. False
 * if the database failed. */
bool publications_screen(struct publication *publications, uint32_t count,
                         const struct event_relay *relay, struct db *db);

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
