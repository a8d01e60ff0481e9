/* A wallet's statement. Each entry carries the balance that it left, so a page, like the balance at
 * an instant, costs the same however long the history is. */
#pragma once

#include "money/listing.h"

#define STATEMENT_QUERY LISTING_SHEET_QUERY " from to order"

/* Fills a listing that has been read, or denies its query. Of the other party it shows only the
 * name and the institution, so the holder may see all of it. */
bool statement_list(struct db *db, u128 wallet_id, struct listing *listing);

/* A new object: the total of the entries before the query's `at`. NULL if it is denied. */
json_t *statement_balance_at(struct db *db, u128 wallet_id, const struct fields *query);
