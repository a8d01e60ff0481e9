/* Finds the known name that somebody meant to type.
 *
 * Letter case, and dashes against underscores, do not tell names apart. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SPELLING_LENGTH_MAX = 63 };

bool spelling_is_same(const char *typed, const char *known);

/* Letters added, dropped, changed or swapped with a neighbour to make one name of the other.
 * SIZE_MAX if either is longer than SPELLING_LENGTH_MAX. */
size_t spelling_distance(const char *typed, const char *known);

struct spelling {
    const char *typed;
    const char *meant; /* The likeliest name offered so far, or NULL if none is likely. */
    size_t distance;
};

/* `known` must outlive the search. Of two that are as likely, the first stays. */
void spelling_offer(struct spelling *spelling, const char *known);
