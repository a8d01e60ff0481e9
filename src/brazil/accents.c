#include "brazil/accents.h"

#include "base/assert.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

/* Of a decomposed character. Zero if there is none. */
static char plain_form(ucs4_t character)
{
    if (character >= ' ' && character <= '~') {
        return (char)character;
    }
    if (uc_is_property_white_space(character)) {
        return ' ';
    }
    if (uc_is_property_dash(character)) {
        return '-';
    }
    return uc_is_property_quotation_mark(character) ? '\'' : '\0';
}

char *accents_remove(const char *text, bool *complete)
{
    size_t size; /* With the terminator. */
    uint8_t *decomposed =
        u8_normalize(UNINORM_NFKD, (const uint8_t *)text, strlen(text) + 1, NULL, &size);
    ASSERT(decomposed != NULL);
    char *result = memory_allocate(size);
    size_t length = 0;
    *complete = true;
    ucs4_t character;
    for (const uint8_t *next = decomposed; (next = u8_next(&character, next)) != NULL;) {
        char plain = plain_form(character);
        if (plain == '\0') {
            *complete &= uc_is_general_category(character, UC_NON_SPACING_MARK);
        } else if (plain != ' ' || (length > 0 && result[length - 1] != ' ')) {
            result[length++] = plain;
        }
    }
    result[length > 0 && result[length - 1] == ' ' ? length - 1 : length] = '\0';
    free(decomposed);
    return result;
}
