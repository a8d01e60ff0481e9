/* All that takes a password: signing up, logging in, and changing or resetting one. Each goes the
 * same way, and ends in a new session:
 *
 *     limits (PostgreSQL) -> Argon2id (hasher) -> user and session (PostgreSQL) -> refunds
 *
 * Everything here is for the loop thread. */
#pragma once

#include "money/fields.h"
#include "onboarding/hasher.h"

enum { USER_NAME_BYTES = 4 * NAME_CHARACTERS_MAX + 1 };

enum entry_end {
    ENTRY_ENTERED,
    ENTRY_LIMITED,
    ENTRY_DENIED, /* A wrong account, password or reset token, or a name that is taken. */
    ENTRY_BUSY,   /* The hasher had no room. */
    ENTRY_FAILED, /* See `job.end` and `error`. */
};

/* Zero it, then set the admission's applicant and deadline, the passwords and `done`. A sign-up and
 * a reset have only a new password; a login that has one changes it. */
struct entry {
    struct admission admission;
    struct hash_job hashing;
    char name[USER_NAME_BYTES]; /* These two are for a sign-up. */
    char tax_id[TAX_ID_BYTES];
    void (*done)(struct entry *entry);

    enum entry_end end;
    struct db_job job;
    struct db_error error;
    struct claims session;
    uint32_t epoch;

    struct entrance *entrance;
};

struct entrance {
    const struct settings *settings;
    struct limiter *limiter;
    struct hasher *hasher;
    struct db_queue *queue;
};

/* Stop its hasher before the pool. */
void entrance_start(struct entrance *entrance, struct loop *loop, struct db_pool *pool,
                    struct limiter *limiter, const struct settings *settings);

/* `done` runs once, perhaps before this returns, and whether or not the caller is still there. */
void entrance_enter(struct entrance *entrance, struct entry *entry);
