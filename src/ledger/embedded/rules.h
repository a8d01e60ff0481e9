/* What one new account or transfer does to the ledger, and what the passing of time does.
 *
 * The order of the checks is TigerBeetle's order of precedence, which callers can observe. */
#pragma once

#include "ledger/embedded/view.h"
#include "ledger/schema.h"

/* Each returns the event's status, and changes nothing unless that is `created`. `*timestamp`
 * comes in as the event's place in time; for `created` and `exists` it leaves as the record's. */
uint32_t account_create(struct view *view, const struct ledger_account *account,
                        uint64_t *timestamp);
uint32_t transfer_create(struct view *view, const struct ledger_transfer *transfer,
                         uint64_t *timestamp);

/* If the failure is one that a retry might not meet, keeps the id from ever being used. */
void transfer_note_failure(struct view *view, u128 id, uint32_t status);

/* Ends up to `count_max` holds that are due by `now`. Returns when the next is, or CLOCK_NEVER. */
uint64_t transfers_expire(struct view *view, uint64_t now, uint32_t count_max);

/* Whether a record imported at `timestamp` would fail to be the last of its book, or would share
 * its timestamp with a record of the other. */
static inline bool import_regresses(struct view *view, enum book book, uint64_t timestamp)
{
    enum book other = book == BOOK_ACCOUNTS ? BOOK_TRANSFERS : BOOK_ACCOUNTS;
    struct key key = key_of_number(timestamp);
    return table_seek(&view->transaction, book_log(book), key, false).key != NULL ||
           table_get(&view->transaction, book_log(other), key).key != NULL;
}

/* Leaves the enclosing function with `status` if the event breaks a rule. */
#define REFUSE_IF(condition, status)                                                               \
    do {                                                                                           \
        if (condition) {                                                                           \
            return status;                                                                         \
        }                                                                                          \
    } while (0)
