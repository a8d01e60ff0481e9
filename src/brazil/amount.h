/* The one place where money changes its unit. Inside lastro it is an integer of R$ 0.0001, called
 * units; people and the rail count in reais and centavos. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A type of its own, so that passing it for units does not compile. */
struct centavos {
    int64_t count;
};

/* R$ 9,999,999,999.99, the most that Pix carries. 92,000 of them still fit in 64 bits. */
#define AMOUNT_UNITS_MAX INT64_C(99999999999900)

enum { AMOUNT_TEXT_BYTES = 24 };

/* Reais with exactly two decimals, such as "10.50": no sign, space, grouping or exponent. Zero
 * passes. False on anything else, and above the maximum. */
bool amount_parse(const char *text, int64_t *units);

/* False if negative or above the maximum. */
bool amount_from_centavos(struct centavos centavos, int64_t *units);

/* Drops any fraction of a centavo. */
struct centavos amount_to_centavos(int64_t units);

/* Writes reais with two decimals, or four if a fraction of a centavo is left, after a minus sign if
 * need be. Takes any value, and returns the length. */
size_t amount_format(int64_t units, char text[static AMOUNT_TEXT_BYTES]);

/* A share in hundredths of a percent, up to 10,000, rounded down to a whole centavo. */
int64_t amount_share(int64_t units, uint32_t basis_points);
