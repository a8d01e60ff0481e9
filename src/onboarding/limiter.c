#include "onboarding/limiter.h"

#include <pthread.h>
#include <sodium.h>
#include <sql.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "net/networks.h"
#include "onboarding/memo.h"

enum { BATCH_MAX = 512, ACTION_CALL = ACTION_COUNT };

/* A refund or a new event can make a refusal wrong, so it is not kept for its whole wait. */
#define REFUSAL_KEPT_NS (250 * NS_PER_MS)

struct limiter {
    const struct settings *settings;
    struct seal_secret secret;
    struct db_queue *queue;
    struct metric *verdicts[ACTION_COUNT + 1][2];
    pthread_mutex_t lock; /* Guards the memo. */
    struct memo memo;
};

static struct admission *admission_of(struct db_job *job)
{
    return CONTAINER_OF(job, struct admission, job);
}

static struct digest digest_at(const struct db_rows *rows, uint32_t row, int column)
{
    struct digest digest;
    memcpy(&digest, db_bytes(rows, row, column), sizeof digest);
    return digest;
}

static void take_standing(struct admission *admission, const struct db_rows *rows, uint32_t row)
{
    enum { EPOCH = 1, USER, HASH, PASS_IS_LIVE, VENUE, SIZE, ENDS };
    struct standing *standing = &admission->standing;
    if (!db_is_null(rows, row, HASH)) {
        admission->user = digest_at(rows, row, USER);
        snprintf(admission->password_hash, PASSWORD_HASH_BYTES, "%s", db_text(rows, row, HASH));
    }
    standing->epoch = (uint32_t)db_integer(rows, row, EPOCH);
    standing->pass_is_live = db_boolean(rows, row, PASS_IS_LIVE);
    if (!db_is_null(rows, row, VENUE)) {
        standing->venues[standing->venue_count++] =
            (struct venue){digest_at(rows, row, VENUE), (uint32_t)db_integer(rows, row, SIZE),
                           db_time_ns(rows, row, ENDS)};
    }
}

/* Those that come back to be settled keep the plan that they were admitted by. */
static bool make_plans(const struct limiter *limiter, struct db_transaction *transaction,
                       struct db_job **jobs, uint32_t count)
{
    struct {
        struct db_array places, accounts, hosts, events;
    } of = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct applicant *applicant = &admission_of(jobs[i])->applicant;
        if (admission_of(jobs[i])->plan.count == 0) {
            char host[HOST_TEXT_BYTES];
            host_format(applicant->host, host);
            db_array_add_integer(&of.places, i);
            db_array_add_text(&of.accounts,
                              applicant->action == ACTION_LOGIN ? applicant->account : "");
            db_array_add_text(&of.hosts, host);
            db_array_add(&of.events, &applicant->pass.subject, UUID_BYTES);
        }
    }
    struct db_rows rows = {0};
    bool read = of.places.count == 0 ||
                DB_QUERY(transaction, &rows, "SELECT * FROM lastro.standings($1, $2, $3, $4, $5)",
                         DB_INTEGERS(&of.places), DB_TEXTS(&of.accounts), DB_TEXTS(&of.hosts),
                         DB_UUIDS(&of.events), DB_INTEGER(VENUES_MAX));
    DB_RELEASE_COLUMNS(of);
    for (uint32_t row = 0; read && row < rows.count; row++) {
        take_standing(admission_of(jobs[db_integer(&rows, row, 0)]), &rows, row);
    }
    for (uint32_t i = 0; read && i < count; i++) {
        struct admission *admission = admission_of(jobs[i]);
        if (admission->plan.count == 0) {
            policy_plan(limiter->settings, &limiter->secret, &admission->applicant,
                        &admission->standing, &admission->plan);
        }
    }
    return read;
}

/* The buckets of one batch, each once, in the order of their keys. */
struct cells {
    struct cell *items;
    uint32_t count;
};

static int compare_keys(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct digest));
}

static struct cell *find_cell(const struct cells *cells, const void *key)
{
    return bsearch(key, cells->items, cells->count, sizeof(struct cell), compare_keys);
}

