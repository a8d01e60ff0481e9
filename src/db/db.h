/* One PostgreSQL connection, for one thread at a time. Calls block, but never past the deadline.
 * It connects when first used and again after any loss, and keeps no session state, so a pooler
 * in transaction mode may stand in between. Transactions are READ COMMITTED and commit
 * synchronously, whatever the server's defaults, unless one sets that otherwise for itself.
 *
 *     db_start(db, deadline_ns);                          (The pool does this for its jobs.)
 *     struct db_transaction *transaction = db_begin(db);
 *     if (DB_QUERY(transaction, &rows, sql_money_lock, DB_INTEGERS(&ids))) {
 *         DB_QUEUE(transaction, NULL, sql_money_settle, DB_INTEGERS(&ids), DB_TEXT(state));
 *         outbox_append(transaction, relay, &events);
 *     }
 *     if (!db_commit(transaction)) { ... db_error(db)->fault ... }
 *
 * After a failure the rest of a transaction does nothing, so checking db_commit() is enough.
 * A statement is one SQL command. src/AREA/sql/NAME.sql is `sql_AREA_NAME` in <sql.h>. Statements
 * are planned each time, so hot ones belong in PL/pgSQL functions, whose plans the server keeps. */
#pragma once

#include "base/error.h"
#include "db/values.h"

enum db_fault {
    DB_NO_FAULT,
    DB_REFUSED,     /* The server found fault with a statement. Nothing was committed. */
    DB_UNAVAILABLE, /* Connection, timeout, deadlock or resources. Nothing was committed. */
    DB_UNKNOWN,     /* COMMIT was sent and no answer came: it may have happened, or may yet. */
};

struct db_error {
    enum db_fault fault;
    char sqlstate[6];    /* Empty unless the server gave one. */
    char constraint[64]; /* The one that was violated, or empty. */
    struct error cause;  /* Quotes no parameter and no password, so it may be logged. */
};

struct db;
struct db_transaction;

/* Whether libpq can read the URL or connection string. The error does not quote it. */
bool db_check_url(const char *url, struct error *error);

/* Does not connect yet. `url` must outlive it. `role` is static, and shows in logs, metrics and
 * pg_stat_activity. */
struct db *db_open(const char *url, const char *role);
void db_close(struct db *db);

/* Begins a piece of work that must end by `deadline_ns`, on the monotonic clock. Frees the rows of
 * all earlier statements. No transaction may be open. */
void db_start(struct db *db, uint64_t deadline_ns);
uint64_t db_deadline_ns(const struct db *db);

/* Why the latest transaction failed. It is cleared when the next one begins. */
const struct db_error *db_error(const struct db *db);

/* How many transactions that could write have committed, or may have. While it stays the same,
 * this connection has provably changed nothing. */
uint64_t db_commit_count(const struct db *db);

/* How many times it has connected. After a change, the server may be a restored or promoted one. */
uint64_t db_connection_count(const struct db *db);

/* Whether the latest attempt to connect failed for its user, password or database name. */
bool db_was_turned_away(const struct db *db);

/* Whether it failed because the server is starting up or recovering. */
bool db_is_recovering(const struct db *db);

/* For a server that may be just starting: the next few seconds' failures are not logged. */
void db_expect_failures(struct db *db);

/* For the process's exit: from now on, no connection waits out more than a second of silence. */
void db_hurry(void);

/* Never NULL. Each must end with db_commit() or db_rollback(). BEGIN travels with the first
 * statement, and COMMIT with the last ones that were queued. */
struct db_transaction *db_begin(struct db *db);
bool db_commit(struct db_transaction *transaction);
void db_rollback(struct db_transaction *transaction);

/* Has `committed` run on this thread if the transaction commits, or may have. A transaction holds
 * up to four different ones. */
void db_on_commit(struct db_transaction *transaction, void (*committed)(void *context),
                  void *context);

/* Each takes (rows, sql, parameters...) after its first argument. `rows` may be NULL.
 *
 * DB_QUEUE sends nothing yet: `rows` is filled by the next DB_QUERY or db_commit(), and must live
 * until then. DB_QUERY waits for its answer. DB_WRITE is a whole transaction in one round trip,
 * and DB_READ a read-only one, whose failure is never DB_UNKNOWN. */
#define DB_QUEUE(transaction, rows, ...) db_queue(transaction, rows, DB_STATEMENT(__VA_ARGS__, {0}))
#define DB_QUERY(transaction, rows, ...) db_query(transaction, rows, DB_STATEMENT(__VA_ARGS__, {0}))
#define DB_WRITE(db, rows, ...) db_write(db, rows, DB_STATEMENT(__VA_ARGS__, {0}))
#define DB_READ(db, rows, ...) db_read(db, rows, DB_STATEMENT(__VA_ARGS__, {0}))

/* clang-format off */
#define DB_STATEMENT(sql, ...) sql, (const struct db_value[]){__VA_ARGS__}
/* clang-format on */

/* `values` ends with a zeroed one. */
void db_queue(struct db_transaction *transaction, struct db_rows *rows, const char *sql,
              const struct db_value *values);
bool db_query(struct db_transaction *transaction, struct db_rows *rows, const char *sql,
              const struct db_value *values);
bool db_write(struct db *db, struct db_rows *rows, const char *sql, const struct db_value *values);
bool db_read(struct db *db, struct db_rows *rows, const char *sql, const struct db_value *values);

/* Takes rows from their connection, so that they last until db_rows_free(), on any thread. */
void db_rows_keep(struct db *db, const struct db_rows *rows);
void db_rows_free(struct db_rows *rows);

/* For a connection that has run LISTEN: its socket, to wait on, or -1 if it is down. */
int db_socket(const struct db *db);

/* Reads what has arrived, without waiting. True if a notification was among it. */
bool db_take_notifications(struct db *db);

/* The server process that greeted this connection. A pooler makes one up. */
int db_greeting_process(const struct db *db);
