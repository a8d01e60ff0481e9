#include "db/migrate.h"

#include <sql.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "db/db.h"

/* Large books can take hours, and a limit that they pass would keep them from ever opening. */
#define MIGRATION_NS (7 * NS_PER_DAY)

#define TRY_NS (3 * NS_PER_S)
#define DEADLOCK "40P01"

enum { PAUSE_MS = 20, DEADLOCKS_MAX = 10 };

static const struct migration {
    int64_t version;
    const char *name;
    const char *script;
} migrations[] = {SQL_MIGRATIONS};

static bool wait_for_database(struct db *db, const struct db_patience *patience,
                              struct error *error)
{
    uint64_t deadline_ns = clock_monotonic_ns() + patience->timeout_ms * NS_PER_MS;
    if (patience->server_is_ours) {
        db_expect_failures(db);
    }
    for (;;) {
        uint64_t try_ns = clock_monotonic_ns() + TRY_NS;
        db_start(db, try_ns < deadline_ns ? try_ns : deadline_ns);
        if (DB_READ(db, NULL, "SELECT")) {
            return true;
        }
        *error = db_error(db)->cause;
        if (patience->server_is_ours && db_is_recovering(db)) {
            deadline_ns = clock_monotonic_ns() + patience->timeout_ms * NS_PER_MS;
        }
        if (db_was_turned_away(db) || !patience->pause(patience->context, PAUSE_MS) ||
            clock_monotonic_ns() >= deadline_ns) {
            return false;
        }
    }
}

static bool is_applied(const struct db_rows *applied, int64_t version)
{
    for (uint32_t row = 0; row < applied->count; row++) {
        if (db_integer(applied, row, 0) == version) {
            return true;
        }
    }
    return false;
}

static void apply(struct db_transaction *transaction, const struct migration *migration)
{
    LOG(LOG_INFO, "migrating", LOG_NUMBER("version", migration->version),
        LOG_TEXT("name", migration->name));
    /* A statement holds one command, but EXECUTE takes a whole script. */
    DB_QUEUE(transaction, NULL, "SELECT FROM set_config('lastro.script', $1, true)",
             DB_TEXT(migration->script));
    DB_QUEUE(transaction, NULL, "DO $$ BEGIN EXECUTE current_setting('lastro.script'); END $$");
    DB_QUERY(transaction, NULL, "INSERT INTO lastro.migrations (version, name) VALUES ($1, $2)",
             DB_INTEGER(migration->version), DB_TEXT(migration->name));
}

static bool migrate(struct db *db, struct error *error)
{
    db_start(db, clock_monotonic_ns() + MIGRATION_NS);
    struct db_transaction *transaction = db_begin(db);
    struct db_rows applied;
    DB_QUEUE(transaction, NULL, sql_db_prepare_migrations);
    DB_QUERY(transaction, &applied, "SELECT version FROM lastro.migrations ORDER BY version DESC");
    int64_t found = applied.count > 0 ? db_integer(&applied, 0, 0) : 0;
    int64_t known = migrations[COUNT_OF(migrations) - 1].version;
    if (found > known) {
        db_rollback(transaction);
        return error_set(error,
                         "the database has schema version %lld and this lastro knows only %lld: "
                         "run the newer lastro that migrated it",
                         (long long)found, (long long)known);
    }
    for (size_t i = 0; i < COUNT_OF(migrations) && db_error(db)->fault == DB_NO_FAULT; i++) {
        if (!is_applied(&applied, migrations[i].version)) {
            apply(transaction, &migrations[i]);
        }
    }
    return db_commit(transaction) ||
           error_set(error, "cannot migrate the database: %s", db_error(db)->cause.message);
}

bool db_migrate(const char *url, const struct db_patience *patience, struct error *error)
{
    struct db *db = db_open(url, "migration");
    bool migrated = wait_for_database(db, patience, error) && migrate(db, error);
    /* Instances that are still running may lock the same tables in another order. */
    for (int deadlocks = 1;
         !migrated && strcmp(db_error(db)->sqlstate, DEADLOCK) == 0 && deadlocks < DEADLOCKS_MAX;
         deadlocks++) {
        migrated = migrate(db, error);
    }
    db_close(db);
    return migrated;
}
