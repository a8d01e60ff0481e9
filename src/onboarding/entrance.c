#include "onboarding/entrance.h"

#include <stdio.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"
#include "net/networks.h"

static void on_settled(struct admission *admission)
{
    struct entry *entry = CONTAINER_OF(admission, struct entry, admission);
    entry->done(entry);
}

static void settle(struct entry *entry, enum entry_end end, enum ending ending)
{
    entry->end = end;
    entry->admission.done = on_settled;
    limiter_settle(entry->entrance->limiter, &entry->admission, ending);
}

static bool write_user(struct db *db, const struct entry *entry, struct db_rows *rows)
{
    const struct seal_secret *secret = limiter_secret(entry->entrance->limiter);
    const struct applicant *applicant = &entry->admission.applicant;
    struct digest session = seal_record_id(secret, &entry->session);
    struct db_value expiry = DB_TIME(entry->session.expires_s * NS_PER_S);
    const char *hash =
        entry->hashing.request.new_password[0] != '\0' ? entry->hashing.reply.hash : NULL;
    if (applicant->action == ACTION_SIGNUP) {
        return DB_WRITE(db, rows, "SELECT * FROM lastro.user_sign_up($1, $2, $3, $4, $5, $6)",
                        DB_UUID(&session), expiry, DB_TEXT(hash), DB_TEXT(applicant->account),
                        DB_TEXT(entry->name), DB_TEXT(entry->tax_id));
    }
    if (applicant->action == ACTION_LOGIN) {
        return DB_WRITE(db, rows, "SELECT * FROM lastro.user_log_in($1, $2, $3, $4, $5)",
                        DB_UUID(&session), expiry, DB_TEXT(hash), DB_UUID(&entry->admission.user),
                        DB_INTEGER(entry->admission.standing.epoch));
    }
    struct digest reset = seal_record_id(secret, &applicant->reset);
    return DB_WRITE(db, rows, "SELECT * FROM lastro.user_finish_reset($1, $2, $3, $4, $5)",
                    DB_UUID(&session), expiry, DB_TEXT(hash), DB_UUID(&applicant->reset.subject),
                    DB_UUID(&reset));
}

/* One at a time is enough: a commit takes far less than the hash before it. */
static void record(struct db *db, struct db_job **jobs, uint32_t count, void *context)
{
    const struct entrance *entrance = context;
    ASSERT(count == 1);
    struct entry *entry = CONTAINER_OF(jobs[0], struct entry, job);
    struct db_rows rows;
    entry->session = seal_new_claims(entrance->settings->session_lifetime_s);
    if (!write_user(db, entry, &rows)) {
        entry->error = *db_error(db);
    } else if (rows.count > 0) {
        memcpy(&entry->session.subject, db_bytes(&rows, 0, 0), UUID_BYTES);
        entry->epoch = (uint32_t)db_integer(&rows, 0, 1);
        snprintf(entry->admission.applicant.account, ACCOUNT_NAME_BYTES, "%s",
                 db_text(&rows, 0, 2));
    }
}

static void on_recorded(struct db_job *job)
{
    struct entry *entry = CONTAINER_OF(job, struct entry, job);
    if (entry->error.fault == DB_UNKNOWN) {
        settle(entry, ENTRY_FAILED, ENDING_SUCCEEDED); /* The pass may have made its account. */
    } else if (job->end != DB_JOB_RAN || entry->error.fault != DB_NO_FAULT) {
        settle(entry, ENTRY_FAILED, ENDING_UNTRIED);
    } else if (entry->epoch == 0) {
        settle(entry, ENTRY_DENIED, ENDING_FAILED);
    } else {
        settle(entry, ENTRY_ENTERED, ENDING_SUCCEEDED);
    }
}

static void on_hashed(struct hash_job *hashing)
{
    struct entry *entry = CONTAINER_OF(hashing, struct entry, hashing);
    const struct entrance *entrance = entry->entrance;
    if (hashing->reply.ending != ENDING_SUCCEEDED) {
        settle(entry, hashing->reply.ending == ENDING_FAILED ? ENTRY_DENIED : ENTRY_BUSY,
               hashing->reply.ending);
        return;
    }
    entry->job = (struct db_job){
        .deadline_ns = clock_monotonic_ns() + entrance->settings->database_deadline_ms * NS_PER_MS,
        .done = on_recorded,
    };
    if (!db_queue_submit(entrance->queue, &entry->job)) {
        on_recorded(&entry->job);
    }
}

/* An event's pass holders have a lane apart from their network's. */
static uint32_t lane_of(const struct entry *entry)
{
    const struct applicant *applicant = &entry->admission.applicant;
    u128 network = policy_network(applicant->host);
    network >>= host_is_ipv4(network) ? 0 : 80;
    const struct seal_secret *secret = limiter_secret(entry->entrance->limiter);
    struct digest lane = seal_digest(secret, "lane", &network, sizeof network);
    return entry->admission.standing.pass_is_live ? 2U * applicant->pass.subject.bytes[0] + 1
                                                  : 2U * lane.bytes[0];
}

static void on_decided(struct admission *admission)
{
    struct entry *entry = CONTAINER_OF(admission, struct entry, admission);
    if (admission_has_failed(admission)) {
        entry->job.end = admission->job.end;
        entry->error = admission->error;
        entry->end = ENTRY_FAILED;
        entry->done(entry);
    } else if (!admission->verdict.admitted) {
        entry->end = ENTRY_LIMITED;
        entry->done(entry);
    } else {
        memcpy(entry->hashing.request.hash, admission->password_hash, PASSWORD_HASH_BYTES);
        entry->hashing.lane = lane_of(entry);
        entry->hashing.done = on_hashed;
        hasher_submit(entry->entrance->hasher, &entry->hashing);
    }
}

void entrance_enter(struct entrance *entrance, struct entry *entry)
{
    /* The hasher would take an empty password for none to check. */
    ASSERT(entry->admission.applicant.action == ACTION_LOGIN
               ? entry->hashing.request.password[0] != '\0'
               : entry->hashing.request.new_password[0] != '\0');
    entry->entrance = entrance;
    entry->admission.done = on_decided;
    limiter_admit(entrance->limiter, &entry->admission);
}

void entrance_start(struct entrance *entrance, struct loop *loop, struct db_pool *pool,
                    struct limiter *limiter, const struct settings *settings)
{
    *entrance = (struct entrance){
        .settings = settings,
        .limiter = limiter,
        .hasher = hasher_start(loop, settings),
        .queue =
            db_pool_add_queue(pool, &(struct db_queue_options){"users", 1, 1, record, entrance}),
    };
}
