/* Turns what a desk has changed into set-based statements. */
#pragma once

#include "money/desk.h"

/* Notes the payment's legs as a posting, and one of its entries. */
void storage_add_posting(struct desk *desk, const struct payment *payment,
                         uint64_t ledger_timestamp);
void storage_add_entry(struct desk *desk, const struct payment *payment,
                       const struct wallet *wallet, uint16_t code, int64_t amount);

/* Queues them all on the desk's transaction. */
void storage_queue(struct desk *desk);
