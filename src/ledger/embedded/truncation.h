/* Tells a ledger file that was cut short, as by an interrupted copy, before using it would end in
 * a SIGBUS. */
#pragma once

#include <lmdb.h>
#include <stdbool.h>
#include <stdint.h>

/* Whether the snapshot uses pages past `file_bytes`. One thread at a time. */
bool truncation_found(MDB_txn *snapshot, uint64_t file_bytes);
