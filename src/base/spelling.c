#include "base/spelling.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum { ABBREVIATION_MIN = 3, LETTERS_PER_SLIP = 3 };

static bool same(char one, char other)
{
    return (one == '-' ? '_' : tolower((unsigned char)one)) ==
           (other == '-' ? '_' : tolower((unsigned char)other));
}

size_t spelling_distance(const char *typed, const char *known)
{
    size_t rows = strlen(typed);
    size_t columns = strlen(known);
    if (rows > SPELLING_LENGTH_MAX || columns > SPELLING_LENGTH_MAX) {
        return SIZE_MAX;
    }
    /* edits[i][j] is the distance between the first i letters typed and the first j known. */
    int edits[SPELLING_LENGTH_MAX + 1][SPELLING_LENGTH_MAX + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = (int)(i + j);
                continue;
            }
            int least = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            least = MIN(least, edits[i - 1][j - 1] + !same(typed[i - 1], known[j - 1]));
            if (i > 1 && j > 1 && same(typed[i - 1], known[j - 2]) &&
                same(typed[i - 2], known[j - 1])) {
                least = MIN(least, edits[i - 2][j - 2] + 1);
            }
            edits[i][j] = least;
        }
    }
    return (size_t)edits[rows][columns];
}

static size_t count_shared(const char *typed, const char *known)
{
    size_t length = 0;
    while (typed[length] != '\0' && same(typed[length], known[length])) {
        length++;
    }
    return length;
}

bool spelling_is_same(const char *typed, const char *known)
{
    size_t shared = count_shared(typed, known);
    return typed[shared] == '\0' && known[shared] == '\0';
}

void spelling_offer(struct spelling *spelling, const char *known)
{
    size_t length = strlen(spelling->typed);
    size_t slips_max = length / LETTERS_PER_SLIP;
    bool abbreviates = length >= ABBREVIATION_MIN && count_shared(spelling->typed, known) == length;
    /* Every variable of the environment is offered every setting, and most differ in length. */
    if (!abbreviates &&
        (strlen(known) > length + slips_max || strlen(known) + slips_max < length)) {
        return;
    }
    size_t distance = spelling_distance(spelling->typed, known);
    bool likely = abbreviates || distance <= slips_max;
    if (likely && (spelling->meant == NULL || distance < spelling->distance)) {
        spelling->meant = known;
        spelling->distance = distance;
    }
}
