/* The second half of a flow: sends the chains in flight, always the same bytes, and commits what
 * the ledger's answers prove. An answer that proves nothing changes nothing. */
#pragma once

#include "money/flow.h"

/* Points each errand at its payment as it is afterwards. It denies none: what fails here stays in
 * flight. */
void clearing_run(struct workplace *workplace, struct errand **errands, uint32_t count);
