/* The tokens of a JSON text, for a reader that knows what comes next and so builds no tree.
 *
 * Every string that a ledger request may hold is a name or a number in ASCII. The scanner
 * therefore leaves other characters as they are, well formed or not: they match nothing, and the
 * reader refuses them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Longer than any name or number. */
enum { SCANNER_TEXT_MAX = 64 };

enum { SCANNER_END = -1 };

struct scanner {
    const uint8_t *next;
    const uint8_t *end;
};

/* A string or a bare word. Not terminated. */
struct scanner_text {
    const char *bytes;
    size_t length;
    char unescaped[SCANNER_TEXT_MAX];
};

static inline bool scanner_text_is(const struct scanner_text *text, const char *word)
{
    return text->length == strlen(word) && memcmp(text->bytes, word, text->length) == 0;
}

/* Skips white space, and returns the next byte or SCANNER_END. */
static inline int scanner_peek(struct scanner *scanner)
{
    for (; scanner->next < scanner->end; scanner->next++) {
        uint8_t byte = *scanner->next;
        if (byte > ' ' || (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t')) {
            return byte;
        }
    }
    return SCANNER_END;
}

/* Takes a bracket, comma or colon if it comes next. */
static inline bool scanner_take(struct scanner *scanner, char mark)
{
    if (scanner_peek(scanner) != mark) {
        return false;
    }
    scanner->next++;
    return true;
}

/* Takes the string that comes next. Returns NULL, or what is wrong with it. */
const char *scanner_string(struct scanner *scanner, struct scanner_text *text);

/* Takes a number, true, false or null. The text is empty if something else comes next. */
void scanner_word(struct scanner *scanner, struct scanner_text *text);
