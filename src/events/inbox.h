/* The one pipeline for the rail connector's messages, however they arrive. On a worker, a batch is
 * parsed, split among its handlers and applied, and what failed is classified by the catalogue:
 *
 *     parse --> read --> apply ----------------------------> applied, or duplicate
 *       `--------`--------`--> permanent -------------------> dead letter
 *                              uncatalogued --> charge one --> retry, then dead letter
 *                              infrastructure --------------> retry
 *
 * No order is kept: messages may come twice, late, and to any instance. */
#pragma once

#include "base/settings.h"
#include "events/inbox_message.h"

enum { INBOX_BATCH_MAX = 1024 };

struct event_relay;
struct inbox;

/* Messages of one event, each with a different id, sorted by it. */
struct inbox_batch {
    struct db *db;
    struct event_relay *relay;
    struct inbox_message **messages;
    uint32_t count;
};

struct inbox_handler {
    const char *event;    /* Static. */
    const char *id_field; /* The rail's own id for what happened, such as end_to_end_id. Static. */

    /* Validates one message, with no I/O, and may leave what it read in `state`, on the arena.
     * False after inbox_fail(). */
    bool (*read)(struct inbox_message *message, struct arena *arena, void *context);

    /* Applies the batch, in as many transactions and ledger requests as it needs. It may fail
     * single messages, or give them the verdict INBOX_DUPLICATE. True says that the effects of all
     * the others have committed. False says that its latest transaction failed: every verdict is
     * forgotten and, if a statement was refused, it runs again on each half of the batch, to find
     * the message at fault. So each step must be safe to repeat. */
    bool (*apply)(struct inbox_batch *batch, void *context);
    void *context;
};

/* Deduplicates, on the transaction that commits the effect. It takes a receipt for each message
 * that is still undecided; one whose id already has a receipt becomes a duplicate or, if its
 * content differs, fails. A flow whose own rows are unique by that id can decide from them instead.
 * False if the transaction has failed. */
bool inbox_claim(struct inbox_batch *batch, struct db_transaction *transaction);

/* Also becomes the source that replays the inbox's dead letters. The arguments outlive it. */
struct inbox *inbox_create(struct db_pool *pool, struct event_relay *relay,
                           const struct settings *settings);

/* After the pool has stopped. Accepts NULL. */
void inbox_destroy(struct inbox *inbox);

/* Before any message comes. Copies the handler. */
void inbox_add_handler(struct inbox *inbox, const struct inbox_handler *handler);

/* Takes the `job` of a message. One that ran has a verdict. */
struct db_queue *inbox_queue(const struct inbox *inbox);
