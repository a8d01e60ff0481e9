/* Brings the `lastro` schema up to date from src/db/migrations/NNNN_name.sql. A released migration
 * is never edited: a change is a new file. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* How to wait for a database that is not up yet. */
struct db_patience {
    uint64_t timeout_ms;
    bool (*pause)(void *context, uint64_t duration_ms); /* Between tries. False gives up. */
    void *context;

    /* The time does not run while the server recovers: giving up would stop it, every time. */
    bool server_is_ours;
};

/* Applies all that is missing in one transaction. Instances that start together take turns.
 * Refuses a schema newer than this binary. */
bool db_migrate(const char *url, const struct db_patience *patience, struct error *error);
