/* One thread's view of the ledger: a transaction, and the accounts as they stand in it.
 *
 * Rewriting an account's row would cost a page for each account in each commit. So a commit
 * appends the changed accounts to a journal of bounded length, and a row is rewritten only when
 * the account's newest entry falls off the journal's far end; for a busy account, never. Each view
 * keeps a hash table of the journal and catches up from its own snapshot. Threads therefore share
 * no memory, and recovery is nothing more than a view's first catching up. */
#pragma once

#include "ledger/embedded/store.h"

/* Set the first two members and zero the rest. */
struct view {
    struct store *store;
    uint64_t journal_rows_max;
    struct transaction transaction;

    struct buffer entries;
    uint32_t *slots; /* Positions in `entries`, plus one. */
    size_t slot_count;
    uint64_t seed;
    uint64_t journal_seen; /* The journal before this number is in `entries`. */
    struct buffer changed; /* Positions in `entries` that the journal lacks. */
    struct buffer undo;    /* Accounts as they were before each change since the mark. */
};

/* As store_begin(), store_end() and store_commit(). */
void view_begin(struct view *view, bool writing);
void view_end(struct view *view);
enum store_outcome view_commit(struct view *view);

/* Frees the view's memory, outside a transaction. It can be used again. */
void view_release(struct view *view);

/* As transaction_mark() and transaction_settle(), for accounts too. */
void view_mark(struct view *view);
void view_settle(struct view *view, bool keep);

bool view_find_account(struct view *view, u128 id, struct ledger_account *account);

/* For an account that has to exist. */
void view_get_account(struct view *view, u128 id, struct ledger_account *account);

void view_add_account(struct view *view, const struct ledger_account *account);
void view_change_account(struct view *view, const struct ledger_account *before,
                         const struct ledger_account *after);

enum transfer_presence { TRANSFER_ABSENT, TRANSFER_STORED, TRANSFER_ID_CONSUMED };

/* Fills `transfer` only if it is stored. */
enum transfer_presence view_find_transfer(struct view *view, u128 id,
                                          struct ledger_transfer *transfer);
