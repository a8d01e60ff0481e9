/* The record of an operator's action, which commits with its effect. */
#pragma once

#include "money/desk.h"
#include "money/fields.h"

struct action {
    const char *who; /* The principal. */
    const char *why;
};

/* From the request's "reason", which must be given. */
bool action_read(struct action *action, const struct fields *fields, const char *principal);

/* Where it may be left out: the record then says `unsaid`, which is static. */
bool action_read_optional(struct action *action, const struct fields *fields, const char *principal,
                          const char *unsaid);

/* Ends a transaction whose statement has answered with the JSON of what it changed, which has an
 * "id", or with no row if it changed nothing. */
bool action_commit_change(struct db_transaction *transaction, const struct action *action,
                          uint64_t now_ns, const char *name, const struct db_rows *changed);

/* On its own, ahead of an effect that takes several transactions. */
bool action_commit(struct db *db, const struct action *action, uint64_t now_ns, const char *name,
                   const char *subject, struct denial *denial);

/* `name` is such as "wallet.block". `subject`, such as the wallet's id, may be NULL. */
void action_record(struct db_transaction *transaction, const struct action *action, uint64_t now_ns,
                   const char *name, const char *subject);

/* The same on a desk, for a subject that has an id. */
void action_record_on(struct desk *desk, const struct action *action, const char *name, u128 id);
