/* A ledger with TigerBeetle's semantics in a local directory, for one machine. */
#pragma once

#include "ledger/ledger.h"

/* Opens or creates the ledger in `directory`, which exists. NULL, with `error` set, if that fails
 * or another process has it open. The caller closes it through its methods. */
struct ledger *embedded_open(const char *directory, struct error *error);
