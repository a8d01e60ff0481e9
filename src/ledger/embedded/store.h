/* The ledger's file: its lock, its creation, its version and its transactions.
 *
 * A commit returns once it is on disk, and only then do readers see it. One thread writes; any
 * may read, each on its own snapshot. */
#pragma once

#include "base/error.h"
#include "ledger/embedded/table.h"

struct store;

bool store_exists(const char *directory);

/* NULL, with `error` set, on failure. */
struct store *store_open(const char *directory, uint64_t map_bytes, struct error *error);
void store_close(struct store *store);

/* A failure shows in `transaction->error`. Either way, end the transaction. */
void store_begin(struct store *store, struct transaction *transaction, bool writing);

/* Ends a transaction and keeps nothing of it. */
void store_end(struct store *store, struct transaction *transaction);

enum store_outcome { STORE_COMMITTED, STORE_UNCHANGED, STORE_UNKNOWN };

/* Ends a transaction that writes. Unless it is committed, `transaction->error` says why. */
enum store_outcome store_commit(struct store *store, struct transaction *transaction);

/* A static sentence about a transaction's error. */
const char *store_cause(int code);
