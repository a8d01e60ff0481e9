/* What could not be handled: inbox messages, and deliveries that a sink has given up on. Each is
 * stored with its exact bytes, announced by a `dead_letter.created` event in the same transaction,
 * logged as an error and counted, and stays open until an operator replays or discards it.
 *
 *     struct dead_letter_batch letters = {0};
 *     dead_letters_add(&letters, &(struct dead_letter){.source = "webhook", ...});
 *     dead_letters_store(transaction, relay, &letters);
 *     ... db_commit(transaction) ...
 *     dead_letters_release(&letters);
 */
#pragma once

#include "db/db.h"

struct event;
struct event_relay;

/* Text is UTF-8. While a letter is open, storing another with the same source, target, event id
 * and payload only updates its reason. */
struct dead_letter {
    const char *source;   /* "inbox", or a sink. Letters, digits and _, as it labels metrics. */
    const char *target;   /* Within the source, such as an endpoint's id, or NULL. */
    const char *event_id; /* These three are NULL where they are not known. */
    const char *event_type;
    const char *event_key;
    const char *reason; /* A stable code, from a small set: it labels metrics too. */
    const char *detail; /* It is logged, so it quotes no payload. Kept as printable ASCII. */
    int64_t attempts;
    const void *payload; /* Any bytes. */
    size_t payload_size;
};

/* A zeroed batch is empty and ready. */
struct dead_letter_batch {
    struct {
        struct db_array sources, targets, event_ids, event_types, event_keys, reasons, details;
        struct db_array attempts, payloads;
    } of;
    struct db_rows stored;
    struct event_relay *relay;
};

/* Copies the letter. */
void dead_letters_add(struct dead_letter_batch *batch, const struct dead_letter *letter);

/* Adds the letter of an event that a sink has tried for the last time. */
void dead_letters_add_exhausted(struct dead_letter_batch *batch, const char *source,
                                const char *target, const struct event *event, const char *detail,
                                int64_t attempts);

/* Costs one round trip, or nothing for an empty batch. The batch must last until the transaction
 * has ended: the commit is what logs and counts the new letters, and wakes the relay. A letter
 * that holds a `dead_letter.created` is stored like any other, but not announced. */
void dead_letters_store(struct db_transaction *transaction, struct event_relay *relay,
                        struct dead_letter_batch *batch);

/* After a commit, until the next db_start(): the id of the letter that was added at `index`. */
const char *dead_letters_id(const struct dead_letter_batch *batch, uint32_t index);

/* Leaves the batch empty and ready. */
void dead_letters_release(struct dead_letter_batch *batch);

/* How a source's letters are replayed. It sets one of the two functions, which run on any worker of
 * any instance. To refuse, they return false with a sentence for the operator in `refusal`; after a
 * failure of the database, what they return is ignored. */
struct dead_letter_source {
    const char *name; /* Static. */

    /* Schedules another delivery, on the transaction that marks the letter as replayed. If that
     * delivery dies too, it is a new letter. */
    bool (*requeue)(struct db_transaction *transaction, const struct dead_letter *letter,
                    void *context, struct error *refusal);

    /* Handles the letter there and then, in transactions of its own. It must be safe to repeat. */
    bool (*apply)(struct db *db, const struct dead_letter *letter, void *context,
                  struct error *refusal);
    void *context;
};

/* At start-up, before requests are served. Copies `source`, whose context must outlive the pool. */
void dead_letter_source_add(const struct dead_letter_source *source);

/* NULL if this instance does not run that source. */
const struct dead_letter_source *dead_letter_source_find(const char *name);
