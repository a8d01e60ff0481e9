#include "ledger/embedded/view.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "ledger/embedded/mix.h"

enum { CHUNK_ROWS = VALUE_BYTES_MAX / LEDGER_RECORD_BYTES, SLOTS_MIN = 64 };

#define NOT_JOURNALED UINT64_MAX

struct entry {
    struct ledger_account account;
    uint64_t sequence; /* Of its newest row in the journal. */
};

static struct entry *entry_at(const struct view *view, size_t position)
{
    return (struct entry *)view->entries.data + position;
}

static size_t entry_count(const struct view *view)
{
    return view->entries.size / sizeof(struct entry);
}

/* The slot that has this account, or the empty one that would. */
static uint32_t *slot_of(const struct view *view, u128 id)
{
    size_t mask = view->slot_count - 1;
    size_t at = mix(view->seed, id) & mask;
    while (view->slots[at] != 0 && entry_at(view, view->slots[at] - 1)->account.id != id) {
        at = (at + 1) & mask;
    }
    return &view->slots[at];
}

static void resize_slots(struct view *view, size_t count)
{
    free(view->slots);
    view->slots = memory_allocate_zeroed(count, sizeof *view->slots);
    view->slot_count = count;
    view->seed = clock_monotonic_ns(); /* So that no choice of ids collides on purpose. */
    for (uint32_t i = 0; i < entry_count(view); i++) {
        *slot_of(view, entry_at(view, i)->account.id) = i + 1;
    }
}

static struct entry *keep(struct view *view, const struct ledger_account *account)
{
    if (2 * entry_count(view) >= view->slot_count) {
        resize_slots(view, 2 * view->slot_count);
    }
    uint32_t *slot = slot_of(view, account->id);
    if (*slot == 0) {
        buffer_append(&view->entries, &(struct entry){0}, sizeof(struct entry));
        *slot = (uint32_t)entry_count(view);
    }
    struct entry *entry = entry_at(view, *slot - 1);
    entry->account = *account;
    return entry;
}

void view_release(struct view *view)
{
    buffer_release(&view->entries);
    buffer_release(&view->changed);
    buffer_release(&view->undo);
    free(view->slots);
    view->slots = NULL;
}

/* Copies the journal's chunk that starts at `sequence`, and returns its number of rows. */
static size_t read_chunk(struct view *view, uint64_t sequence, struct ledger_account *accounts)
{
    struct row row = table_get(&view->transaction, TABLE_JOURNAL, key_of_number(sequence));
    size_t count = row.size / sizeof *accounts;
    if (count == 0 || count > CHUNK_ROWS) {
        transaction_fail(&view->transaction, MDB_CORRUPTED);
        return 0;
    }
    memcpy(accounts, row.value, count * sizeof *accounts);
    return count;
}

void view_begin(struct view *view, bool writing)
{
    struct transaction *transaction = &view->transaction;
    store_begin(view->store, transaction, writing);
    /* Starting over is also how accounts that have left the journal leave memory. */
    if (view->slots == NULL || view->journal_seen < transaction->state.journal_start ||
        entry_count(view) > 2 * view->journal_rows_max) {
        view->entries.size = 0;
        resize_slots(view, SLOTS_MIN);
        view->journal_seen = transaction->state.journal_start;
    }
    while (view->journal_seen < transaction->state.journal_end && transaction->error == 0) {
        struct ledger_account accounts[CHUNK_ROWS];
        size_t count = read_chunk(view, view->journal_seen, accounts);
        for (size_t i = 0; i < count; i++) {
            keep(view, &accounts[i])->sequence = view->journal_seen++;
        }
    }
}

void view_end(struct view *view)
{
    store_end(view->store, &view->transaction);
}

static void extend_journal(struct view *view)
{
    struct stored_state *state = &view->transaction.state;
    const uint32_t *positions = (const uint32_t *)view->changed.data;
    size_t count = view->changed.size / sizeof *positions;
    for (size_t done = 0; done < count;) {
        struct ledger_account accounts[CHUNK_ROWS];
        struct key key = key_of_number(state->journal_end);
        size_t rows = 0;
        while (rows < CHUNK_ROWS && done < count) {
            struct entry *entry = entry_at(view, positions[done++]);
            entry->sequence = state->journal_end++;
            accounts[rows++] = entry->account;
        }
        table_insert(&view->transaction, TABLE_JOURNAL, key, accounts, rows * sizeof *accounts);
    }
    view->changed.size = 0;
    view->journal_seen = state->journal_end;
}

