/* Listing and searching payments, newest first, with no index that an ordinary payment would have
 * to pay for. The narrowest index that exists gives candidates, and the other filters sift them. A
 * page sifts only so many, so it may be short, or even empty, and still have a next one. */
#pragma once

#include "money/listing.h"
#include "money/money.h"

#define PAYMENT_SEARCH_QUERY LISTING_QUERY " id wallet_id state kind direction stuck"

/* Fills a listing that has been read, or denies its query. */
bool payment_search(const struct money *money, struct db *db, struct listing *listing);
