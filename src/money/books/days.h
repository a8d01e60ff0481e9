/* Reading the days that have been closed. */
#pragma once

#include "money/listing.h"
#include "money/money.h"

/* A new object, or NULL if it is denied. */
json_t *days_find_report(struct db *db, int32_t day, struct denial *denial);

/* Each fills a listing that has been read, or denies its query. */
bool days_list(const struct money *money, struct db *db, struct listing *listing);
bool days_list_items(struct db *db, struct period day, struct listing *listing);
