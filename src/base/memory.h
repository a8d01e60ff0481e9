/* Heap allocation that cannot fail. Every queue and buffer is bounded, so running out of memory
 * is fatal rather than an error path in each caller. Release with free(). */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

void *memory_allocate(size_t size);
void *memory_allocate_zeroed(size_t count, size_t size);
void *memory_resize(void *memory, size_t size);

/* Grows an array of `*count` items, if need be, so that it has `index`. New items are zeroed. */
void *memory_reach(void *items, uint32_t *count, uint32_t index, size_t item_size);

char *memory_copy_text(const char *text);

/* For a process whose threads free and take megabytes with each batch: the allocator keeps that
 * much, rather than handing it to the kernel and faulting it in again. Before any other thread. */
void memory_keep_for_batches(void);
