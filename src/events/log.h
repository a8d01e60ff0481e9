/* The event log, lastro.events, and the sinks' cursors over it. Positions start at 1 and have no
 * gaps, a position appears only after all before it, and a key's events are in their order.
 *
 * A sink holds a lease, opens its cursor, reads when the relay wakes it, and saves its cursor now
 * and then. Nothing that a cursor still needs is pruned. Each save leaves a dead row version for as
 * long as any transaction stays open, so save a few times a second rather than for each event. */
#pragma once

#include "db/db.h"

/* Points into the rows that it came from. */
struct event {
    int64_t position;
    uint64_t created_ns; /* Since the Unix epoch, by the database's clock. */
    const uint8_t *id;   /* A UUID, the same in every delivery. */
    const char *type;
    const char *key;
    const char *payload; /* With a terminator. */
    size_t payload_size;
};

/* Reads up to `most` events after a position, in order. It stops short of 4 MiB. */
bool event_log_read(struct db *db, int64_t after, uint32_t most, struct db_rows *rows);

/* One of those rows, or of any that start with the columns of lastro.events. */
struct event event_log_row(const struct db_rows *rows, uint32_t row);

/* A row of lastro.sinks. lastro.replay_events(sink, from_position) moves one back. */
struct sink_cursor {
    const char *name;       /* Set by its owner. Letters, digits and _, as it labels metrics. */
    int64_t position;       /* The sink has dealt with every event through this one, */
    int64_t needed_from;    /* but may read again from this one on, unless it is 0. */
    int64_t replays;        /* How many replays there have been. */
    int64_t replay_through; /* Events through this one were in the log at the latest replay. */
};

/* Loads the cursor. A new sink starts before the oldest event that is kept. */
bool sink_cursor_open(struct db *db, struct sink_cursor *cursor);

/* Queues a save of `position` and `needed_from`. It fails the transaction if a replay has moved
 * the cursor since it was opened. After any failure, open it again. */
void sink_cursor_save(struct db_transaction *transaction, const struct sink_cursor *cursor);
