/* Brings the `lastro` schema up to date from src/db/migrations/NNNN_name.sql. A released migration
 * is never edited: a change is a new file. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Waits up to `connect_timeout_ms` for the database, then applies all that is missing in one
 * transaction. Instances that start together take turns. Refuses a schema newer than this binary.
 */
bool db_migrate(const char *url, uint64_t connect_timeout_ms, struct error *error);
