/* A ledger with TigerBeetle's semantics in a local directory, for one machine. */
#pragma once

#include "ledger/ledger.h"

/* Opens or creates the ledger in `directory`, which exists. NULL, with `error` set, if that fails
 * or another process has it open. The caller closes it through its methods. */
struct ledger *embedded_open(const char *directory, struct error *error);

/* Whether `directory` already holds a ledger. */
bool embedded_exists(const char *directory);

/* What tests vary, to reach with a few records what otherwise takes millions. None of it changes
 * an answer or the stored format. */
struct embedded_tuning {
    uint64_t (*wall_ns)(void);
    uint64_t journal_rows; /* Account changes kept in the journal. */
    uint64_t run_records;  /* Records that are indexed together. */
    uint64_t map_bytes;    /* The least address space that the file is given to grow into. */
};

extern const struct embedded_tuning embedded_defaults;

struct ledger *embedded_open_tuned(const char *directory, const struct embedded_tuning *tuning,
                                   struct error *error);
