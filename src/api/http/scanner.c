#include "api/http/scanner.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { ESCAPE_BYTES = 6, STRING_BYTES_MAX = SCANNER_TEXT_MAX * ESCAPE_BYTES };

/* The character of a name or number that an escape such as \u005f stands for, or 0. */
static char escaped_character(const char *escape, size_t left)
{
    if (left < ESCAPE_BYTES || memcmp(escape, "\\u00", 4) != 0 ||
        !isxdigit((unsigned char)escape[4]) || !isxdigit((unsigned char)escape[5])) {
        return 0;
    }
    int character = (int)strtol((char[]){escape[4], escape[5], '\0'}, NULL, 16);
    return (char)(isalnum(character) || character == '_' ? character : 0);
}

/* A text with any other escape stays as it was written. */
static void unescape(struct scanner_text *text)
{
    size_t length = 0;
    for (size_t i = 0; i < text->length; i++) {
        char character = text->bytes[i];
        if (character == '\\') {
            character = escaped_character(text->bytes + i, text->length - i);
            i += ESCAPE_BYTES - 1;
        }
        if (character == 0 || length == SCANNER_TEXT_MAX) {
            return;
        }
        text->unescaped[length++] = character;
    }
    text->bytes = text->unescaped;
    text->length = length;
}

const char *scanner_string(struct scanner *scanner, struct scanner_text *text)
{
    const uint8_t *first = scanner->next + 1;
    size_t left = (size_t)(scanner->end - first);
    size_t most = left < STRING_BYTES_MAX ? left : STRING_BYTES_MAX;
    bool escaped = false;
    size_t length = 0;
    for (; length < most && first[length] != '"'; length++) {
        if (first[length] < ' ') {
            return "has a line break or another control character inside quotes";
        }
        if (first[length] == '\\') {
            escaped = true;
            length += length + 1 < most && first[length + 1] >= ' ';
        }
    }
    if (length == left) {
        return "ends inside a string";
    }
    text->bytes = (const char *)first;
    text->length = length;
    if (escaped && length < most) {
        unescape(text);
    }
    if (text->length > SCANNER_TEXT_MAX) {
        return "has a string longer than any name or number";
    }
    scanner->next = first + length + 1;
    return NULL;
}

void scanner_word(struct scanner *scanner, struct scanner_text *text)
{
    scanner_peek(scanner);
    text->bytes = (const char *)scanner->next;
    for (text->length = 0; text->length < SCANNER_TEXT_MAX && scanner->next < scanner->end;
         text->length++, scanner->next++) {
        uint8_t byte = *scanner->next;
        if (!isalnum(byte) && byte != '-' && byte != '+' && byte != '.') {
            return;
        }
    }
}
