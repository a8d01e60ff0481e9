#include "money/reconcile/reconciler.h"

#include <sql.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "events/lease.h"
#include "money/ids.h"
#include "money/reconcile/balances.h"
#include "money/reconcile/chart_accounts.h"
#include "money/reconcile/matching.h"
#include "money/reconcile/recheck.h"
#include "money/reconcile/transfers.h"

/* A paced page is small because the ledger does one thing at a time. */
enum { PACED_PAGE = 250, HURRIED_PAGE = 4000, LINES_DELETED_MAX = 5000 };
enum { LEASE_MS = 10000, PAUSE_MS = 1000, RETRY_MS = 500 };

/* How often it reads what is wanted, and saves a progress that has found nothing. */
#define REFRESH_NS (500 * NS_PER_MS)

#define STALL_NS (3 * NS_PER_S)

/* Tracing that is slower than the traffic would fall ever further behind, so it works harder the
 * longer it takes. */
#define DUTY_DOUBLING_NS (10 * NS_PER_S)

/* What there is to do. See sql/agenda.sql. */
struct agenda {
    int64_t wanted, finished;
    bool is_due;
    u128 upload, spent_upload;
};

struct reconciler {
    const struct money *money;
    struct db_task *task;
    struct lease lease;
    struct metric *finished_at;
    bool is_roused; /* Atomic. */

    struct agenda agenda;
    uint64_t agenda_read_ns, saved_ns, advanced_ns;
    uint64_t owed_ns; /* Rest that is too short to sleep yet. */

    /* Good only while the lease has this fence. */
    int64_t fence;
    struct pass {
        int64_t number; /* 0 between passes. */
        bool is_hurried;
        size_t phase;
        uint64_t tracing_began_ns;
        struct progress progress;
    } pass;
    struct matching matching;
};

static enum step_result recheck(struct check *check, struct progress *progress)
{
    return recheck_findings(check, &progress->after, false);
}

static const struct phase {
    const char *name;
    enum step_result (*step)(struct check *check, struct progress *progress);
    bool follows_traffic;
} phases[] = {
    {"findings", recheck, false},
    {"wallets", balances_check_wallets, false},
    {"postings", transfers_trace_records, true},
    {"transfers", transfers_trace_ledger, true},
    /* Again, to leave the chart's check few to add up. */
    {"postings", transfers_trace_records, true},
    {"chart", chart_accounts_check, false},
};

static bool read_agenda(struct reconciler *reconciler, struct db *db)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, sql_money_reconcile_agenda,
                 DB_INTEGER(reconciler->money->settings->reconcile_interval_ms))) {
        return false;
    }
    reconciler->agenda =
        (struct agenda){db_integer(&rows, 0, 0), db_integer(&rows, 0, 1), db_boolean(&rows, 0, 2),
                        db_id(&rows, 0, 3), db_id(&rows, 0, 4)};
    reconciler->agenda_read_ns = clock_monotonic_ns();
    metric_set(reconciler->finished_at, (int64_t)(db_time_ns(&rows, 0, 5) / NS_PER_S));
    findings_measure(db);
    return true;
}

/* A rebuilt ledger has all of its transfers at new timestamps, so tracing starts over. */
static bool begin_pass(struct reconciler *reconciler, struct check *check)
{
    enum { STARTED = 4, WANTED };
    u128 id = id_of_chart_account(check->money->ledger, CHART_ANCHOR);
    struct ledger_account anchor;
    struct db_rows rows;
    if (!bridge_lookup(check->money->bridge, LEDGER_LOOKUP_ACCOUNTS, &id, 1, &anchor,
                       check_terms(check)) ||
        anchor.id == 0) {
        return false;
    }
    struct db_transaction *transaction = db_begin(check->db);
    lease_check(transaction, &reconciler->lease);
    DB_QUEUE(transaction, &rows,
             "SELECT " PROGRESS_COLUMNS ", started, wanted FROM lastro.begin_reconciling($1, $2)",
             DB_INTEGER(anchor.timestamp), DB_TIME(money_now_ns(check->money)));
    if (!db_commit(transaction)) {
        return false;
    }
    reconciler->pass = (struct pass){
        .number = db_integer(&rows, 0, STARTED),
        .is_hurried = db_integer(&rows, 0, WANTED) > reconciler->agenda.finished,
        .progress = progress_read(&rows),
    };
    return true;
}

