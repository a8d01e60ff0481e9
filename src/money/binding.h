/* Ties a database to its ledger, for good, and creates the institution's own accounts. One of them,
 * the anchor, is made last: a ledger that has it is whole. */
#pragma once

#include "money/chart.h"
#include "money/money.h"

/* What the two stores say of each other. */
struct binding {
    u128 identity;
    uint32_t ledger; /* Zero if the database is new. */
    uint64_t anchored_at, checked_through;
};

/* At start-up, on the loop thread. False if the ledger is not this database's own, has lost its
 * data, or cannot be asked. Sets the money path's `identity`, keeps the gateway to this ledger from
 * now on, and halts the books if they are behind. */
bool binding_establish(struct money *money, struct db *db, struct error *error);

/* Whether the ledger is known to be still the one that has the books. Through another gateway, ours
 * can take a second to notice that it is not: ask this before acting on a refusal. */
bool binding_still_holds(const struct money *money, struct bridge_terms terms);

/* The steps that a rebuild shares. */

bool binding_read(struct db *db, struct binding *binding, struct error *error);

/* Zeroed if the ledger does not have it. */
bool binding_find_account(const struct money *money, struct db *db, enum chart_account part,
                          struct ledger_account *account, struct error *error);

/* All but the anchor. */
bool binding_create_chart(const struct money *money, struct db *db, u128 identity,
                          struct error *error);

bool binding_create_anchor(const struct money *money, struct db *db, u128 identity,
                           uint64_t *timestamp, struct error *error);
