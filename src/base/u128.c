#include "base/u128.h"

#include <stdint.h>
#include <string.h>

/* 128-bit arithmetic is slow, so both directions work on groups of digits that fit in 64 bits. */
enum { GROUP_DIGITS = 16 };
#define GROUP_BASE UINT64_C(10000000000000000)

bool u128_parse(const char *text, size_t length, u128 *value)
{
    u128 result = 0;
    for (size_t i = 0; i < length;) {
        uint64_t group = 0;
        for (size_t end = i + (length - i - 1) % GROUP_DIGITS + 1; i < end; i++) {
            unsigned digit = (unsigned)(text[i] - '0');
            if (digit > 9) {
                return false;
            }
            group = group * 10 + digit;
        }
        if (__builtin_mul_overflow(result, GROUP_BASE, &result) ||
            __builtin_add_overflow(result, group, &result)) {
            return false;
        }
    }
    *value = result;
    return length > 0;
}

#define TEN_PAIRS(tens)                                                                            \
#tens "0" #tens "1" #tens "2" #tens "3" #tens "4" #tens "5" #tens "6" #tens "7" #tens          \
          "8" #tens "9"

static inline void format_pair(uint32_t value, char *text)
{
    static const char pairs[] = TEN_PAIRS(0) TEN_PAIRS(1) TEN_PAIRS(2) TEN_PAIRS(3) TEN_PAIRS(4)
        TEN_PAIRS(5) TEN_PAIRS(6) TEN_PAIRS(7) TEN_PAIRS(8) TEN_PAIRS(9);
    memcpy(text, &pairs[2 * value], 2);
}

/* Halving, rather than peeling off digits, gives divisions that do not wait for one another. */
static inline void format_eight(uint32_t value, char *text)
{
    format_pair(value / 1000000, text);
    format_pair(value / 10000 % 100, text + 2);
    format_pair(value % 10000 / 100, text + 4);
    format_pair(value % 100, text + 6);
}

size_t u128_format(u128 value, char text[static U128_TEXT_BYTES])
{
    uint64_t groups[2];
    size_t group_count = 0;
    while (value >= GROUP_BASE) {
        u128 rest = value > UINT64_MAX ? value / GROUP_BASE : (uint64_t)value / GROUP_BASE;
        groups[group_count++] = (uint64_t)value - (uint64_t)rest * GROUP_BASE;
        value = rest;
    }

    uint64_t head = (uint64_t)value;
    size_t length = 1;
    for (uint64_t power = 10; power <= head; power *= 10) {
        length++;
    }
    for (size_t i = length; i-- > 0; head /= 10) {
        text[i] = (char)('0' + head % 10);
    }
    for (; group_count-- > 0; length += GROUP_DIGITS) {
        format_eight((uint32_t)(groups[group_count] / 100000000), text + length);
        format_eight((uint32_t)(groups[group_count] % 100000000), text + length + 8);
    }
    text[length] = '\0';
    return length;
}

int u128_compare(const void *left, const void *right)
{
    u128 first = *(const u128 *)left;
    u128 second = *(const u128 *)right;
    return (first > second) - (first < second);
}
