/* All that is known of one payment, and the record of what operators have done. */
#pragma once

#include "money/listing.h"
#include "money/money.h"

#define ACTIONS_QUERY LISTING_SHEET_QUERY " subject"

/* Each fills a listing that has been read, or denies its query. */

/* The pages are of its events. Each also has the payment, its states, legs and actions. */
bool timeline_list(struct db *db, u128 payment_id, struct listing *listing);

bool timeline_list_actions(const struct money *money, struct db *db, struct listing *listing);
