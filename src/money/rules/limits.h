/* How much a wallet may send: in one payment, in a day and in a night, all in São Paulo's time.
 * Payments count from when they are sent until they fail. An escrow counts when it is captured.
 * Returns do not count. */
#pragma once

#include "money/denial.h"
#include "money/desk.h"

enum { LIMIT_DEFAULT = -1, NIGHT_START_MINUTE = 20 * 60, LATE_NIGHT_START_MINUTE = 22 * 60 };

/* As the API names it. */
const char *limit_name(enum limit_kind kind);

/* For a payment about to leave its wallet. May add to its details. */
bool limits_check(const struct desk *desk, const struct payment *payment, json_t *details,
                  const char *creditor_tax_id, struct denial *denial);

/* Once it has been sent. */
void limits_count(const struct desk *desk, const struct payment *payment,
                  const char *creditor_tax_id);

/* For any payment that fails after its first chain was planned. */
void limits_free(const struct payment *payment);

/* At once if that allows no more than now, and else after the wait. */
void limits_set(const struct desk *desk, struct wallet *wallet, enum limit_kind kind,
                int64_t value);

/* A new object: the limits in force, the raises that wait, and what has been spent. */
json_t *limits_describe(const struct money *money, const struct wallet *wallet, uint64_t now_ns);
