/* Carries the simulator's calls and messages to lastro, each again and again until it is answered.
 * Nothing leaves except in courier_dispatch(). */
#pragma once

#include "cli/client.h"
#include "net/loop.h"

struct jetstream_link;

/* What to send. A call is repeated, with the same bytes and key, after a 5xx, a 429 or no answer.
 */
struct parcel {
    const char *method; /* Static. NULL for one of the connector's messages. */
    char target[96];
    char idempotency_key[48]; /* Or empty. */
    uint64_t delay_ms;

    /* Borrows the answer, which is NULL unless it is JSON. A message is done when it is
     * acknowledged: over NATS with the status 200. Not run for what is left at the end. */
    void (*done)(void *context, uint64_t tag, long status, const json_t *answer);
    void *context;
    uint64_t tag;
};

struct courier;

/* Messages go by `nats`, or by HTTP if that is NULL. */
struct courier *courier_create(struct loop *loop, const struct client *client,
                               struct jetstream_link *nats);

/* Copies both. The body may be NULL. */
void courier_send(struct courier *courier, const struct parcel *parcel, const json_t *body);

/* Starts all that is due. Over NATS it waits for the acknowledgements. */
void courier_dispatch(struct courier *courier);

/* How many parcels are due and not yet answered. */
uint32_t courier_backlog(const struct courier *courier);

/* Drops what is left. Run the loop afterwards. */
void courier_destroy(struct courier *courier);
