/* Rate limits. Anonymous requests are decided in PostgreSQL, a batch at a time and by its clock, so
 * their budgets hold across instances. A refusal is remembered for a moment, which keeps a flood
 * away from the database. Signed-in calls are counted by each instance alone.
 *
 * Everything here is for the loop thread, unless it says otherwise. */
#pragma once

#include "db/pool.h"
#include "onboarding/policy.h"

enum { PASSWORD_HASH_BYTES = 128 };

struct limiter;

/* Zero it, then set `applicant`, `done` and the job's deadline. */
struct admission {
    struct applicant applicant;
    void (*done)(struct admission *admission);

    /* There is a verdict if the job ran and there is no fault. */
    struct db_job job;
    struct db_error error;
    struct verdict verdict;
    struct standing standing;

    /* A login's account, which the decision had to read. Zeroed if there is none. */
    struct digest user;
    char password_hash[PASSWORD_HASH_BYTES];

    /* The limiter's. */
    struct limiter *limiter;
    struct plan plan;
    enum ending ending;
};

/* Reads the signing secret. NULL, with `error` set, on failure. */
struct limiter *limiter_create(struct db_pool *pool, const char *url,
                               const struct settings *settings, struct error *error);

/* After the pool has stopped. Accepts NULL. */
void limiter_destroy(struct limiter *limiter);

/* From any thread. */
const struct seal_secret *limiter_secret(const struct limiter *limiter);

/* Each of these two runs `done` once, perhaps before it returns. The second gives back what the
 * ending earns, to the buckets of this admission's decision or, if it had none, to those that one
 * would use now. It leaves the verdict alone. */
void limiter_admit(struct limiter *limiter, struct admission *admission);
void limiter_settle(struct limiter *limiter, struct admission *admission, enum ending ending);

bool admission_has_failed(const struct admission *admission);

/* Counts a call by someone who is known to be signed in. From any thread. */
struct verdict limiter_count_call(struct limiter *limiter, const char *principal);

/* For a call whose session may have ended, and so must not spend its owner's budget: it only looks
 * at that one, and debits a budget of the same size that is the session's own. */
struct verdict limiter_screen_call(struct limiter *limiter, const char *principal,
                                   struct digest session);

/* Each instance remembers the ended sessions that it has met, to keep them away from the database.
 * This first one is for any thread. */
void limiter_note_revoked(struct limiter *limiter, struct digest session);
bool limiter_is_revoked(struct limiter *limiter, struct digest session);
