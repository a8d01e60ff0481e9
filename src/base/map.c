#include "base/map.h"

#include "base/random.h"

enum { FIRST_CAPACITY = 16 };

struct map_slot {
    u128 key;
    void *value;
};

static struct map_slot *find_slot(const struct map *map, u128 key)
{
    struct random high = {(uint64_t)(key >> 64)};
    struct random whole = {random_next(&high) ^ (uint64_t)key};
    for (uint64_t at = random_next(&whole);; at++) {
        struct map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->value == NULL || slot->key == key) {
            return slot;
        }
    }
}

void *map_find(const struct map *map, u128 key)
{
    return map->count > 0 ? find_slot(map, key)->value : NULL;
}

static void grow(struct map *map, struct arena *arena)
{
    struct map old = *map;
    map->capacity = old.capacity > 0 ? old.capacity * 4 : FIRST_CAPACITY;
    map->slots = arena_allocate_zeroed(arena, map->capacity * sizeof *map->slots);
    for (uint32_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].value != NULL) {
            *find_slot(map, old.slots[i].key) = old.slots[i];
        }
    }
}

void map_put(struct map *map, struct arena *arena, u128 key, void *value)
{
    if (map->count >= map->capacity / 2) {
        grow(map, arena);
    }
    struct map_slot *slot = find_slot(map, key);
    map->count += slot->value == NULL;
    *slot = (struct map_slot){key, value};
}
