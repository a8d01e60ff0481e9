#include "cli/database.h"

#include "db/db.h"
#include "db/migrate.h"
#include "db/private.h"

static bool check_url(const char *name, const char *url, struct error *error)
{
    return url == NULL || db_check_url(url, error) ||
           error_set_usage(error, "%s: %s", name, error->message);
}

bool database_check(const struct settings *settings, struct error *error)
{
    if (settings->database_url == NULL && settings->data == NULL) {
        return error_set_usage(error,
                               "no database: set DATABASE_URL, or give --data DIR for a private "
                               "PostgreSQL");
    }
    return check_url("DATABASE_URL", settings->database_url, error) &&
           check_url("DATABASE_LISTEN_URL", settings->database_listen_url, error);
}

bool database_open(struct database *database, const struct settings *settings,
                   bool (*pause)(void *context, uint64_t duration_ms), void *context,
                   struct error *error)
{
    struct db_patience patience = {settings->database_start_timeout_ms, pause, context,
                                   settings->database_url == NULL};
    if (settings->database_url != NULL) {
        database->url = settings->database_url;
        return db_migrate(database->url, &patience, error);
    }
    database->postgres = private_postgres_start(settings->data, settings->postgres_bin_dir, error);
    if (database->postgres == NULL) {
        return false;
    }
    database->url = private_postgres_url(database->postgres);
    return db_migrate(database->url, &patience, error) ||
           error_set(error, "%s; see %s/postgres.log", error->message, settings->data);
}

void database_close(struct database *database)
{
    private_postgres_stop(database->postgres);
}
