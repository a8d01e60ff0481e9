/* Blanks and fixed-width numbers. lastro never sets a locale, so <ctype.h> knows only ASCII. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ASCII_BLANKS " \t\r\n"

/* Moves past leading blanks, and returns the length without trailing ones. */
static inline size_t ascii_trim(const char **text)
{
    *text += strspn(*text, ASCII_BLANKS);
    size_t length = strlen(*text);
    while (length > 0 && strchr(ASCII_BLANKS, (*text)[length - 1]) != NULL) {
        length--;
    }
    return length;
}

/* How many digits the text starts with. */
static inline size_t ascii_count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* Takes exactly `width` digits, at most nine. Like the next, it moves the cursor only if it does.
 */
static inline bool ascii_take_number(const char **cursor, size_t width, int32_t *value)
{
    int32_t number = 0;
    for (size_t index = 0; index < width; index++) {
        if (!isdigit((unsigned char)(*cursor)[index])) {
            return false;
        }
        number = number * 10 + ((*cursor)[index] - '0');
    }
    *cursor += width;
    *value = number;
    return true;
}

static inline bool ascii_take(const char **cursor, char character)
{
    if (**cursor != character) {
        return false;
    }
    (*cursor)++;
    return true;
}

/* Writes the last `width` digits of a value that is not negative, and returns their end. */
static inline char *ascii_put_number(char *text, size_t width, int32_t value)
{
    for (size_t index = width; index > 0; index--, value /= 10) {
        text[index - 1] = (char)('0' + value % 10);
    }
    return text + width;
}
