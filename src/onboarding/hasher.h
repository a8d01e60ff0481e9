/* Argon2id, in child processes that run only when the processors are idle, so that a rush of
 * sign-ups takes only the time that payments leave. When that is too little and jobs are late, one
 * more process, the reserve, joins in at normal priority.
 *
 * Jobs wait in lanes that take turns, so one network's flood delays only those who share its lane.
 * Everything here is for the loop thread. */
#pragma once

#include "base/settings.h"
#include "net/loop.h"
#include "onboarding/hash_process.h"

struct hasher;

struct hash_job {
    struct hash_request request;
    uint32_t lane; /* Any number. */
    void (*done)(struct hash_job *job);

    /* It is untried if the lane was full, the wait too long, or the process or the hasher ended. */
    struct hash_reply reply;

    /* The hasher's. */
    struct list link;
    uint64_t queued_ns;
};

/* Processes are started when they are first needed, and again if they die. */
struct hasher *hasher_start(struct loop *loop, const struct settings *settings);

/* `done` runs once, perhaps before this returns. */
void hasher_submit(struct hasher *hasher, struct hash_job *job);

/* Ends every job, and each later one at once. The hasher is freed by hasher_destroy(), after the
 * loop has finished. Both accept NULL. */
void hasher_stop(struct hasher *hasher);
void hasher_destroy(struct hasher *hasher);
