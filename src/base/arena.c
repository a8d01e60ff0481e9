#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { ALIGNMENT = 16, BLOCK_BYTES = 16 * 1024 };

struct arena_block {
    struct arena_block *next;
    _Alignas(ALIGNMENT) uint8_t bytes[];
};

void arena_init(struct arena *arena, void *memory, size_t size)
{
    *arena = (struct arena){.next = memory, .left = size};
}

static uint8_t *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = memory_allocate(sizeof *block + size);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size = size > 0 ? (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1) : ALIGNMENT;
    if (size > arena->left) {
        if (size > BLOCK_BYTES / 4) {
            return add_block(arena, size);
        }
        arena->next = add_block(arena, BLOCK_BYTES);
        arena->left = BLOCK_BYTES;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void arena_release(struct arena *arena)
{
    while (arena->blocks != NULL) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}

void *arena_allocate_zeroed(struct arena *arena, size_t size)
{
    void *memory = arena_allocate(arena, size);
    return size > 0 ? memset(memory, 0, size) : memory;
}

char *arena_copy_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = memcpy(arena_allocate(arena, length + 1), text, length);
    copy[length] = '\0';
    return copy;
}
