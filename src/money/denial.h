/* Why the money path would not do something, or cannot say whether it did. */
#pragma once

#include "db/db.h"

struct denial {
    const char *code;  /* Static and stable, or NULL if nothing was denied. */
    int status;        /* The HTTP status that fits. */
    bool is_uncertain; /* Something may have changed: the same request must be made again. */
    char detail[256];  /* UTF-8. It is logged: it may name a field, but no person or tax id. */

    /* One more member for the problem document, such as next_available_at. */
    const char *fact_name; /* Static, or NULL. */
    char fact[48];
};

/* Always false. */
__attribute__((format(printf, 4, 5))) bool deny(struct denial *denial, int status, const char *code,
                                                const char *format, ...);

/* For the connection's latest transaction, which failed. Always false. */
bool deny_for_database(struct denial *denial, const struct db *db);

/* For an Idempotency-Key that came before with another body. Always false. */
bool deny_for_conflict(struct denial *denial);

/* For an id that names nothing. Always false. */
bool deny_for_unknown_wallet(struct denial *denial);
bool deny_for_unknown_payment(struct denial *denial);

/* For books that are halted, and why. Always false. */
bool deny_for_halt(struct denial *denial, const char *why);

/* For a ledger that gave no answer. Always false. */
bool deny_for_ledger(struct denial *denial);
