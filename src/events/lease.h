/* A named duty that one instance holds at a time, for a term on the database's clock. Fencing
 * protects rows, not receivers: an instance that was frozen may still finish a send. */
#pragma once

#include "db/db.h"

/* Set `name` and `duration_ms`, and zero the rest. For one thread. */
struct lease {
    const char *name;
    uint64_t duration_ms;
    int64_t fence;       /* 0 when not held. It changes with the holder and with the server. */
    uint64_t asked_ns;   /* When the database was last asked, monotonic. */
    uint64_t connection; /* On which it was asked for. The next may be to another server. */
};

/* The UUID by which this process holds leases. */
const uint8_t *lease_holder(void);

/* Whether this instance holds the lease, with most of its term to run. Takes or renews it when
 * that is due, and otherwise costs nothing: call it before each piece of work, and at least every
 * lease_interval_ms(). */
bool lease_hold(struct lease *lease, struct db *db);

uint32_t lease_interval_ms(const struct lease *lease);

/* Queues a check that fails the transaction if the lease has changed hands or servers. */
void lease_check(struct db_transaction *transaction, const struct lease *lease);

/* Lets another instance take over at once. */
void lease_release(struct lease *lease, struct db *db);