static struct cells gather_cells(struct db_job **jobs, uint32_t count)
{
    struct cell *items =
        memory_allocate_zeroed(count * COUNT_OF((struct plan){0}.buckets), sizeof *items);
    uint32_t total = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct plan *plan = &admission_of(jobs[i])->plan;
        for (uint32_t j = 0; j < plan->count; j++) {
            items[total++].key = plan->buckets[j].key;
        }
    }
    qsort(items, total, sizeof *items, compare_keys);
    struct cells cells = {items, 1};
    for (uint32_t i = 1; i < total; i++) {
        if (compare_keys(&items[i], &items[cells.count - 1]) != 0) {
            items[cells.count++] = items[i];
        }
    }
    return cells;
}

/* Takes the lock on all budgets, and gives the database's time. */
static bool load_cells(struct db_transaction *transaction, const struct cells *cells,
                       uint64_t *now_ns)
{
    struct db_array keys = {0};
    for (uint32_t i = 0; i < cells->count; i++) {
        db_array_add(&keys, &cells->items[i].key, UUID_BYTES);
    }
    struct db_rows time, rows;
    DB_QUEUE(transaction, &time, "SELECT lastro.budgets_lock()");
    bool loaded = DB_QUERY(transaction, &rows, sql_onboarding_budgets_load, DB_UUIDS(&keys));
    db_array_release(&keys);
    for (uint32_t row = 0; loaded && row < rows.count; row++) {
        struct cell *cell = find_cell(cells, db_bytes(&rows, row, 0));
        cell->full_ns = (uint64_t)db_integer(&rows, row, 1);
        cell->expires_ns = (uint64_t)db_integer(&rows, row, 2);
    }
    *now_ns = loaded ? db_time_ns(&time, 0, 0) : 0;
    return loaded;
}

static void store_cells(struct db_transaction *transaction, const struct cells *cells,
                        uint64_t now_ns)
{
    struct {
        struct db_array keys, fulls, expiries;
    } of = {0};
    for (const struct cell *cell = cells->items; cell < cells->items + cells->count; cell++) {
        if (cell->changed) {
            db_array_add(&of.keys, &cell->key, UUID_BYTES);
            db_array_add_integer(&of.fulls, (int64_t)cell->full_ns);
            db_array_add_integer(&of.expiries, (int64_t)cell->expires_ns);
        }
    }
    if (of.keys.count > 0) {
        DB_QUEUE(transaction, NULL, "SELECT lastro.budgets_store($1, $2, $3, $4)",
                 DB_UUIDS(&of.keys), DB_INTEGERS(&of.fulls), DB_INTEGERS(&of.expiries),
                 DB_INTEGER(now_ns));
    }
    DB_RELEASE_COLUMNS(of);
}

static void apply(struct admission *admission, const struct cells *cells, uint64_t now_ns)
{
    struct plan *plan = &admission->plan;
    for (uint32_t i = 0; i < plan->count; i++) {
        plan->buckets[i].cell = find_cell(cells, &plan->buckets[i].key);
    }
    if (admission->ending == 0) {
        admission->verdict = policy_decide(plan, now_ns);
    } else {
        policy_refund(plan, admission->ending);
    }
}

static void run(struct db *db, struct db_job **jobs, uint32_t count, void *context)
{
    struct db_transaction *transaction = db_begin(db);
    if (make_plans(context, transaction, jobs, count)) {
        struct cells cells = gather_cells(jobs, count);
        uint64_t now_ns = 0;
        if (load_cells(transaction, &cells, &now_ns)) {
            for (uint32_t i = 0; i < count; i++) {
                apply(admission_of(jobs[i]), &cells, now_ns);
            }
            store_cells(transaction, &cells, now_ns);
        }
        free(cells.items);
    }
    if (!db_commit(transaction)) {
        for (uint32_t i = 0; i < count; i++) {
            admission_of(jobs[i])->error = *db_error(db);
        }
    }
}

