/* Inside db/: the libpq connection under a struct db, and waiting on it with a deadline. */
#pragma once

#include <libpq-fe.h>

#include "base/error.h"
#include "base/metrics.h"

struct db_link {
    const char *url;
    const char *role;
    PGconn *connection; /* NULL while it is down. */
    PostgresPollingStatusType connecting;
    uint64_t attempted_ns;
    uint64_t connection_count;
    struct error failure; /* Of the latest attempt, or empty. */
    bool turned_away;
    bool recovering;
    struct metric *connects;
};

/* Leaves the link connected, idle and in pipeline mode, or says why not. */
bool db_link_connect(struct db_link *link, uint64_t deadline_ns, struct error *error);

/* Sends what is buffered and waits until PQgetResult() will not block. On failure the link is
 * dropped. */
bool db_link_await(struct db_link *link, uint64_t deadline_ns, struct error *error);

/* Drops the link, with libpq's reason in `error`. Always false. */
bool db_link_fail(struct db_link *link, const char *what, struct error *error);

void db_link_drop(struct db_link *link);
