/* The database that the settings name, or a private one, for commands that open it themselves. */
#pragma once

#include "base/settings.h"

/* Zero it first. */
struct database {
    const char *url;
    struct private_postgres *postgres;
};

/* Whether the settings name one, and can be read. */
bool database_check(const struct settings *settings, struct error *error);

/* Waits for it and brings its schema up to date. `pause` is as in struct db_patience. Close it
 * afterwards, even on failure. */
bool database_open(struct database *database, const struct settings *settings,
                   bool (*pause)(void *context, uint64_t duration_ms), void *context,
                   struct error *error);

void database_close(struct database *database);
