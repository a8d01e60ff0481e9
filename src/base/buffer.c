#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/memory.h"

enum { CAPACITY_MIN = 256 };

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t capacity = buffer->capacity > 0 ? buffer->capacity * 2 : CAPACITY_MIN;
    if (capacity < buffer->size + extra) {
        capacity = buffer->size + extra;
    }
    buffer->data = memory_resize(buffer->data, capacity);
    buffer->capacity = capacity;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    ASSERT(length >= 0);

    size_t room = (size_t)length + 1;
    va_start(arguments, format);
    vsnprintf((char *)buffer_reserve(buffer, room), room, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)length;
}

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
