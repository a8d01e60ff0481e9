/* Listing and searching wallets, from the records alone. Every filter has an index. */
#pragma once

#include "money/listing.h"
#include "money/money.h"

#define WALLET_SEARCH_QUERY LISTING_QUERY " state verified tax_id name branch number"

/* Fills a listing that has been read, or denies its query. */
bool wallet_search(const struct money *money, struct db *db, struct listing *listing);
