/* Spreads a 128-bit value over 64 bits, differently for each seed. Stored index terms come from
 * this, so it is part of the format. */
#pragma once

#include "base/random.h"
#include "base/u128.h"

static inline uint64_t mix(uint64_t seed, u128 value)
{
    struct random high = {seed + (uint64_t)(value >> 64) * UINT64_C(0x9e3779b97f4a7c15)};
    struct random low = {random_next(&high) ^ (uint64_t)value};
    return random_next(&low);
}
