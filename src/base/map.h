/* Pointers by 128-bit key, on an arena. A zeroed map is empty and ready. */
#pragma once

#include "base/arena.h"
#include "base/u128.h"

struct map {
    struct map_slot *slots;
    uint32_t count;
    uint32_t capacity;
};

/* NULL if the key is absent. */
void *map_find(const struct map *map, u128 key);

/* Adds or replaces. The value is not NULL, and a map always gets the same arena. */
void map_put(struct map *map, struct arena *arena, u128 key, void *value);
