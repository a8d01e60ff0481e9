/* The child process that runs Argon2id. A thread of low priority would not do: each hash maps and
 * unmaps 19 MiB, and a thread that is put aside meanwhile holds up the whole process's memory. Nor
 * would it yield to a PostgreSQL on the same machine, since Linux shares time by session first. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "onboarding/limiter.h"

/* The program's only argument, by which main() knows to call hash_process_main(). */
#define HASH_PROCESS_ARGUMENT "--as-password-hasher"

enum { PASSWORD_BYTES = 257 };

/* One packet each way. If there is a `password`, it is checked against `hash`: with an empty one
 * that fails, and takes as long. If that passes and there is a `new_password`, its hash replaces
 * `hash`. */
struct hash_request {
    char password[PASSWORD_BYTES];
    char new_password[PASSWORD_BYTES];
    char hash[PASSWORD_HASH_BYTES];
    bool yields; /* The same in all of one process's requests. */
};

struct hash_reply {
    enum ending ending;
    char hash[PASSWORD_HASH_BYTES];
};

/* Returns a non-blocking socket to a new child, which ends when that is closed; or -1. */
int hash_process_spawn(pid_t *pid, struct error *error);

int hash_process_main(void);
