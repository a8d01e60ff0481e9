#include "base/u128.h"

#include <stdint.h>
#include <string.h>

bool u128_parse(const char *text, size_t length, u128 *value)
{
    u128 result = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned digit = (unsigned)(text[i] - '0');
        if (digit > 9 || result > U128_MAX / 10 || result * 10 > U128_MAX - digit) {
            return false;
        }
        result = result * 10 + digit;
    }
    *value = result;
    return length > 0;
}

size_t u128_format(u128 value, char text[static U128_TEXT_BYTES])
{
    /* 128-bit division is slow, so it only splits the value into groups of 19 digits. */
    const uint64_t group_base = 10000000000000000000ULL;
    char digits[U128_TEXT_BYTES];
    char *first = digits + sizeof digits;
    while (value > UINT64_MAX) {
        uint64_t group = (uint64_t)(value % group_base);
        value /= group_base;
        for (int i = 0; i < 19; i++, group /= 10) {
            *--first = (char)('0' + group % 10);
        }
    }
    uint64_t rest = (uint64_t)value;
    do {
        *--first = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);

    size_t length = (size_t)(digits + sizeof digits - first);
    memcpy(text, first, length);
    text[length] = '\0';
    return length;
}