static bool recall(struct limiter *limiter, struct digest key, uint64_t now_ns,
                   struct memo_note *note)
{
    pthread_mutex_lock(&limiter->lock);
    const struct memo_note *found = memo_find(&limiter->memo, key, now_ns);
    *note = found != NULL ? *found : (struct memo_note){.key = key};
    pthread_mutex_unlock(&limiter->lock);
    return found != NULL;
}

static void remember(struct limiter *limiter, const struct memo_note *note)
{
    pthread_mutex_lock(&limiter->lock);
    memo_put(&limiter->memo, note);
    pthread_mutex_unlock(&limiter->lock);
}

/* Names all the requests that the same refusal would meet. */
static struct digest refusal_key(const struct limiter *limiter, const struct applicant *applicant,
                                 bool by_account)
{
    struct {
        u128 network;
        u128 action;
        struct claims tokens[4];
        char account[ACCOUNT_NAME_BYTES + 1];
    } same = {.action = applicant->action, .tokens = {applicant->known_device}};
    if (by_account) {
        strcpy(same.account, applicant->account); /* NOLINT: it fits. */
        return seal_digest(&limiter->secret, "refused account", &same, sizeof same);
    }
    same.network = policy_network(applicant->host);
    same.tokens[1] = applicant->device;
    same.tokens[2] = applicant->pass;
    same.tokens[3] = applicant->reset;
    return seal_digest(&limiter->secret, "refused", &same, offsetof(typeof(same), account));
}

static bool recall_refusal(struct limiter *limiter, struct admission *admission, bool by_account)
{
    struct memo_note note;
    if (!recall(limiter, refusal_key(limiter, &admission->applicant, by_account),
                clock_monotonic_ns(), &note)) {
        return false;
    }
    admission->verdict = note.verdict;
    return true;
}

bool admission_has_failed(const struct admission *admission)
{
    return admission->job.end != DB_JOB_RAN || admission->error.fault != DB_NO_FAULT;
}

static void finish(struct db_job *job)
{
    struct admission *admission = admission_of(job);
    struct limiter *limiter = admission->limiter;
    const struct verdict *verdict = &admission->verdict;
    if (admission->ending == 0 && !admission_has_failed(admission)) {
        metric_add(limiter->verdicts[admission->applicant.action][verdict->admitted], 1);
        if (!verdict->admitted) {
            uint64_t kept_ns =
                verdict->wait_ns < REFUSAL_KEPT_NS ? verdict->wait_ns : REFUSAL_KEPT_NS;
            struct digest key = refusal_key(limiter, &admission->applicant, verdict->by_account);
            remember(limiter, &(struct memo_note){key, clock_monotonic_ns() + kept_ns, *verdict});
        }
    }
    admission->done(admission);
}

static void submit(struct limiter *limiter, struct admission *admission)
{
    admission->limiter = limiter;
    admission->job.done = finish;
    if (!db_queue_submit(limiter->queue, &admission->job)) {
        admission->done(admission);
    }
}

void limiter_admit(struct limiter *limiter, struct admission *admission)
{
    enum public_action action = admission->applicant.action;
    if (recall_refusal(limiter, admission, false) ||
        (action == ACTION_LOGIN && recall_refusal(limiter, admission, true))) {
        metric_add(limiter->verdicts[action][false], 1);
        admission->done(admission);
    } else {
        submit(limiter, admission);
    }
}

void limiter_settle(struct limiter *limiter, struct admission *admission, enum ending ending)
{
    const struct plan *plan = &admission->plan;
    bool may_refund = plan->count == 0 || ending == ENDING_UNTRIED;
    for (uint32_t i = 0; i < plan->count; i++) {
        may_refund = may_refund || plan->buckets[i].refunded_on == ending;
    }
    if (!may_refund) {
        admission->done(admission);
        return;
    }
    admission->ending = ending;
    admission->job.deadline_ns =
        clock_monotonic_ns() + limiter->settings->database_deadline_ms * NS_PER_MS;
    submit(limiter, admission);
}

