#include "onboarding/memo.h"

#include <string.h>

static size_t set_of(struct digest key)
{
    uint32_t number;
    memcpy(&number, key.bytes, sizeof number);
    return number % MEMO_SETS;
}

const struct memo_note *memo_find(const struct memo *memo, struct digest key, uint64_t now_ns)
{
    const struct memo_note *set = memo->notes[set_of(key)];
    for (const struct memo_note *note = set; note < set + MEMO_WAYS; note++) {
        if (note->until_ns > now_ns && memcmp(&note->key, &key, sizeof key) == 0) {
            return note;
        }
    }
    return NULL;
}

void memo_put(struct memo *memo, const struct memo_note *note)
{
    struct memo_note *set = memo->notes[set_of(note->key)];
    struct memo_note *chosen = set;
    for (struct memo_note *slot = set; slot < set + MEMO_WAYS; slot++) {
        if (memcmp(&slot->key, &note->key, sizeof note->key) == 0) {
            chosen = slot;
            break;
        }
        chosen = slot->until_ns < chosen->until_ns ? slot : chosen;
    }
    *chosen = *note;
}
