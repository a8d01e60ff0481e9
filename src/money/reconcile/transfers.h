/* Tracing each transfer in the ledger to its record, and each record to its transfer. Both go on
 * from where the last pass ended.
 *
 * A chain is committed to the records before it is sent, and booked only after the ledger has it.
 * So whichever side is read first, the other must already have its counterpart. */
#pragma once

#include "money/reconcile/progress.h"

enum step_result transfers_trace_ledger(struct check *check, struct progress *progress);
enum step_result transfers_trace_records(struct check *check, struct progress *progress);

/* Finds again whatever is wrong with these ids. False if it could not tell. */
bool transfers_trace_ids(struct check *check, const u128 *ids, uint32_t count);
