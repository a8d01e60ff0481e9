#include "db/db.h"

#include <sql.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "db/link.h"

enum { QUEUED_MAX = 64, PARAMETERS_MAX = 48, HOOKS_MAX = 4, BINARY = 1 };

#define READ_ONLY "25006"

struct db_transaction {
    bool open;
    bool writes;
    struct db_rows *queued[QUEUED_MAX]; /* Where each unanswered statement's rows go. */
    uint32_t queued_count;
    struct {
        void (*committed)(void *context);
        void *context;
    } hooks[HOOKS_MAX];
};

struct db {
    struct db_link link;
    struct db_transaction transaction;
    struct db_error error;
    uint64_t deadline_ns;
    uint64_t commit_count;
    uint64_t logged_ns;
    struct buffer results; /* PGresult pointers, freed by db_start(). */
    struct metric *faults[DB_UNKNOWN + 1];
};

static const char *const fault_names[] = {
    [DB_REFUSED] = "refused", [DB_UNAVAILABLE] = "unavailable", [DB_UNKNOWN] = "unknown"};

struct db *db_open(const char *url, const char *role)
{
    struct db *db = memory_allocate_zeroed(1, sizeof *db);
    db->link = (struct db_link){.url = url, .role = role};
    char labels[96];
    snprintf(labels, sizeof labels, "role=\"%s\"", role);
    db->link.connects =
        metrics_counter("lastro_db_connects_total", "Database connections made.", labels);
    for (enum db_fault fault = DB_REFUSED; fault <= DB_UNKNOWN; fault++) {
        snprintf(labels, sizeof labels, "role=\"%s\",fault=\"%s\"", role, fault_names[fault]);
        db->faults[fault] =
            metrics_counter("lastro_db_failures_total", "Transactions that failed.", labels);
    }
    return db;
}

void db_close(struct db *db)
{
    db_start(db, 0);
    db_link_drop(&db->link);
    buffer_release(&db->results);
    free(db);
}

static PGresult **results_of(const struct db *db, size_t *count)
{
    *count = db->results.size / sizeof(PGresult *);
    return (PGresult **)(void *)db->results.data;
}

void db_start(struct db *db, uint64_t deadline_ns)
{
    ASSERT(!db->transaction.open);
    size_t count;
    PGresult **results = results_of(db, &count);
    for (size_t i = 0; i < count; i++) {
        PQclear(results[i]);
    }
    db->results.size = 0;
    db->deadline_ns = deadline_ns;
    db->error.fault = DB_NO_FAULT;
}

void db_rows_keep(struct db *db, const struct db_rows *rows)
{
    size_t count;
    PGresult **results = results_of(db, &count);
    for (size_t i = 0; i < count; i++) {
        results[i] = results[i] == rows->result ? NULL : results[i];
    }
}

void db_rows_free(struct db_rows *rows)
{
    PQclear(rows->result);
    *rows = (struct db_rows){0};
}

uint64_t db_deadline_ns(const struct db *db)
{
    return db->deadline_ns;
}

const struct db_error *db_error(const struct db *db)
{
    return &db->error;
}

uint64_t db_commit_count(const struct db *db)
{
    return db->commit_count;
}

uint64_t db_connection_count(const struct db *db)
{
    return db->link.connection_count;
}

bool db_was_turned_away(const struct db *db)
{
    return db->link.turned_away;
}

bool db_is_recovering(const struct db *db)
{
    return db->link.recovering;
}

void db_expect_failures(struct db *db)
{
    db->logged_ns = clock_monotonic_ns();
}

static struct db *db_of(struct db_transaction *transaction)
{
    ASSERT(transaction->open);
    return CONTAINER_OF(transaction, struct db, transaction);
}

static const char *field_of(const PGresult *result, int field)
{
    const char *value = PQresultErrorField(result, field);
    return value != NULL ? value : "";
}

/* Connection, rollback, resources, lock timeout, shutdown or timeout, system, and a standby. */
static bool is_passing(const char *sqlstate)
{
    static const char *const prefixes[] = {"08", "40", "53",      "55P03",
                                           "57", "58", READ_ONLY, "25P03"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(sqlstate, prefixes[i], strlen(prefixes[i])) == 0) {
            return true;
        }
    }
    return sqlstate[0] == '\0';
}

static void read_error(const PGresult *result, struct db_error *error)
{
    snprintf(error->sqlstate, sizeof error->sqlstate, "%s", field_of(result, PG_DIAG_SQLSTATE));
    snprintf(error->constraint, sizeof error->constraint, "%s",
             field_of(result, PG_DIAG_CONSTRAINT_NAME));
    error->fault = is_passing(error->sqlstate) ? DB_UNAVAILABLE : DB_REFUSED;
    /* Details quote rows, and the messages of class 22 quote the value at fault. */
    const char *message = strncmp(error->sqlstate, "22", 2) == 0
                              ? "a value is malformed or out of range"
                              : field_of(result, PG_DIAG_MESSAGE_PRIMARY);
    error_set(&error->cause, "%s (SQLSTATE %s)", message, error->sqlstate);
}

