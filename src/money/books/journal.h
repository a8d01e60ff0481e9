/* The books over a period. `codes` is a map of cosif.h. Each fills a listing that has been read, or
 * denies its query. */
#pragma once

#include "money/listing.h"

/* A row for each leg that moved money. Its limit counts postings, which no page splits. */
bool journal_list(struct db *db, struct period period, const json_t *codes,
                  struct listing *listing);

/* A row for each account that has ever moved, all on one page. */
bool journal_list_balances(struct db *db, struct period period, const json_t *codes,
                           struct listing *listing);

/* The same trial balance as a new object, or NULL if it is denied. */
json_t *journal_describe_balances(struct db *db, struct period period, const json_t *codes,
                                  struct denial *denial);
