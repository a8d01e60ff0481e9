#include "ledger/embedded/table.h"

#include "base/assert.h"

struct undo {
    struct key key;
    enum table table;
    bool inserted;
};

void transaction_fail(struct transaction *transaction, int error)
{
    if (transaction->error == 0) {
        transaction->error = error;
    }
}

/* NULL after an error. A kept cursor finds a key on its current page without a descent. */
static MDB_cursor *cursor_of(struct transaction *transaction, enum table table)
{
    if (transaction->error == 0 && transaction->cursors[table] == NULL) {
        transaction->error = mdb_cursor_open(transaction->handle, transaction->tables[table],
                                             &transaction->cursors[table]);
    }
    return transaction->error == 0 ? transaction->cursors[table] : NULL;
}

void transaction_close_cursors(struct transaction *transaction)
{
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        mdb_cursor_close(transaction->cursors[i]);
        transaction->cursors[i] = NULL;
    }
}

static struct row move(struct transaction *transaction, enum table table, struct key key,
                       MDB_cursor_op operation)
{
    MDB_cursor *cursor = cursor_of(transaction, table);
    MDB_val found = {key.size, key.words};
    MDB_val value;
    int code = cursor != NULL ? mdb_cursor_get(cursor, &found, &value, operation) : MDB_NOTFOUND;
    if (code == 0) {
        return (struct row){found.mv_data, value.mv_data, value.mv_size};
    }
    if (code != MDB_NOTFOUND) {
        transaction_fail(transaction, code);
    }
    return (struct row){0};
}

struct row table_get(struct transaction *transaction, enum table table, struct key key)
{
    return move(transaction, table, key, MDB_SET_KEY);
}

struct row table_seek(struct transaction *transaction, enum table table, struct key key,
                      bool reversed)
{
    struct row row = move(transaction, table, key, MDB_SET_RANGE);
    if (!reversed || (row.key != NULL && memcmp(row.key, key.words, key.size) == 0)) {
        return row;
    }
    return move(transaction, table, key, row.key != NULL ? MDB_PREV : MDB_LAST);
}

struct row table_step(struct transaction *transaction, enum table table, bool reversed)
{
    return move(transaction, table, (struct key){0}, reversed ? MDB_PREV : MDB_NEXT);
}

uint64_t table_count(struct transaction *transaction, enum table table)
{
    MDB_stat statistics = {0};
    if (transaction->error == 0) {
        transaction->error = mdb_stat(transaction->handle, transaction->tables[table], &statistics);
    }
    return statistics.ms_entries;
}

void row_copy(struct transaction *transaction, struct row row, void *value, size_t size)
{
    if (row.key != NULL && row.size >= size) {
        memcpy(value, row.value, size);
    } else {
        memset(value, 0, size);
        transaction_fail(transaction, MDB_CORRUPTED);
    }
}

static int put(struct transaction *transaction, enum table table, struct key key, const void *value,
               size_t size, unsigned flags)
{
    MDB_cursor *cursor = cursor_of(transaction, table);
    transaction->changed = true;
    return cursor != NULL ? mdb_cursor_put(cursor, &(MDB_val){key.size, key.words},
                                           &(MDB_val){size, (void *)value}, flags)
                          : transaction->error;
}

static void remember(struct transaction *transaction, struct undo undo)
{
    if (transaction->undoable) {
        buffer_append(&transaction->undo, &undo, sizeof undo);
    }
}

void table_insert(struct transaction *transaction, enum table table, struct key key,
                  const void *value, size_t size)
{
    /* Most keys go last, and an append leaves full pages behind it instead of half-full ones. */
    int code = put(transaction, table, key, value, size, MDB_APPEND);
    if (code == MDB_KEYEXIST) {
        code = put(transaction, table, key, value, size, MDB_NOOVERWRITE);
    }
    transaction_fail(transaction, code);
    remember(transaction, (struct undo){key, table, .inserted = true});
}

void table_replace(struct transaction *transaction, enum table table, struct key key,
                   const void *value, size_t size)
{
    ASSERT(!transaction->undoable);
    transaction_fail(transaction, put(transaction, table, key, value, size, 0));
}

void table_delete(struct transaction *transaction, enum table table, struct key key)
{
    struct row row = table_get(transaction, table, key);
    ASSERT(!transaction->undoable || row.size == 0);
    transaction->changed = true;
    transaction_fail(transaction, row.key != NULL ? mdb_cursor_del(transaction->cursors[table], 0)
                                                  : MDB_CORRUPTED);
    /* A cursor is not to be trusted on a page that a delete has emptied or merged. */
    mdb_cursor_close(transaction->cursors[table]);
    transaction->cursors[table] = NULL;
    remember(transaction, (struct undo){key, table, .inserted = false});
}

void transaction_mark(struct transaction *transaction)
{
    transaction->undoable = true;
}

void transaction_settle(struct transaction *transaction, bool keep)
{
    const struct undo *undos = (const struct undo *)transaction->undo.data;
    size_t count = keep ? 0 : transaction->undo.size / sizeof *undos;
    transaction->undoable = false;
    transaction->undo.size = 0;
    while (count-- > 0) {
        if (undos[count].inserted) {
            table_delete(transaction, undos[count].table, undos[count].key);
        } else {
            table_insert(transaction, undos[count].table, undos[count].key, "", 0);
        }
    }
}
