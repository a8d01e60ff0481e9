/* Inside the relay: its chores of every second. It checks the database, measures the backlog and
 * prunes. */
#pragma once

#include <stdatomic.h>

#include "base/settings.h"
#include "db/db.h"

struct upkeep {
    const struct settings *settings;
    atomic_bool has_database;
    atomic_bool has_peers; /* Another instance holds a lease, so it has a sink to wake. */
    uint64_t measured_ns;
    uint64_t tidied_ns;
    struct db_rows backlog; /* As last shown. Its owner frees it. */
    uint64_t next_count_ns; /* When the dead letters are due to be counted. */
};

/* A db_task's step, whose context is a struct upkeep. */
uint32_t upkeep_step(struct db *db, void *context);
