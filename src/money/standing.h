/* What limits, blocks and the overdraft keep about a wallet. It travels in the wallet's own row, so
 * checking it costs a payment no statement. Records store the numbers in this order, less the zeros
 * at the end, so new ones go at the end. */
#pragma once

#include "db/values.h"

/* The last is a minute of the day, and the others are amounts. */
enum limit_kind { LIMIT_PAYMENT, LIMIT_DAY, LIMIT_NIGHT, LIMIT_NIGHT_START, LIMIT_COUNT };

/* Values are kept plus one, so that zero means the default. */
struct limit {
    int64_t value;
    int64_t next_value, next_ns; /* A raise that waits, unless the time is zero. */
};

struct wallet_standing {
    /* What it has sent, or is sending, in the latest day and night in which it sent anything. */
    int64_t day, day_spent;
    int64_t night, night_spent, night_spent_on_individuals;

    int64_t blocked; /* What its blocks have taken. */
    int64_t owed;    /* What they still want, which is part of the wallet's `withheld`. */
    int64_t filling; /* The part of that which chains in flight will bring. */
    int64_t is_cautious;

    int64_t overdraft_limit, overdraft_used;
    int64_t drawing, repaying; /* By chains in flight. */

    struct limit limits[LIMIT_COUNT];
};

void standing_read(struct wallet_standing *standing, const struct db_rows *rows, uint32_t row,
                   int column);
void standing_write(struct db_array *numbers, const struct wallet_standing *standing);
