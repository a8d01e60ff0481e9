/* Banco Central's lists of participants, as the records keep them. The Pix list routes a Pix and
 * the STR list a TED: see routing.h. */
#pragma once

#include "money/action.h"
#include "money/money.h"

struct participant_query {
    const char *list;   /* "pix" or "str". */
    const char *search; /* An ISPB, a COMPE code or part of a name. Or NULL, like the next. */
    const char *after;
    int64_t limit;
};

/* Each returns a new object, as the API shows it, or NULL if it is denied. */

/* Replaces the list that the file holds, whole or not at all. With no action it is a dry run. */
json_t *participant_list_import(const struct money *money, struct db *db, const void *bytes,
                                size_t size, const struct action *action, struct denial *denial);

/* The lists that are loaded. */
json_t *participant_list_summarise(struct db *db, struct denial *denial);

json_t *participant_list_read(struct db *db, const struct participant_query *query,
                              struct denial *denial);
