/* Payments as they stand, read without locks. */
#pragma once

#include "money/denial.h"
#include "money/payment.h"

/* For rows that are `payments.*` and then the ids of their two wallets, as lastro.shown_payments
 * has them. The payment's wallets have only their id and serial. */
struct payment *reading_payment(const struct db_rows *rows, uint32_t row, struct arena *arena);

/* NULL if it is denied. */
struct payment *reading_find_payment(struct db *db, u128 id, struct arena *arena,
                                     struct denial *denial);
