/* Rows within one LMDB transaction.
 *
 * The first error sticks: from then on reads find nothing and writes do nothing, and whoever ends
 * the transaction discards all that was worked out in it. So the ledger's rules have no error
 * paths. */
#pragma once

#include <lmdb.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "ledger/embedded/format.h"

struct transaction {
    MDB_txn *handle;
    const MDB_dbi *tables;
    MDB_cursor *cursors[TABLE_COUNT];
    struct stored_state state; /* Read at the start, and stored by a commit. */
    int error;                 /* An errno or LMDB code. */
    bool changed;
    bool undoable;
    struct buffer undo;
};

/* Points into the store, unaligned, until the transaction next writes. `key` is NULL for none. */
struct row {
    const uint8_t *key;
    const uint8_t *value;
    size_t size;
};

/* Keeps the first error. Zero is not one. */
void transaction_fail(struct transaction *transaction, int error);

void transaction_close_cursors(struct transaction *transaction);

/* Inserts, and deletes of empty values, can be taken back from here until transaction_settle(). */
void transaction_mark(struct transaction *transaction);
void transaction_settle(struct transaction *transaction, bool keep);

struct row table_get(struct transaction *transaction, enum table table, struct key key);

/* The nearest row at or after `key`; if `reversed`, at or before it. */
struct row table_seek(struct transaction *transaction, enum table table, struct key key,
                      bool reversed);

/* The row beside the one that this table last gave. */
struct row table_step(struct transaction *transaction, enum table table, bool reversed);

uint64_t table_count(struct transaction *transaction, enum table table);

/* Copies the start of a row that has to exist. Without it, zeroes `value` and fails. */
void row_copy(struct transaction *transaction, struct row row, void *value, size_t size);

/* For a key that the table lacks. */
void table_insert(struct transaction *transaction, enum table table, struct key key,
                  const void *value, size_t size);

void table_replace(struct transaction *transaction, enum table table, struct key key,
                   const void *value, size_t size);

/* For a key that the table has. */
void table_delete(struct transaction *transaction, enum table table, struct key key);
