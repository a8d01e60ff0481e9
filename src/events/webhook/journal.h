/* What has happened to one endpoint's deliveries since its last save, written as one batch. */
#pragma once

#include "events/dead_letter.h"
#include "events/webhook/sender.h"

#define WEBHOOK_SOURCE "webhook"

/* A zeroed journal is empty and ready. */
struct webhook_journal {
    struct {
        struct db_array added, added_keys; /* Positions that get a waiting row, */
        struct db_array done;              /* that lose it, */
        struct db_array failed, failed_attempts, failed_delays_ms; /* and that are tried again. */
    } waiting;
    struct {
        struct db_array positions, ended_ms, ids, attempts, durations_ms, statuses, types, errors;
    } log;
    struct dead_letter_batch letters;
};

void webhook_journal_add_waiting(struct webhook_journal *journal, const struct event *event);
void webhook_journal_add_retry(struct webhook_journal *journal, const struct event *event,
                               int64_t attempts, uint64_t delay_ms);
void webhook_journal_add_attempt(struct webhook_journal *journal, const struct event *event,
                                 int64_t attempt, const struct webhook_result *result);

/* Whether it holds changes to the waiting rows, which must be saved before those are read. */
bool webhook_journal_changes_waiting(const struct webhook_journal *journal);

/* The journal must last until the transaction has ended. */
void webhook_journal_write(struct webhook_journal *journal, struct db_transaction *transaction,
                           struct event_relay *relay, int64_t webhook);

/* Leaves it empty and ready. */
void webhook_journal_release(struct webhook_journal *journal);