/* What a step has made of a copy of the pass or of the matching. */
struct outcome {
    const struct reconciler *reconciler;
    const struct pass *pass;
    const struct matching *matching;
    bool is_done;
};

static void save(struct db_transaction *transaction, void *context)
{
    const struct outcome *outcome = context;
    uint64_t now_ns = money_now_ns(outcome->reconciler->money);
    lease_check(transaction, &outcome->reconciler->lease);
    if (outcome->pass != NULL) {
        size_t phase = outcome->pass->phase;
        progress_save(transaction, &outcome->pass->progress,
                      phase < COUNT_OF(phases) ? phases[phase].name : NULL, now_ns);
    } else {
        matching_save(transaction, outcome->matching, outcome->is_done, now_ns);
    }
}

static bool commit(struct reconciler *reconciler, struct check *check, struct outcome outcome)
{
    uint64_t now_ns = clock_monotonic_ns();
    if (!outcome.is_done && check->found.size + check->gone.size == 0 &&
        now_ns - reconciler->saved_ns < REFRESH_NS) {
        return true;
    }
    if (!check_commit(check, save, &outcome)) {
        return false;
    }
    reconciler->saved_ns = now_ns;
    if (outcome.is_done) {
        reconciler->agenda_read_ns = 0;
    }
    return true;
}

static bool advance_pass(struct reconciler *reconciler, struct check *check)
{
    bool is_wanted = reconciler->agenda.wanted > reconciler->agenda.finished;
    if (reconciler->pass.number == 0 || (is_wanted && !reconciler->pass.is_hurried)) {
        return begin_pass(reconciler, check);
    }
    struct pass pass = reconciler->pass;
    check->page = pass.is_hurried ? HURRIED_PAGE : PACED_PAGE;
    enum step_result result = phases[pass.phase].step(check, &pass.progress);
    if (result == STEP_DONE) {
        if (!phases[pass.phase++].follows_traffic) {
            pass.tracing_began_ns = clock_monotonic_ns();
        }
        pass.progress.after = 0;
        pass.progress.end = 0;
    }
    bool is_done = pass.phase == COUNT_OF(phases);
    if (result == STEP_FAILED ||
        !commit(reconciler, check, (struct outcome){reconciler, &pass, .is_done = is_done})) {
        return false;
    }
    if (is_done) {
        LOG(LOG_DEBUG, "reconciled", LOG_NUMBER("pass", pass.number),
            LOG_NUMBER("wallets", pass.progress.wallets),
            LOG_NUMBER("transfers", pass.progress.transfers));
    }
    reconciler->pass = is_done ? (struct pass){0} : pass;
    return true;
}

static bool advance_matching(struct reconciler *reconciler, struct check *check)
{
    struct matching matching = reconciler->matching;
    if (matching.upload != reconciler->agenda.upload) {
        matching = (struct matching){.upload = reconciler->agenda.upload};
    }
    enum step_result result = matching_step(check, &matching);
    if (result == STEP_FAILED ||
        !commit(reconciler, check,
                (struct outcome){reconciler, NULL, &matching, result == STEP_DONE})) {
        return false;
    }
    reconciler->matching = matching;
    return true;
}

static bool delete_spent_lines(struct reconciler *reconciler, struct db *db)
{
    struct db_rows rows;
    if (!DB_WRITE(db, &rows, sql_money_reconcile_delete_lines,
                  DB_ID(reconciler->agenda.spent_upload), DB_INTEGER(LINES_DELETED_MAX))) {
        return false;
    }
    reconciler->agenda_read_ns = rows.count > 0 ? 0 : reconciler->agenda_read_ns;
    return true;
}

static uint32_t rest(struct reconciler *reconciler, uint64_t worked_ns)
{
    const struct pass *pass = &reconciler->pass;
    uint64_t duty = reconciler->money->settings->reconcile_duty_percent;
    if (pass->number != 0 && phases[pass->phase].follows_traffic) {
        uint64_t doublings = (clock_monotonic_ns() - pass->tracing_began_ns) / DUTY_DOUBLING_NS;
        duty = doublings < 7 && duty << doublings < 100 ? duty << doublings : 100;
    }
    reconciler->owed_ns += worked_ns * (100 - duty) / duty;
    uint64_t rest_ms = reconciler->owed_ns / NS_PER_MS;
    reconciler->owed_ns %= NS_PER_MS;
    return rest_ms < PAUSE_MS ? (uint32_t)rest_ms : PAUSE_MS;
}

