/* Notices a database that has lost commits, and halts the books.
 *
 * The database keeps a mark: the ledger timestamp up to which it knows all our chains. A backup
 * brings back its own, older mark. It also keeps its lineage, which names the running server and
 * the table's file, and so changes with any restart, promotion or restore. No desk opens under a
 * new lineage until the ledger has been read from the mark on. While the lineage stands nothing can
 * have been lost, so the mark just follows the ledger. */
#pragma once

#include "money/denial.h"
#include "money/desk.h"

struct watch_state {
    const char *halted; /* Why, or NULL. */
    const char *lineage;
    bool is_checked, is_wary;
    uint64_t checked_through;
};

/* These take a connection with no transaction open. */

/* The text lasts as long as the connection's rows. */
bool watch_read(struct db *db, struct watch_state *state, struct denial *denial);

/* Moves the mark on, unless the lineage or the halt has changed since the state was read. */
bool watch_advance(struct db *db, struct watch_state *state, uint64_t through,
                   struct denial *denial);

/* Reads the ledger from the mark on, halts the books if it is ahead, and lets desks open. */
bool watch_check(const struct money *money, struct db *db, struct denial *denial);

/* Whether the latest transaction failed for want of watch_check(). */
bool watch_is_awaited(const struct db *db);

/* For one background thread, a few times a second. */
void watch_step(const struct money *money, struct db *db);

/* For whoever learns that the records lack the chain with this timestamp, which may be unknown. */
void watch_halt(struct desk *desk, uint64_t ledger_timestamp);
