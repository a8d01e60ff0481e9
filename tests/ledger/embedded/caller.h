/* Blocking calls on a session of either back end, and scratch ledgers to make them on. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "ledger/embedded/embedded.h"

struct caller {
    struct ledger_session *session;
    sem_t woken;
};

/* Returns once the session is ready. */
void caller_open(struct caller *caller, struct ledger *ledger);
void caller_close(struct caller *caller);

void caller_submit(struct caller *caller, struct ledger_request *request);
struct ledger_request *caller_await(struct caller *caller);

/* Submits one request and returns it finished. */
struct ledger_request caller_call(struct caller *caller, enum ledger_operation operation,
                                  const void *events, uint32_t event_count, void *results);

/* The same for a request that has to be answered. Returns the number of results. */
uint32_t caller_ask(struct caller *caller, enum ledger_operation operation, const void *events,
                    uint32_t event_count, void *results);

/* The wall clock of scratch ledgers. It moves only when a test moves it. */
extern _Atomic uint64_t scratch_wall_ns;

/* An embedded ledger in a temporary directory, tuned so that a few hundred records trim the
 * journal and merge the index. */
struct scratch {
    char directory[32];
    struct embedded_tuning tuning;
    struct ledger *ledger;
    struct caller caller;
};

/* Makes the directory and sets the tuning, but opens nothing. */
void scratch_init(struct scratch *scratch);
void scratch_open(struct scratch *scratch);
void scratch_close(struct scratch *scratch);

/* Closes the ledger if it is open, and removes the directory. */
void scratch_remove(struct scratch *scratch);

/* Creates accounts 1 to `count`, on ledger 1. */
void scratch_add_accounts(struct scratch *scratch, uint32_t count, uint16_t flags);

/* Runs a shell command with the directory as $DATA and this source directory as $HERE. */
void scratch_run(const struct scratch *scratch, const char *command);

/* The directory of these sources, where the recorded files are. */
const char *scratch_sources(void);
