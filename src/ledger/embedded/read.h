/* The two lookups and the four queries. */
#pragma once

#include "ledger/embedded/view.h"
#include "ledger/ledger.h"

/* Fills in the results, which hold only if the view's transaction has met no error. */
void read_answer(struct view *view, struct ledger_request *request);
