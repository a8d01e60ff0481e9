/* Registering the institutions whose wallets lastro keeps. routing.h reads them for each payment.
 */
#pragma once

#include "money/listing.h"
#include "money/money.h"

/* Creates or replaces the one that the parameter `ispb` names, and records who did. Returns it as
 * a new object, or NULL if it is denied. */
json_t *own_participant_put(const struct money *money, struct db *db, const json_t *parameters,
                            const struct fields *body, const char *principal);

/* All of them, on one page: every payment reads them all, so their number has a limit. */
bool own_participant_list(const struct money *money, struct db *db, struct listing *listing);
