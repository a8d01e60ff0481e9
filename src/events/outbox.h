/* Announcing what a transaction did, inside that transaction: its events commit with it or not at
 * all. Other applications use lastro.append_event() instead. */
#pragma once

#include "db/db.h"

enum { EVENT_TYPE_BYTES_MAX = 128, EVENT_KEY_BYTES_MAX = 256, EVENT_PAYLOAD_BYTES_MAX = 262144 };

struct event_relay;

/* Events to be appended together, in order. A zeroed batch is empty and ready. */
struct outbox_batch {
    struct db_array types, keys, payloads;
};

/* Copies an event. `type` starts with a row of lastro.reserved_event_prefixes, the key is as
 * lastro.append_event() requires, and the payload is JSON within the limit, which sinks send byte
 * for byte. */
void outbox_add(struct outbox_batch *batch, const char *type, const char *key, const void *payload,
                size_t payload_size);

/* Queues the batch on the transaction, at no extra round trip, and releases it. The relay, if there
 * is one yet, wakes on commit. It locks no key: transactions that append to one key are delivered
 * in their order if each already holds a lock on what the key names, as it does once it has changed
 * that row. It may keep the relay waiting until the commit, which should follow at once. */
void outbox_append(struct db_transaction *transaction, struct event_relay *relay,
                   struct outbox_batch *batch);
