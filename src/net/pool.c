#include "net/pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1
#endif
#endif

enum {
    STEP_BYTES = 64,
    KEPT_BYTES_MAX = 8 * 1024 * 1024,
#ifdef __SANITIZE_ADDRESS__
    BLOCK_BYTES_MAX = 0,
#else
    BLOCK_BYTES_MAX = 2048,
#endif
};

struct block {
    size_t size;
    struct block *next; /* While it is free. */
    _Alignas(16) char bytes[];
};

static struct block *free_lists[BLOCK_BYTES_MAX / STEP_BYTES + 1];
static size_t kept_bytes;

void *pool_allocate(size_t size)
{
    if (size <= BLOCK_BYTES_MAX) {
        size_t steps = (size + STEP_BYTES - 1) / STEP_BYTES;
        size = steps * STEP_BYTES;
        struct block *block = free_lists[steps];
        if (block != NULL) {
            free_lists[steps] = block->next;
            kept_bytes -= sizeof *block + size;
            return block->bytes;
        }
    }
    struct block *block = memory_allocate(sizeof *block + size);
    block->size = size;
    return block->bytes;
}

void pool_free(void *memory)
{
    if (memory == NULL) {
        return;
    }
    struct block *block = CONTAINER_OF(memory, struct block, bytes);
    if (block->size > BLOCK_BYTES_MAX || kept_bytes >= KEPT_BYTES_MAX) {
        free(block);
        return;
    }
    block->next = free_lists[block->size / STEP_BYTES];
    free_lists[block->size / STEP_BYTES] = block;
    kept_bytes += sizeof *block + block->size;
}

void *pool_resize(void *memory, size_t size)
{
    void *resized = pool_allocate(size);
    if (memory != NULL) {
        size_t old_size = CONTAINER_OF(memory, struct block, bytes)->size;
        memcpy(resized, memory, old_size < size ? old_size : size);
        pool_free(memory);
    }
    return resized;
}