static struct verdict weigh_call(struct limiter *limiter, struct digest key, bool debits)
{
    struct gcra_rule rule = policy_per_minute(limiter->settings->limit_calls);
    pthread_mutex_lock(&limiter->lock);
    uint64_t now_ns = clock_monotonic_ns();
    const struct memo_note *note = memo_find(&limiter->memo, key, now_ns);
    struct gcra_step step = gcra_take(rule, note != NULL ? note->until_ns : 0, now_ns);
    if (debits) {
        memo_put(&limiter->memo, &(struct memo_note){key, .until_ns = step.full_ns});
    }
    pthread_mutex_unlock(&limiter->lock);
    return policy_verdict("calls", rule, step);
}

static struct digest calls_key(const struct limiter *limiter, const char *principal)
{
    return seal_digest(&limiter->secret, "calls", principal, strlen(principal));
}

struct verdict limiter_count_call(struct limiter *limiter, const char *principal)
{
    struct verdict verdict = weigh_call(limiter, calls_key(limiter, principal), true);
    metric_add(limiter->verdicts[ACTION_CALL][verdict.admitted], 1);
    return verdict;
}

struct verdict limiter_screen_call(struct limiter *limiter, const char *principal,
                                   struct digest session)
{
    struct verdict verdict = weigh_call(limiter, calls_key(limiter, principal), false);
    if (verdict.admitted) {
        struct digest key = seal_digest(&limiter->secret, "session", &session, sizeof session);
        struct verdict own = weigh_call(limiter, key, true);
        verdict = own.admitted && own.remaining >= verdict.remaining ? verdict : own;
    }
    if (!verdict.admitted) {
        metric_add(limiter->verdicts[ACTION_CALL][false], 1);
    }
    return verdict;
}

void limiter_note_revoked(struct limiter *limiter, struct digest session)
{
    remember(limiter,
             &(struct memo_note){session, .until_ns = clock_monotonic_ns() + 60 * NS_PER_S});
}

bool limiter_is_revoked(struct limiter *limiter, struct digest session)
{
    struct memo_note note;
    return recall(limiter, session, clock_monotonic_ns(), &note);
}

static bool read_secret(struct limiter *limiter, const char *url, struct error *error)
{
    struct db *db = db_open(url, "start");
    struct db_rows rows;
    db_start(db, clock_monotonic_ns() + limiter->settings->database_start_timeout_ms * NS_PER_MS);
    bool read = DB_READ(db, &rows, "SELECT secret FROM lastro.signing_secret");
    if (!read) {
        error_set(error, "cannot read lastro.signing_secret: %s", db_error(db)->cause.message);
    } else if (rows.count == 0) {
        read = error_set(error, "lastro.signing_secret is empty");
    } else {
        memcpy(&limiter->secret, db_bytes(&rows, 0, 0), sizeof limiter->secret);
    }
    db_close(db);
    return read;
}

struct limiter *limiter_create(struct db_pool *pool, const char *url,
                               const struct settings *settings, struct error *error)
{
    static const char *const actions[] = {"device", "signup", "login", "reset", "call"};
    struct limiter *limiter = memory_allocate_zeroed(1, sizeof *limiter);
    limiter->settings = settings;
    pthread_mutex_init(&limiter->lock, NULL);
    if (!read_secret(limiter, url, error)) {
        limiter_destroy(limiter);
        return NULL;
    }
    for (size_t i = 0; i < 2 * COUNT_OF(actions); i++) {
        char labels[64];
        snprintf(labels, sizeof labels, "action=\"%s\",verdict=\"%s\"", actions[i / 2],
                 i % 2 != 0 ? "admitted" : "refused");
        limiter->verdicts[i / 2][i % 2] =
            metrics_counter("lastro_limit_decisions_total", "Rate-limit decisions.", labels);
    }
    /* One worker, since batches would only wait for each other's lock. */
    limiter->queue = db_pool_add_queue(
        pool, &(struct db_queue_options){"limits", BATCH_MAX, 1, run, .context = limiter});
    return limiter;
}

void limiter_destroy(struct limiter *limiter)
{
    if (limiter != NULL) {
        sodium_memzero(&limiter->secret, sizeof limiter->secret);
        pthread_mutex_destroy(&limiter->lock);
        free(limiter);
    }
}

const struct seal_secret *limiter_secret(const struct limiter *limiter)
{
    return &limiter->secret;
}
