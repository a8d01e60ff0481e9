#include "base/memory.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/assert.h"

static void *checked(void *memory)
{
    ASSERT(memory != NULL && "out of memory");
    return memory;
}

void *memory_allocate(size_t size)
{
    return checked(malloc(size > 0 ? size : 1));
}

void *memory_allocate_zeroed(size_t count, size_t size)
{
    return checked(calloc(count > 0 ? count : 1, size));
}

void *memory_resize(void *memory, size_t size)
{
    return checked(realloc(memory, size > 0 ? size : 1));
}

void *memory_reach(void *items, uint32_t *count, uint32_t index, size_t item_size)
{
    if (index >= *count) {
        uint32_t grown = 2 * index + 1;
        items = memory_resize(items, grown * item_size);
        memset((char *)items + *count * item_size, 0, (grown - *count) * item_size);
        *count = grown;
    }
    return items;
}

char *memory_copy_text(const char *text)
{
    return checked(strdup(text));
}

void memory_keep_for_batches(void)
{
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    mallopt(M_MXFAST, 0); /* Merging a batch's small blocks later costs more than doing so now. */
}
