/* Argon2id, on threads of low priority, so that a rush of sign-ups takes only the processor time
 * that payments leave. Jobs wait in lanes that take turns, so one network's flood delays only
 * those who share its lane. Everything here is for the loop thread. */
#pragma once

#include "base/settings.h"
#include "net/loop.h"
#include "onboarding/limiter.h"

enum { PASSWORD_BYTES = 257 };

struct hasher;

struct hash_job {
    /* If there is a `password`, it is checked against `hash`: with an empty one that fails, and
     * takes as long. If that passes and there is a `new_password`, its hash replaces `hash`. */
    char password[PASSWORD_BYTES];
    char new_password[PASSWORD_BYTES];
    char hash[PASSWORD_HASH_BYTES];
    uint32_t lane; /* Any number. */
    void (*done)(struct hash_job *job);
    enum ending ending; /* Untried if the lane was full, the wait too long or the hasher stopped. */

    /* The hasher's. */
    struct list link;
    uint64_t queued_ns;
};

struct hasher *hasher_start(struct loop *loop, const struct settings *settings);

/* `done` runs once, perhaps before this returns. */
void hasher_submit(struct hasher *hasher, struct hash_job *job);

/* Ends every job, and each later one at once. The hasher is freed by hasher_destroy(), after the
 * loop has finished. Both accept NULL. */
void hasher_stop(struct hasher *hasher);
void hasher_destroy(struct hasher *hasher);