static void take_result(struct db *db, PGresult *result, struct db_rows *rows)
{
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_FATAL_ERROR && db->error.fault == DB_NO_FAULT) {
        read_error(result, &db->error);
    }
    if (rows == NULL || (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK)) {
        PQclear(result);
        return;
    }
    rows->result = result;
    rows->count = status == PGRES_TUPLES_OK ? (uint32_t)PQntuples(result)
                                            : (uint32_t)strtoul(PQcmdTuples(result), NULL, 10);
    buffer_append(&db->results, &result, sizeof result);
}

/* Sends the queued statements and takes their answers. False if the connection was lost first:
 * an error that came before that may be a pooler's, and proves nothing. */
static bool round_trip(struct db *db, struct error *loss)
{
    struct db_transaction *transaction = &db->transaction;
    uint32_t count = transaction->queued_count;
    transaction->queued_count = 0;
    if (!PQpipelineSync(db->link.connection)) {
        return db_link_fail(&db->link, "the database connection was lost", loss);
    }
    for (uint32_t answered = 0; db_link_await(&db->link, db->deadline_ns, loss);) {
        PGresult *result = PQgetResult(db->link.connection);
        if (PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            return true;
        }
        if (result != NULL) {
            take_result(db, result, answered < count ? transaction->queued[answered] : NULL);
        } else if (++answered > count) {
            return db_link_fail(&db->link, "the database connection was lost", loss);
        }
    }
    return false;
}

static void finish_statements(struct db *db, enum db_fault fault_if_lost)
{
    struct error loss;
    if (!round_trip(db, &loss)) {
        db->error.fault = fault_if_lost;
        if (db->error.sqlstate[0] == '\0') {
            db->error.cause = loss;
        }
    }
}

static bool send_statement(struct db *db, struct db_rows *rows, const char *sql,
                           const struct db_value *values)
{
    Oid types[PARAMETERS_MAX];
    const char *data[PARAMETERS_MAX];
    int sizes[PARAMETERS_MAX];
    int formats[PARAMETERS_MAX];
    uint64_t scratch[PARAMETERS_MAX];
    int count = 0;
    for (; values != NULL && values[count].type != DB_TYPE_NONE; count++) {
        ASSERT(count < PARAMETERS_MAX && values[count].size <= INT32_MAX);
        struct db_value value = db_value_encode(&values[count], &scratch[count]);
        types[count] = value.type;
        data[count] = value.data;
        sizes[count] = (int)value.size;
        formats[count] = BINARY;
    }
    ASSERT(db->transaction.queued_count < QUEUED_MAX);
    db->transaction.queued[db->transaction.queued_count++] = rows;
    return PQsendQueryParams(db->link.connection, sql, count, types, data, sizes, formats, BINARY);
}

void db_queue(struct db_transaction *transaction, struct db_rows *rows, const char *sql,
              const struct db_value *values)
{
    struct db *db = db_of(transaction);
    if (rows != NULL) {
        *rows = (struct db_rows){0};
    }
    if (db->error.fault == DB_NO_FAULT && transaction->queued_count == QUEUED_MAX) {
        finish_statements(db, DB_UNAVAILABLE);
    }
    if (db->error.fault == DB_NO_FAULT && !send_statement(db, rows, sql, values)) {
        db->error.fault = DB_UNAVAILABLE;
        db_link_fail(&db->link, "the database connection was lost", &db->error.cause);
    }
}

bool db_query(struct db_transaction *transaction, struct db_rows *rows, const char *sql,
              const struct db_value *values)
{
    struct db *db = db_of(transaction);
    db_queue(transaction, rows, sql, values);
    if (db->error.fault == DB_NO_FAULT) {
        finish_statements(db, DB_UNAVAILABLE);
    }
    return db->error.fault == DB_NO_FAULT;
}

static struct db_transaction *begin(struct db *db, bool writes)
{
    struct db_transaction *transaction = &db->transaction;
    ASSERT(!transaction->open);
    *transaction = (struct db_transaction){.open = true, .writes = writes};
    db->error = (struct db_error){.fault = DB_UNAVAILABLE};
    if (!db_link_connect(&db->link, db->deadline_ns, &db->error.cause)) {
        return transaction;
    }
    uint64_t now_ns = clock_monotonic_ns();
    if (db->deadline_ns < now_ns + NS_PER_MS) {
        error_set(&db->error.cause, "the deadline passed before the database was asked");
        return transaction;
    }
    db->error.fault = DB_NO_FAULT;
    uint64_t left_ms = (db->deadline_ns - now_ns) / NS_PER_MS;
    left_ms = left_ms < INT32_MAX ? left_ms : INT32_MAX;
    DB_QUEUE(transaction, NULL,
             writes ? "BEGIN ISOLATION LEVEL READ COMMITTED"
                    : "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY");
    /* A little early, so that a slow statement ends in the server's "no" rather than in silence. */
    DB_QUEUE(transaction, NULL, sql_db_begin, DB_INTEGER(left_ms - left_ms / 10),
             DB_INTEGER(left_ms));
    return transaction;
}

