/* Which institutions are ours, and who sends for each. Read once in a transaction, when first
 * needed; if that fails, so does the transaction. */
#pragma once

#include "money/desk.h"

/* Whether lastro keeps this institution's wallets. */
bool routing_is_ours(struct desk *desk, const char *ispb);

/* The direct participant that sends for it: itself, or its settler. NULL unless it is registered
 * and active, and its settler, if that is one of ours, is too and is direct. */
const char *routing_find_sender(struct desk *desk, const char *ispb);

/* Whether it is on Banco Central's list for a Pix or a TED. Until that is loaded, every one is. */
bool routing_reaches(struct desk *desk, enum payment_kind kind, const char *ispb);
