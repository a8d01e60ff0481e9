/* Which query filters the ledger accepts. It answers any other with an empty success. */
#pragma once

#include "ledger/schema.h"

/* NULL for a valid filter; otherwise a static sentence that starts with the field at fault. */
const char *ledger_filter_fault(enum ledger_operation operation, const void *filter);