/* An instance that cannot reach the ledger gives the others time to take the lease. */
static uint32_t back_off(struct reconciler *reconciler, struct db *db)
{
    uint64_t now_ns = clock_monotonic_ns();
    if (db_error(db)->fault != DB_NO_FAULT || now_ns - reconciler->advanced_ns < STALL_NS) {
        return RETRY_MS;
    }
    db_start(db, now_ns + NS_PER_S);
    lease_release(&reconciler->lease, db);
    reconciler->fence = 0;
    return 2 * PAUSE_MS;
}

static uint32_t work(struct reconciler *reconciler, struct db *db)
{
    const struct agenda *agenda = &reconciler->agenda;
    if (reconciler->fence != reconciler->lease.fence) {
        reconciler->fence = reconciler->lease.fence;
        reconciler->advanced_ns = clock_monotonic_ns();
        reconciler->pass.number = 0;
        reconciler->matching.upload = 0;
        reconciler->agenda_read_ns = 0; /* The last holder may have just done it. */
        return 0;
    }
    uint64_t start_ns = clock_monotonic_ns();
    struct check check = {reconciler->money, db, .page = HURRIED_PAGE};
    bool is_hurried = agenda->upload != 0 || agenda->wanted > agenda->finished;
    bool advanced = agenda->upload != 0 ? advance_matching(reconciler, &check)
                    : !is_hurried && agenda->spent_upload != 0 ? delete_spent_lines(reconciler, db)
                                                               : advance_pass(reconciler, &check);
    check_release(&check);
    if (!advanced) {
        return back_off(reconciler, db);
    }
    reconciler->advanced_ns = clock_monotonic_ns();
    return is_hurried ? 0 : rest(reconciler, reconciler->advanced_ns - start_ns);
}

static uint32_t step(struct db *db, void *context)
{
    struct reconciler *reconciler = context;
    const struct agenda *agenda = &reconciler->agenda;
    bool is_stale = __atomic_exchange_n(&reconciler->is_roused, false, __ATOMIC_ACQUIRE) ||
                    reconciler->agenda_read_ns == 0 ||
                    clock_monotonic_ns() - reconciler->agenda_read_ns >= REFRESH_NS;
    if (is_stale && !read_agenda(reconciler, db)) {
        return PAUSE_MS;
    }
    if (!agenda->is_due && agenda->wanted <= agenda->finished && agenda->upload == 0 &&
        agenda->spent_upload == 0) {
        lease_release(&reconciler->lease, db);
        reconciler->fence = 0;
        return PAUSE_MS;
    }
    return lease_hold(&reconciler->lease, db) ? work(reconciler, db) : PAUSE_MS;
}

static void finish(struct db *db, void *context)
{
    lease_release(&((struct reconciler *)context)->lease, db);
}

struct reconciler *reconciler_start(const char *url, struct money *money)
{
    struct reconciler *reconciler = memory_allocate_zeroed(1, sizeof *reconciler);
    reconciler->money = money;
    reconciler->lease = (struct lease){"reconciliation", .duration_ms = LEASE_MS};
    reconciler->finished_at =
        metrics_gauge("lastro_reconciled_timestamp_seconds",
                      "When a pass of reconciliation last ended, or the books began.", NULL);
    findings_register_metrics();
    reconciler->task = db_task_create(&(struct db_task_options){
        .url = url, .role = "reconciler", .step = step, .finish = finish, .context = reconciler});
    money->reconciler = reconciler;
    db_task_start(reconciler->task);
    return reconciler;
}

void reconciler_destroy(struct reconciler *reconciler)
{
    if (reconciler != NULL) {
        db_task_destroy(reconciler->task);
        free(reconciler);
    }
}

void reconciler_wake(const struct money *money)
{
    __atomic_store_n(&money->reconciler->is_roused, true, __ATOMIC_RELEASE);
    db_task_wake(money->reconciler->task);
}

bool reconciler_ask(const struct money *money, struct db *db, bool in_full, int64_t *pass)
{
    struct db_rows rows;
    if (!DB_WRITE(db, &rows,
                  "UPDATE lastro.reconciliation SET wanted = started + 1, "
                  "wanted_in_full = wanted_in_full OR $1 RETURNING wanted",
                  DB_BOOLEAN(in_full))) {
        return false;
    }
    *pass = db_integer(&rows, 0, 0);
    reconciler_wake(money);
    return true;
}
