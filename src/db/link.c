#include "db/link.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "db/db.h"

/* An attempt outlives a short deadline, so that a slow handshake still ends in a connection. */
#define ATTEMPT_NS (10 * NS_PER_S)

/* A server that has just refused is not asked again by every waiting job. */
#define PAUSE_NS (100 * NS_PER_MS)

static atomic_bool hurried;

bool db_check_url(const char *url, struct error *error)
{
    /* libpq would take part of such a password for the host, and quote it in its errors. */
    const char *authority = strstr(url, "://");
    const char *last_at =
        authority != NULL ? memrchr(authority, '@', strcspn(authority, "?")) : NULL;
    if (last_at != NULL && authority + 3 + strcspn(authority + 3, "@/") != last_at) {
        return error_set(error, "write @ as %%40 and / as %%2F in the user name and password");
    }
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    if (options == NULL) {
        return error_set(error, "it must look like postgres://USER:PASSWORD@HOST:5432/DATABASE, "
                                "with %% written as %%25, and only parameters that libpq knows");
    }
    PQconninfoFree(options);
    return true;
}

void db_link_drop(struct db_link *link)
{
    PQfinish(link->connection);
    link->connection = NULL;
}

bool db_link_fail(struct db_link *link, const char *what, struct error *error)
{
    const char *reason = PQerrorMessage(link->connection);
    error_set(error, "%s: %.*s", what, (int)strcspn(reason, "\n"), reason);
    db_link_drop(link);
    return false;
}

void db_hurry(void)
{
    hurried = true;
}

/* False once the deadline has passed. Looks at the socket at least once. */
static bool wait_for(const struct db_link *link, short events, uint64_t deadline_ns)
{
    struct pollfd socket = {.fd = PQsocket(link->connection), .events = events};
    for (;;) {
        uint64_t now_ns = clock_monotonic_ns();
        uint64_t left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
        bool last = left_ns < NS_PER_S;
        struct timespec slice = {last ? 0 : 1, last ? (long)left_ns : 0};
        int ready = ppoll(&socket, 1, &slice, NULL);
        if (ready > 0 || (ready == 0 && (last || hurried)) || (ready < 0 && errno != EINTR)) {
            return ready > 0;
        }
    }
}

bool db_link_await(struct db_link *link, uint64_t deadline_ns, struct error *error)
{
    for (;;) {
        int unsent = PQflush(link->connection);
        if (unsent >= 0 && !PQisBusy(link->connection)) {
            return true;
        }
        if (unsent >= 0 && !wait_for(link, unsent > 0 ? POLLIN | POLLOUT : POLLIN, deadline_ns)) {
            db_link_drop(link);
            return error_set(error, "the database did not answer in time");
        }
        if (unsent < 0 || !PQconsumeInput(link->connection)) {
            return db_link_fail(link, "the database connection was lost", error);
        }
    }
}

/* libpq would print them, and they may quote data. */
static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static void begin_attempt(struct db_link *link)
{
    char name[64];
    snprintf(name, sizeof name, "lastro %s", link->role);
    /* The URL overrides what comes before it. */
    const char *const keywords[] = {"fallback_application_name", "keepalives_idle",
                                    "tcp_user_timeout",          "dbname",
                                    "client_encoding",           NULL};
    const char *const values[] = {name, "10", "8000", link->url, "UTF8", NULL};
    link->connection = PQconnectStartParams(keywords, values, true);
    link->connecting =
        PQstatus(link->connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    link->attempted_ns = clock_monotonic_ns();
    PQsetErrorVerbosity(link->connection, PQERRORS_VERBOSE);
    PQsetNoticeProcessor(link->connection, ignore_notice, NULL);
}

/* A failed connection's SQLSTATE is to be had only from the text of a verbose message. */
static bool was_turned_away(const PGconn *connection)
{
    const char *reason = PQerrorMessage(connection);
    return PQconnectionNeedsPassword(connection) || strstr(reason, " 28P01: ") != NULL ||
           strstr(reason, " 28000: ") != NULL || strstr(reason, " 3D000: ") != NULL;
}

static bool finish_attempt(struct db_link *link, uint64_t deadline_ns, struct error *error)
{
    uint64_t limit_ns = link->attempted_ns + ATTEMPT_NS;
    while (link->connecting != PGRES_POLLING_OK && link->connecting != PGRES_POLLING_FAILED) {
        if (!wait_for(link, link->connecting == PGRES_POLLING_READING ? POLLIN : POLLOUT,
                      deadline_ns < limit_ns ? deadline_ns : limit_ns)) {
            if (limit_ns <= deadline_ns) {
                db_link_drop(link);
            }
            return error_set(error, "cannot connect to the database: it did not answer in time");
        }
        link->connecting = PQconnectPoll(link->connection);
    }
    if (link->connecting == PGRES_POLLING_FAILED || PQsetnonblocking(link->connection, 1) != 0 ||
        !PQenterPipelineMode(link->connection)) {
        link->turned_away = was_turned_away(link->connection);
        link->recovering = strstr(PQerrorMessage(link->connection), " 57P03: ") != NULL;
        db_link_fail(link, "cannot connect to the database", &link->failure);
        *error = link->failure;
        return false;
    }
    link->failure.message[0] = '\0';
    link->turned_away = link->recovering = false;
    link->connection_count++;
    metric_add(link->connects, 1);
    return true;
}

/* Finding out before anything is sent keeps a server's restart from making a commit uncertain. */
static bool was_closed_while_idle(const struct db_link *link)
{
    while (wait_for(link, POLLIN, 0)) {
        if (!PQconsumeInput(link->connection)) {
            return true;
        }
    }
    return false;
}

bool db_link_connect(struct db_link *link, uint64_t deadline_ns, struct error *error)
{
    if (link->connection != NULL && link->connecting == PGRES_POLLING_OK) {
        if (!was_closed_while_idle(link)) {
            return true;
        }
        db_link_drop(link);
    }
    if (link->connection == NULL) {
        if (link->failure.message[0] != '\0' &&
            clock_monotonic_ns() < link->attempted_ns + PAUSE_NS) {
            *error = link->failure;
            return false;
        }
        begin_attempt(link);
    }
    return finish_attempt(link, deadline_ns, error);
}
