/* What the ledger has to say of the wallets that an import would add. */
#pragma once

#include "money/import/import.h"

/* For import_check(), on the rows that are new and not yet denied. */
bool import_check_accounts(struct workplace *workplace, struct import *import,
                           struct denial *denial);
