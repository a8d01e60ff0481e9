/* The chains that the ledger has and the records lack. A chain is sent only after its intent has
 * committed, so there are none unless the database has lost commits. */
#pragma once

#include "money/denial.h"
#include "money/stored_chain.h"

enum { DIFFERENCE_PAGE_TRANSFERS = 4096 };

struct unbooked_chain {
    struct stored_chain chain;
    enum { CHAIN_BOOKED, CHAIN_IN_FLIGHT, CHAIN_FORGOTTEN } standing;
};

struct difference {
    struct unbooked_chain *chains; /* In the ledger's order. */
    uint32_t count;
    uint64_t first_forgotten; /* Its timestamp, or 0 if all are merely in flight. */
    uint64_t through;         /* The timestamp that the page reached, never inside a chain. */
    bool has_more;
};

/* One page of the ledger after this timestamp, on the arena. No transaction may be open. */
bool difference_read(const struct money *money, struct db *db, struct arena *arena, uint64_t after,
                     struct difference *page, struct denial *denial);

/* The latest transfer on the money path's ledger, zeroed if it has none. False without an answer.
 */
bool difference_read_newest(const struct money *money, struct db *db,
                            struct ledger_transfer *newest);
