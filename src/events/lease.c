#include "events/lease.h"

#include <pthread.h>
#include <sys/random.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/log.h"

static uint8_t holder[UUID_BYTES];

static void choose_holder(void)
{
    ASSERT(getrandom(holder, sizeof holder, 0) == sizeof holder);
}

const uint8_t *lease_holder(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_holder);
    return holder;
}

uint32_t lease_interval_ms(const struct lease *lease)
{
    return (uint32_t)(lease->duration_ms / 5);
}

static bool is_due(const struct lease *lease)
{
    return lease->asked_ns == 0 ||
           clock_monotonic_ns() - lease->asked_ns >= lease_interval_ms(lease) * NS_PER_MS;
}

bool lease_hold(struct lease *lease, struct db *db)
{
    if (!is_due(lease) && lease->connection == db_connection_count(db)) {
        return lease->fence != 0;
    }
    uint64_t asked_ns = clock_monotonic_ns();
    struct db_rows rows;
    if (!DB_WRITE(db, &rows, "SELECT lastro.hold_lease($1, $2, $3)", DB_TEXT(lease->name),
                  DB_UUID(lease_holder()), DB_INTEGER(lease->duration_ms))) {
        return false;
    }
    int64_t fence = db_integer(&rows, 0, 0);
    if (fence != lease->fence) {
        LOG(LOG_INFO, fence != 0 ? "lease_taken" : "lease_lost", LOG_TEXT("lease", lease->name));
    }
    lease->fence = fence;
    lease->asked_ns = asked_ns;
    lease->connection = db_connection_count(db);
    /* An answer that was slow to come may speak of a term that is over. */
    return fence != 0 && clock_monotonic_ns() - asked_ns < lease->duration_ms * NS_PER_MS / 2;
}

void lease_check(struct db_transaction *transaction, const struct lease *lease)
{
    DB_QUEUE(transaction, NULL, "SELECT lastro.check_lease($1, $2, $3)", DB_TEXT(lease->name),
             DB_UUID(lease_holder()), DB_INTEGER(lease->fence));
}

void lease_release(struct lease *lease, struct db *db)
{
    if (lease->fence != 0) {
        DB_WRITE(db, NULL,
                 "UPDATE lastro.leases SET expires_at = now() WHERE name = $1 AND holder = $2",
                 DB_TEXT(lease->name), DB_UUID(lease_holder()));
    }
    lease->fence = 0;
    lease->asked_ns = 0;
}
