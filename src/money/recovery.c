#include "money/recovery.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "money/dead_lettered.h"
#include "money/lookup.h"
#include "money/resolution.h"
#include "money/restore/watch.h"
#include "money/rules/med.h"

enum { BATCH_MAX = 1024, PAUSE_MS = 200, PAUSES_PER_COUNT = 5, DOUBLINGS_MAX = 6 };

/* While the ledger is away, its chains are sent this often. */
#define RESEND_NS NS_PER_S
enum { QUICK_RESENDS = 60 };

struct overdue {
    struct errand errand;
    u128 id;
};

static void ask(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_PAYMENT_ID, CONTAINER_OF(errand, struct overdue, errand)->id);
}

static uint64_t doubled(uint64_t first_ns, int64_t times)
{
    return first_ns << (times < 0 ? 0 : times > DOUBLINGS_MAX ? DOUBLINGS_MAX : times);
}

/* Putting off its next turn also keeps other instances from taking this one. */
static void decide(struct desk *desk, struct errand *errand)
{
    struct payment *payment =
        desk_payment(desk, DESK_PAYMENT_ID, CONTAINER_OF(errand, struct overdue, errand)->id);
    /* One that has gone back to `scheduled` since it was found due is the executor's. */
    if (payment == NULL || payment->due_ns == 0 || payment->due_ns > desk->now_ns ||
        payment->state == PAYMENT_SCHEDULED) {
        return;
    }
    if (payment->state == PAYMENT_RESOLVING) {
        resolution_expire(desk, payment);
        return;
    }
    payment->attempts++;
    desk_keep(desk, payment);
    if (payment_is_in_flight(payment)) {
        payment->due_ns = desk->now_ns + doubled(RESEND_NS, payment->attempts - QUICK_RESENDS);
        errand->payment = payment;
        return;
    }
    payment->due_ns = desk->now_ns + doubled(desk->money->settings->rail_inquiry_ms * NS_PER_MS,
                                             payment->attempts);
    desk_announce(desk, payment, "rail.inquiry");
}

static void count_stuck(const struct money *money, struct db *db)
{
    struct db_rows rows;
    if (DB_READ(db, &rows, "SELECT lastro.count_stuck_payments()")) {
        metric_set(money->stuck, db_integer(&rows, 0, 0));
    }
}

static uint32_t step(struct db *db, void *context)
{
    static const struct flow flow = {.ask = ask, .decide = decide};
    static _Thread_local unsigned pauses;
    struct workplace workplace = {.money = context, .db = db};
    watch_step(workplace.money, db);
    struct db_rows due;
    if (!DB_READ(db, &due, "SELECT lastro.due_payments($1, $2)",
                 DB_TIME(money_now_ns(workplace.money)), DB_INTEGER(BATCH_MAX))) {
        return PAUSE_MS;
    }
    dead_lettered_review(&workplace); /* First, since a silent ledger may take all the time. */
    struct overdue *overdue = arena_allocate_zeroed(&workplace.arena, due.count * sizeof *overdue);
    struct errand *errands[BATCH_MAX];
    for (uint32_t row = 0; row < due.count; row++) {
        overdue[row].id = db_id(&due, row, 0);
        errands[row] = &overdue[row].errand;
    }
    flow_run(&workplace, &flow, errands, due.count);
    bool has_more = due.count == BATCH_MAX && errands[0]->denial.code == NULL;
    has_more |= med_expire_due(workplace.money, db);
    arena_release(&workplace.arena);
    if (!has_more && pauses++ % PAUSES_PER_COUNT == 0) {
        count_stuck(context, db);
        lookup_prune(context, db);
    }
    return has_more ? 0 : PAUSE_MS;
}

struct db_task *recovery_start(const char *url, struct money *money)
{
    struct db_task *task = db_task_create(
        &(struct db_task_options){.url = url, .role = "recovery", .step = step, .context = money});
    db_task_start(task);
    return task;
}
