/* A PostgreSQL server of lastro's own, in DIRECTORY/postgres. It listens only on a socket in
 * there, is restarted if it dies, and shuts down cleanly if lastro does. */
#pragma once

#include "base/error.h"

struct private_postgres;

/* Creates the cluster if need be and starts the server, which may still be recovering when this
 * returns. `programs` is the folder of initdb and postgres, or NULL for Debian's. NULL on failure,
 * or if another lastro is using the directory. */
struct private_postgres *private_postgres_start(const char *directory, const char *programs,
                                                struct error *error);

/* A connection string, for this process alone. */
const char *private_postgres_url(const struct private_postgres *server);

/* Waits for a clean shutdown. Accepts NULL. */
void private_postgres_stop(struct private_postgres *server);
