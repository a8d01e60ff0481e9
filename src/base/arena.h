/* Memory that lives as long as one request and is released at once. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A zeroed arena is empty and ready. */
struct arena {
    struct arena_block *blocks;
    uint8_t *next;
    size_t left;
};

/* Starts an arena on the caller's 16-byte aligned memory, which it uses before the heap. */
void arena_init(struct arena *arena, void *memory, size_t size);

/* Returns 16-byte aligned memory, not zeroed. Never fails. */
void *arena_allocate(struct arena *arena, size_t size);
void *arena_allocate_zeroed(struct arena *arena, size_t size);

/* Copies `length` bytes and adds a terminator. */
char *arena_copy_text(struct arena *arena, const char *text, size_t length);

/* Frees every allocation and leaves the arena empty. */
void arena_release(struct arena *arena);