struct db_transaction *db_begin(struct db *db)
{
    return begin(db, true);
}

void db_on_commit(struct db_transaction *transaction, void (*committed)(void *context),
                  void *context)
{
    size_t i = 0;
    while (transaction->hooks[i].committed != NULL &&
           (transaction->hooks[i].committed != committed ||
            transaction->hooks[i].context != context)) {
        ASSERT(++i < HOOKS_MAX);
    }
    transaction->hooks[i].committed = committed;
    transaction->hooks[i].context = context;
}

/* An outage would otherwise write a line for every job. */
static void report_fault(struct db *db)
{
    metric_add(db->faults[db->error.fault], 1);
    uint64_t now_ns = clock_monotonic_ns();
    if (db->error.fault == DB_UNKNOWN || db->logged_ns == 0 ||
        now_ns - db->logged_ns >= 5 * NS_PER_S) {
        db->logged_ns = now_ns;
        LOG(LOG_WARNING, "database_failed", LOG_TEXT("role", db->link.role),
            LOG_TEXT("fault", fault_names[db->error.fault]),
            LOG_TEXT("cause", db->error.cause.message));
    }
}

void db_rollback(struct db_transaction *transaction)
{
    struct db *db = db_of(transaction);
    struct db_error kept = db->error;
    struct error ignored;
    memset(transaction->queued, 0, sizeof transaction->queued);
    /* A failure skips all up to the next sync, so ROLLBACK needs a round trip of its own. */
    if (db->link.connection != NULL && transaction->queued_count > 0) {
        round_trip(db, &ignored);
    }
    PGTransactionStatusType status = PQtransactionStatus(db->link.connection);
    if (status == PQTRANS_INTRANS || status == PQTRANS_INERROR) {
        db->error.fault = DB_NO_FAULT;
        if (!DB_QUERY(transaction, NULL, "ROLLBACK")) {
            db_link_drop(&db->link);
        }
    }
    /* After a failover the name may have led to a standby, which would keep us for good. */
    if (strcmp(kept.sqlstate, READ_ONLY) == 0) {
        db_link_drop(&db->link);
    }
    db->error = kept;
    transaction->open = false;
    if (kept.fault != DB_NO_FAULT) {
        report_fault(db);
    }
}

bool db_commit(struct db_transaction *transaction)
{
    struct db *db = db_of(transaction);
    DB_QUEUE(transaction, NULL, "COMMIT");
    if (db->error.fault == DB_NO_FAULT) {
        finish_statements(db, transaction->writes ? DB_UNKNOWN : DB_UNAVAILABLE);
    }
    if (db->error.fault == DB_NO_FAULT || db->error.fault == DB_UNKNOWN) {
        db->commit_count += transaction->writes;
        for (size_t i = 0; i < HOOKS_MAX && transaction->hooks[i].committed != NULL; i++) {
            transaction->hooks[i].committed(transaction->hooks[i].context);
        }
    }
    if (db->error.fault != DB_NO_FAULT) {
        db_rollback(transaction);
        return false;
    }
    transaction->open = false;
    return true;
}

bool db_write(struct db *db, struct db_rows *rows, const char *sql, const struct db_value *values)
{
    db_queue(begin(db, true), rows, sql, values);
    return db_commit(&db->transaction);
}

bool db_read(struct db *db, struct db_rows *rows, const char *sql, const struct db_value *values)
{
    db_queue(begin(db, false), rows, sql, values);
    return db_commit(&db->transaction);
}

int db_socket(const struct db *db)
{
    return PQstatus(db->link.connection) == CONNECTION_OK ? PQsocket(db->link.connection) : -1;
}

bool db_take_notifications(struct db *db)
{
    if (db_socket(db) < 0) {
        return false;
    }
    bool connected = PQconsumeInput(db->link.connection);
    bool notified = false;
    for (PGnotify *each; (each = PQnotifies(db->link.connection)) != NULL; notified = true) {
        PQfreemem(each);
    }
    if (!connected) {
        db_link_drop(&db->link);
    }
    return notified;
}

int db_greeting_process(const struct db *db)
{
    return PQbackendPID(db->link.connection);
}
