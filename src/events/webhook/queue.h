/* The deliveries that one endpoint has in memory, in a line for each key. Only the first of a line
 * is ever sent, which keeps the key's order. No I/O. */
#pragma once

#include "base/list.h"
#include "events/log.h"

struct webhook_delivery {
    struct list link;     /* In its line. */
    struct list unstored; /* Linked while it has no row in lastro.webhook_waiting. */
    struct event event;   /* Points into `bytes`, and to its line's key. */
    int64_t attempts;
    uint64_t added_ns;
    struct webhook_line *line;
    uint8_t bytes[];
};

/* Never empty. */
struct webhook_line {
    const char *key; /* First, so that a pointer to a key can stand for a line in a search. */
    struct webhook_queue *queue;
    struct list link;       /* In `lines`. */
    struct list turn;       /* In `ready` or `retries`, unless its first is in flight. */
    struct list deliveries; /* In order. The database may hold later ones. */
    struct webhook_transfer *transfer;
    bool is_retry;
    bool has_rows; /* In the database, as far as is known. */
    char bytes[];
};

struct webhook_queue {
    void *index;
    struct list lines, ready, retries;
    struct list unstored; /* By position. */
    uint32_t count;
    size_t payload_bytes;
};

void webhook_queue_init(struct webhook_queue *queue);

/* Copies the event to the end of its key's line. A new line waits for its turn. */
void webhook_queue_add(struct webhook_queue *queue, const struct event *event, int64_t attempts,
                       bool stored);

struct webhook_delivery *webhook_line_first(const struct webhook_line *line);
struct webhook_delivery *webhook_line_last(const struct webhook_line *line);

/* Frees the delivery. False if it was the last of its line, which is then freed too. */
bool webhook_queue_remove(struct webhook_delivery *delivery);
