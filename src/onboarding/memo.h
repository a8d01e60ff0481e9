/* What one instance remembers for a while, in a table of fixed size. Keys are keyed digests, so
 * nobody can aim at another's slot. When a slot is needed, the note that ends soonest gives way:
 * a flood of newcomers cannot wash out a heavy debtor. */
#pragma once

#include "onboarding/policy.h"

enum { MEMO_SETS = 16384, MEMO_WAYS = 8 };

struct memo_note {
    struct digest key;
    uint64_t until_ns;
    struct verdict verdict;
};

/* A zeroed one is empty and ready. */
struct memo {
    struct memo_note notes[MEMO_SETS][MEMO_WAYS];
};

/* NULL unless there is a note that lasts beyond `now_ns`. */
const struct memo_note *memo_find(const struct memo *memo, struct digest key, uint64_t now_ns);

void memo_put(struct memo *memo, const struct memo_note *note);
