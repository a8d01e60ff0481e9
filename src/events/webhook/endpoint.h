/* Delivers the log to one endpoint.
 *
 * Events are read ahead into a bounded queue and sent from there, so one that succeeds costs the
 * database only its line in the delivery log. One that fails, lingers or is in the way of other
 * keys gets a waiting row, as do all later ones of its key, and the cursor moves past it. For each
 * key, what is in memory always comes before what is only in the database.
 *
 * Memory holds nothing that the database could not give again. After any failure the endpoint is
 * closed and opened anew, which at worst repeats the deliveries since the last save. */
#pragma once

#include "base/metrics.h"
#include "events/lease.h"
#include "events/relay.h"
#include "events/webhook/journal.h"
#include "events/webhook/queue.h"

/* What all endpoints share. */
struct webhook_common {
    const struct settings *settings;
    struct event_relay *relay;
    struct webhook_sender *sender;
    struct lease lease;
    struct metric *delivered, *failed, *durations;
};

struct webhook_endpoint {
    /* Its owner's. */
    struct list link;
    int64_t number;
    char id[UUID_TEXT_BYTES];
    int64_t replays;
    struct webhook_destination destination;
    uint64_t look_ns; /* When to look for waiting rows that are due. The owner may advance it. */

    struct webhook_common *common;
    struct webhook_queue queue;
    struct webhook_journal journal;
    int64_t read_position, saved_position;
    uint32_t in_flight, retries_in_flight;
    uint64_t saved_ns, paused_until_ns, warned_ns;
    bool is_gone; /* It answered 410. */
};

/* `position` is that of its cursor. */
struct webhook_endpoint *webhook_endpoint_open(struct webhook_common *common, const char *url,
                                               int64_t position);

/* Saves, fetches and sends, as far as each is due, and lowers `*next_ns` to when it next has
 * something to do. If it is false, the endpoint must be closed. */
bool webhook_endpoint_step(struct webhook_endpoint *endpoint, struct db *db, uint64_t *next_ns);

/* Before a close: saves all that it knows, so that nothing that was answered is sent again. */
void webhook_endpoint_settle(struct webhook_endpoint *endpoint, struct db *db);

/* Cancels what is in flight, unlinks it and frees it. */
void webhook_endpoint_close(struct webhook_endpoint *endpoint);