static void trim_journal(struct view *view)
{
    struct transaction *transaction = &view->transaction;
    struct stored_state *state = &transaction->state;
    while (state->journal_end - state->journal_start > view->journal_rows_max &&
           transaction->error == 0) {
        struct ledger_account accounts[CHUNK_ROWS];
        size_t count = read_chunk(view, state->journal_start, accounts);
        table_delete(transaction, TABLE_JOURNAL, key_of_number(state->journal_start));
        for (size_t i = 0; i < count; i++, state->journal_start++) {
            const struct entry *newest = entry_at(view, *slot_of(view, accounts[i].id) - 1);
            if (newest->sequence == state->journal_start) {
                table_replace(transaction, TABLE_ACCOUNTS, key_of_id(accounts[i].id), &accounts[i],
                              sizeof accounts[i]);
            }
        }
    }
}

enum store_outcome view_commit(struct view *view)
{
    extend_journal(view);
    trim_journal(view);
    enum store_outcome outcome = store_commit(view->store, &view->transaction);
    if (outcome != STORE_COMMITTED) {
        view_release(view);
    }
    return outcome;
}

void view_mark(struct view *view)
{
    transaction_mark(&view->transaction);
}

void view_settle(struct view *view, bool keep_changes)
{
    const struct ledger_account *accounts = (const struct ledger_account *)view->undo.data;
    size_t count = keep_changes ? 0 : view->undo.size / sizeof *accounts;
    while (count-- > 0) {
        keep(view, &accounts[count]);
    }
    view->undo.size = 0;
    transaction_settle(&view->transaction, keep_changes);
}

bool view_find_account(struct view *view, u128 id, struct ledger_account *account)
{
    uint32_t slot = *slot_of(view, id);
    if (slot != 0) {
        *account = entry_at(view, slot - 1)->account;
        return true;
    }
    struct row row = table_get(&view->transaction, TABLE_ACCOUNTS, key_of_id(id));
    if (row.key != NULL) {
        row_copy(&view->transaction, row, account, sizeof *account);
    }
    return row.key != NULL;
}

void view_get_account(struct view *view, u128 id, struct ledger_account *account)
{
    if (!view_find_account(view, id, account)) {
        row_copy(&view->transaction, (struct row){0}, account, sizeof *account);
    }
}

void view_add_account(struct view *view, const struct ledger_account *account)
{
    table_insert(&view->transaction, TABLE_ACCOUNT_LOG, key_of_number(account->timestamp), account,
                 sizeof *account);
    table_insert(&view->transaction, TABLE_ACCOUNTS, key_of_id(account->id), account,
                 sizeof *account);
}

void view_change_account(struct view *view, const struct ledger_account *before,
                         const struct ledger_account *after)
{
    if (view->transaction.undoable) {
        buffer_append(&view->undo, before, sizeof *before);
    }
    struct entry *entry = keep(view, after);
    if (entry->sequence != NOT_JOURNALED) {
        entry->sequence = NOT_JOURNALED;
        uint32_t position = (uint32_t)(entry - entry_at(view, 0));
        buffer_append(&view->changed, &position, sizeof position);
    }
}

enum transfer_presence view_find_transfer(struct view *view, u128 id,
                                          struct ledger_transfer *transfer)
{
    struct transaction *transaction = &view->transaction;
    struct row row = table_get(transaction, TABLE_TRANSFER_IDS, key_of_id(id));
    if (row.key == NULL) {
        return TRANSFER_ABSENT;
    }
    uint64_t timestamp;
    row_copy(transaction, row, &timestamp, sizeof timestamp);
    if (timestamp == 0) {
        return TRANSFER_ID_CONSUMED;
    }
    row_copy(transaction, table_get(transaction, TABLE_TRANSFER_LOG, key_of_number(timestamp)),
             transfer, sizeof *transfer);
    return TRANSFER_STORED;
}
