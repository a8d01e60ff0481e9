/* Replaying the records into an empty ledger, with no server running. The anchor is made last, once
 * every balance has been verified, and no server starts on a ledger without it. The ledger's own
 * latest transfer says where an interrupted rebuild goes on. */
#pragma once

#include "money/money.h"

struct rebuild_report {
    uint64_t wallets, chains;
    uint64_t in_flight; /* Not replayed: the first server sends them. */
    uint64_t overdrawn; /* Their accounts have no limit, or they could not be replayed. */
    uint64_t transfers, open_holds;
    bool was_resumed;
};

struct rebuild_options {
    bool dry_run;
    const char *reason; /* For the record, or NULL. */
    /* Called often. `stage` is static, and names what is being counted. */
    void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *context;
};

/* `money` needs only its bridge, and gets its ledger number from the database. */
bool rebuild_run(struct money *money, struct db *db, const struct rebuild_options *options,
                 struct rebuild_report *report, struct error *error);
