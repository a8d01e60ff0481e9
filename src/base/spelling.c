#include "base/spelling.h"

#include <ctype.h>
#include <stdbool.h>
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

static bool abbreviates(const char *typed, const char *known)
{
    size_t length = 0;
    while (typed[length] != '\0' && same(typed[length], known[length])) {
        length++;
    }
    return typed[length] == '\0' && length >= ABBREVIATION_MIN;
}

void spelling_offer(struct spelling *spelling, const char *known)
{
    size_t distance = spelling_distance(spelling->typed, known);
    bool likely = distance <= strlen(spelling->typed) / LETTERS_PER_SLIP ||
                  abbreviates(spelling->typed, known);
    if (likely && (spelling->meant == NULL || distance < spelling->distance)) {
        spelling->meant = known;
        spelling->distance = distance;
    }
}
