#include "events/webhook/journal.h"

#include <sql.h>

#include "base/clock.h"

void webhook_journal_add_waiting(struct webhook_journal *journal, const struct event *event)
{
    db_array_add_integer(&journal->waiting.added, event->position);
    db_array_add_text(&journal->waiting.added_keys, event->key);
}

void webhook_journal_add_retry(struct webhook_journal *journal, const struct event *event,
                               int64_t attempts, uint64_t delay_ms)
{
    db_array_add_integer(&journal->waiting.failed, event->position);
    db_array_add_integer(&journal->waiting.failed_attempts, attempts);
    db_array_add_integer(&journal->waiting.failed_delays_ms, (int64_t)delay_ms);
}

void webhook_journal_add_attempt(struct webhook_journal *journal, const struct event *event,
                                 int64_t attempt, const struct webhook_result *result)
{
    db_array_add_integer(&journal->log.positions, event->position);
    db_array_add_integer(&journal->log.ended_ms, (int64_t)(clock_wall_ns() / NS_PER_MS));
    db_array_add(&journal->log.ids, event->id, UUID_BYTES);
    db_array_add_integer(&journal->log.attempts, attempt);
    db_array_add_integer(&journal->log.durations_ms, (int64_t)(result->duration_ns / NS_PER_MS));
    db_array_add_integer(&journal->log.statuses, result->status);
    db_array_add_text(&journal->log.types, event->type);
    db_array_add_text(&journal->log.errors, result->error);
}

bool webhook_journal_changes_waiting(const struct webhook_journal *journal)
{
    return journal->waiting.added.count > 0 || journal->waiting.done.count > 0 ||
           journal->waiting.failed.count > 0;
}

void webhook_journal_write(struct webhook_journal *journal, struct db_transaction *transaction,
                           struct event_relay *relay, int64_t webhook)
{
    /* Letters first: an operator's replay locks its letter, and then the endpoint. */
    dead_letters_store(transaction, relay, &journal->letters);
    DB_QUEUE(transaction, NULL, "SELECT FROM lastro.webhooks WHERE number = $1 FOR NO KEY UPDATE",
             DB_INTEGER(webhook));
    if (webhook_journal_changes_waiting(journal)) {
        DB_QUEUE(transaction, NULL,
                 "SELECT lastro.webhook_settle(number, $2, $3, $4, $5, $6, $7) "
                 "FROM lastro.webhooks WHERE number = $1 AND state <> 'deleted'",
                 DB_INTEGER(webhook), DB_INTEGERS(&journal->waiting.added),
                 DB_TEXTS(&journal->waiting.added_keys), DB_INTEGERS(&journal->waiting.done),
                 DB_INTEGERS(&journal->waiting.failed),
                 DB_INTEGERS(&journal->waiting.failed_attempts),
                 DB_INTEGERS(&journal->waiting.failed_delays_ms));
    }
    if (journal->log.positions.count > 0) {
        DB_QUEUE(transaction, NULL, sql_events_webhook_log, DB_INTEGER(webhook),
                 DB_INTEGERS(&journal->log.positions), DB_INTEGERS(&journal->log.ended_ms),
                 DB_UUIDS(&journal->log.ids), DB_INTEGERS(&journal->log.attempts),
                 DB_INTEGERS(&journal->log.durations_ms), DB_INTEGERS(&journal->log.statuses),
                 DB_TEXTS(&journal->log.types), DB_TEXTS(&journal->log.errors));
    }
}

void webhook_journal_release(struct webhook_journal *journal)
{
    DB_RELEASE_COLUMNS(journal->waiting);
    DB_RELEASE_COLUMNS(journal->log);
    dead_letters_release(&journal->letters);
    *journal = (struct webhook_journal){0};
}
