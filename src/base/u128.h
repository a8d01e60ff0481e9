/* Unsigned 128-bit integers and their decimal text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

__extension__ typedef unsigned __int128 u128;
__extension__ typedef __int128 i128;

#define U128_MAX (~(u128)0)

/* 39 digits and a terminator. */
enum { U128_TEXT_BYTES = 40 };

/* Accepts decimal digits only: no sign, space or empty text. False on those and on overflow. */
bool u128_parse(const char *text, size_t length, u128 *value);

/* Writes the digits and a terminator, and returns the number of digits. */
size_t u128_format(u128 value, char text[static U128_TEXT_BYTES]);

/* For qsort() and tsearch(), over items that begin with a u128. */
int u128_compare(const void *left, const void *right);
