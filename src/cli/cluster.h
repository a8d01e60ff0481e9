/* The TigerBeetle cluster that the settings name, for every command that talks to one. */
#pragma once

#include "base/settings.h"
#include "ledger/ledger.h"

/* NULL, with `error` set, if TB_ADDRESSES is missing or wrong. The caller closes the ledger. */
struct ledger *cluster_open(const struct settings *settings, struct error *error);
