/* Taking in the rail's statement for a day, a page at a time. matching.h does the rest. */
#pragma once

#include "money/action.h"
#include "money/money.h"

/* Each gives the upload as it stands afterwards, as a new object, or NULL if it is denied. */
json_t *statement_begin(const struct money *money, struct db *db, const struct fields *fields);
json_t *statement_add_lines(const struct money *money, struct db *db, u128 id,
                            const struct fields *fields);
json_t *statement_finish(const struct money *money, struct db *db, u128 id,
                         const struct fields *fields, const char *principal);
json_t *statement_describe(struct db *db, u128 id, struct denial *denial);
