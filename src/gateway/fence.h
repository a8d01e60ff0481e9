/* A part of the ledger that belongs to the process itself. A call that is `fenced` may read it, but
 * may not create anything that touches it. */
#pragma once

#include "ledger/schema.h"

struct gateway_id_range {
    u128 first, count;
};

struct gateway_fence {
    uint32_t ledger;                  /* Zero for no fence. */
    struct gateway_id_range records;  /* Ids of accounts and transfers alike. */
    struct gateway_id_range accounts; /* More ids, of accounts only. */
};

/* The place of the first record of a create that names the fence's ledger or one of its ids, or
 * `count`. A post or void may name neither and still end a hold inside: see check.c. */
uint32_t fence_find_trespass(const struct gateway_fence *fence, enum ledger_operation operation,
                             const void *records, uint32_t count);
