/* Free lists for the small blocks that every call needs. With a thousand calls in flight, blocks
 * come and go in bursts that overflow the C library's own per-thread cache. Only the loop thread
 * uses it. Under AddressSanitizer nothing is reused, so misuse still shows. */
#pragma once

#include <stddef.h>

/* As malloc(), realloc() and free(), but they never fail, and work only with each other. */
void *pool_allocate(size_t size);
void *pool_resize(void *memory, size_t size);
void pool_free(void *memory);
