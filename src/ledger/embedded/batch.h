/* A request that creates: its timestamps, its linked chains and whether it is an import. */
#pragma once

#include "ledger/embedded/view.h"
#include "ledger/ledger.h"

/* Fills in the results, which hold only if the view's transaction commits. The events take the
 * timestamps that follow the stored clock. */
void batch_create(struct view *view, struct ledger_request *request);
