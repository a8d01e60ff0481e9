#include "money/books/checkpoints.h"

#include "base/clock.h"
#include "base/log.h"

/* Postings in one transaction, and those that may gather within an hour before they are summed. */
enum { PIECE_POSTINGS = 10000, UNSUMMED_POSTINGS_MAX = 100000 };

/* Heavy traffic would gather many times that between polls, so for a while after a checkpoint was
 * due it looks more often. */
enum { BUSY_POLL_MS = 5000 };
#define BUSY_NS (60 * NS_PER_S)

/* Between pieces, which leaves the database to payments for part of the time. */
enum { CATCH_UP_PAUSE_MS = 100 };

enum checkpoints_result checkpoints_reach(struct db *db, uint64_t until_ns, uint64_t *summed_ns)
{
    uint64_t stop_ns = clock_monotonic_ns() + NS_PER_S;
    struct db_rows rows;
    *summed_ns = 0;
    if (!DB_WRITE(db, &rows, "SELECT lastro.seal($1)", DB_TIME(until_ns))) {
        return CHECKPOINTS_FAILED;
    }
    if (!db_boolean(&rows, 0, 0)) {
        return CHECKPOINTS_BEHIND;
    }
    do {
        if (!DB_WRITE(db, &rows, "SELECT lastro.advance_checkpoints($1, $2)", DB_TIME(until_ns),
                      DB_INTEGER(PIECE_POSTINGS))) {
            return CHECKPOINTS_FAILED;
        }
        *summed_ns = db_time_ns(&rows, 0, 0);
    } while (*summed_ns != 0 && clock_monotonic_ns() < stop_ns);
    return *summed_ns == 0 ? CHECKPOINTS_REACHED : CHECKPOINTS_BEHIND;
}

static uint32_t step(struct db *db, void *context)
{
    static _Thread_local bool has_slept;
    static _Thread_local uint64_t goal_ns, busy_until_ns;
    const struct money *money = context;
    uint32_t poll_ms = (uint32_t)money->settings->checkpoint_poll_ms;
    if (!has_slept) {
        has_slept = true; /* Start-up has more pressing work. */
        return poll_ms;
    }
    struct db_rows due;
    if (goal_ns == 0 && DB_READ(db, &due, "SELECT lastro.find_due_seal($1, $2)",
                                DB_TIME(money_now_ns(money)), DB_INTEGER(UNSUMMED_POSTINGS_MAX))) {
        goal_ns = db_time_ns(&due, 0, 0);
    }
    uint64_t summed_ns = 0;
    if (goal_ns != 0 && checkpoints_reach(db, goal_ns, &summed_ns) == CHECKPOINTS_BEHIND &&
        summed_ns != 0) {
        return CATCH_UP_PAUSE_MS;
    }
    if (db_error(db)->fault == DB_REFUSED) {
        LOG(LOG_ERROR, "checkpoint_failed", LOG_TEXT("cause", db_error(db)->cause.message));
    }
    uint64_t now_ns = clock_monotonic_ns();
    busy_until_ns = goal_ns != 0 ? now_ns + BUSY_NS : busy_until_ns;
    goal_ns = 0;
    return now_ns < busy_until_ns && poll_ms > BUSY_POLL_MS ? BUSY_POLL_MS : poll_ms;
}

struct db_task *checkpoints_start(const char *url, struct money *money)
{
    struct db_task *task = db_task_create(&(struct db_task_options){
        .url = url, .role = "checkpoints", .step = step, .context = money});
    db_task_start(task);
    return task;
}
