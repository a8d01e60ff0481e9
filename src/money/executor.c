#include "money/executor.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "db/task.h"
#include "events/lease.h"
#include "money/binding.h"
#include "money/ids.h"
#include "money/schedule.h"

enum { BATCH_MAX = 1024, BATCHES_PER_S = 14, PAUSE_MIN_MS = 4, PAUSE_MAX_MS = 250 };

/* How far behind its pace it may be and still make that up. */
#define ARREARS_MAX_NS (250 * NS_PER_MS)

struct executor {
    const struct money *money;
    struct db_task *task;
    struct lease lease;
    struct metric *lateness;
    uint64_t next_batch_ns; /* Monotonic. */
    uint32_t pause_ms;
    bool doubts_ledger;
};

struct turn {
    struct errand errand;
    u128 id;
    int64_t version; /* Of the payment, when its details were read. */
    json_t *details;
    struct party creditor;
    struct map *waiting_wallets; /* The batch's: those whose later schedules must wait. */
};

/* Columns of lastro.due_schedules(). */
enum { ID, VERSION, DETAILS, DUE_AT };

static struct turn *turn_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct turn, errand);
}

/* Before the wallets are locked, so as to hold them for less. */
static void read_turn(struct turn *turn, const struct db_rows *due, uint32_t row,
                      struct arena *arena)
{
    turn->id = db_id(due, row, ID);
    turn->version = db_integer(due, row, VERSION);
    turn->details = json_loads(db_text(due, row, DETAILS), 0, NULL);
    party_recall(&turn->creditor, json_object_get(turn->details, "creditor"), arena);
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct turn *turn = turn_of(errand);
    desk_want(desk, DESK_PAYMENT_ID, turn->id);
    desk_want(desk, DESK_WALLET_ACCOUNT, party_account(&turn->creditor));
}

static void decide(struct desk *desk, struct errand *errand)
{
    const struct turn *turn = turn_of(errand);
    struct payment *payment = desk_payment(desk, DESK_PAYMENT_ID, turn->id);
    if (payment == NULL || desk->halted != NULL ||
        map_find(turn->waiting_wallets, payment->wallet->id) != NULL) {
        return;
    }
    /* If somebody else has been at it, the next reading of the queue says what comes first. */
    bool is_ours = payment->version == turn->version && payment->due_ns <= desk->now_ns;
    if (is_ours) {
        schedule_try(desk, payment, payment->other_wallet == NULL ? &turn->creditor : NULL,
                     turn->details);
        errand->payment = payment;
    }
    if (!is_ours || payment->state == PAYMENT_RESOLVING) {
        map_put(turn->waiting_wallets, desk->arena, payment->wallet->id, payment);
    }
}

/* Whether it got anywhere. */
static bool run_batch(struct executor *executor, struct db *db, const struct db_rows *due)
{
    static const struct flow flow = {.ask = ask, .decide = decide};
    struct workplace workplace = {.money = executor->money, .db = db, .bulk = true};
    struct turn *turns = arena_allocate_zeroed(&workplace.arena, due->count * sizeof *turns);
    struct errand *errands[BATCH_MAX];
    struct map waiting_wallets = {0};
    for (uint32_t row = 0; row < due->count; row++) {
        read_turn(&turns[row], due, row, &workplace.arena);
        turns[row].waiting_wallets = &waiting_wallets;
        errands[row] = &turns[row].errand;
    }
    flow_run(&workplace, &flow, errands, due->count);
    bool has_moved = false;
    for (uint32_t row = 0; row < due->count; row++) {
        const struct payment *payment = errands[row]->payment;
        has_moved |= payment != NULL;
        executor->doubts_ledger |= payment != NULL && payment_is_in_flight(payment);
        json_decref(turns[row].details);
    }
    arena_release(&workplace.arena);
    return has_moved;
}

/* While the ledger is away schedules stay as they are, where they can be cancelled and the hours
 * still apply to them. Recovery finishes the batch that found out. */
static bool trusts_ledger(struct executor *executor, const struct db *db)
{
    const struct money *money = executor->money;
    executor->doubts_ledger =
        executor->doubts_ledger && !binding_still_holds(money, money_terms(db));
    return !executor->doubts_ledger;
}

/* The wait that spreads `count` tries, begun at `began_ns`, over their share of a second. */
static uint32_t pace(struct executor *executor, uint64_t began_ns, uint32_t count)
{
    if (executor->next_batch_ns + ARREARS_MAX_NS < began_ns) {
        executor->next_batch_ns = began_ns;
    }
    executor->next_batch_ns += count * NS_PER_S / executor->money->settings->schedules_per_s;
    executor->pause_ms = PAUSE_MIN_MS;
    uint64_t now_ns = clock_monotonic_ns();
    return executor->next_batch_ns > now_ns
               ? (uint32_t)((executor->next_batch_ns - now_ns) / NS_PER_MS)
               : 0;
}

/* It looks again soon at first, since a wallet's next schedule may only be waiting for a key. */
static uint32_t rest(struct executor *executor)
{
    uint32_t pause_ms = executor->pause_ms;
    executor->pause_ms = pause_ms * 2 < PAUSE_MAX_MS ? pause_ms * 2 : PAUSE_MAX_MS;
    return pause_ms;
}

static uint32_t step(struct db *db, void *context)
{
    struct executor *executor = context;
    uint64_t began_ns = clock_monotonic_ns();
    uint64_t now_ns = money_now_ns(executor->money);
    uint64_t most = executor->money->settings->schedules_per_s / BATCHES_PER_S + 1;
    struct db_rows due;
    if (!DB_READ(db, &due, "SELECT * FROM lastro.due_schedules($1, $2)", DB_TIME(now_ns),
                 DB_INTEGER(most < BATCH_MAX ? most : BATCH_MAX))) {
        return rest(executor);
    }
    metric_set(executor->lateness,
               due.count > 0 ? (int64_t)((now_ns - db_time_ns(&due, 0, DUE_AT)) / NS_PER_S) : 0);
    bool has_moved = due.count > 0 && trusts_ledger(executor, db) &&
                     lease_hold(&executor->lease, db) && run_batch(executor, db, &due);
    return has_moved ? pace(executor, began_ns, due.count) : rest(executor);
}

static void finish(struct db *db, void *context)
{
    lease_release(&((struct executor *)context)->lease, db);
}

struct executor *executor_start(const char *url, const struct money *money)
{
    struct executor *executor = memory_allocate(sizeof *executor);
    *executor = (struct executor){
        .money = money,
        .lease = {.name = "schedules", .duration_ms = money->settings->events_lease_ms},
        .lateness = metrics_gauge("lastro_schedules_late_seconds",
                                  "How long the next schedule in the queue has been due.", NULL),
        .pause_ms = PAUSE_MAX_MS,
    };
    executor->task = db_task_create(&(struct db_task_options){
        .url = url, .role = "schedules", .step = step, .finish = finish, .context = executor});
    db_task_start(executor->task);
    return executor;
}

void executor_stop(struct executor *executor)
{
    if (executor != NULL) {
        db_task_destroy(executor->task);
        free(executor);
    }
}
