#include "api/native/batches.h"

#include <string.h>

enum { WORD_BYTES = 2, PADDING = 0xffff };

/* The trailer's words are numbered from the end of the body. */
static uint32_t word_get(const uint8_t *body, uint32_t size, uint32_t index)
{
    uint16_t word = 0;
    memcpy(&word, body + size - (index + 1) * WORD_BYTES, sizeof word);
    return word;
}

static void word_set(uint8_t *body, uint32_t size, uint32_t index, uint32_t value)
{
    uint16_t word = (uint16_t)value;
    memcpy(body + size - (index + 1) * WORD_BYTES, &word, sizeof word);
}

uint32_t native_trailer_bytes(uint32_t element_size, uint32_t batch_count)
{
    return ((batch_count + 1) * WORD_BYTES + element_size - 1) / element_size * element_size;
}

uint32_t native_batches_count(const uint8_t *body, uint32_t size, uint32_t element_size)
{
    if (size < WORD_BYTES) {
        return 0;
    }
    uint32_t batch_count = word_get(body, size, 0);
    uint32_t trailer_size = native_trailer_bytes(element_size, batch_count);
    if (batch_count == PADDING || trailer_size > size) {
        return 0;
    }
    for (uint32_t i = batch_count + 1; i < trailer_size / WORD_BYTES; i++) {
        if (word_get(body, size, i) != PADDING) {
            return 0;
        }
    }
    uint64_t elements = 0;
    for (uint32_t i = 0; i < batch_count; i++) {
        elements += native_batch_length(body, size, i);
    }
    return elements * element_size == size - trailer_size ? batch_count : 0;
}

uint32_t native_batch_length(const uint8_t *body, uint32_t size, uint32_t index)
{
    return word_get(body, size, index + 1);
}

void native_batches_set_count(uint8_t *body, uint32_t size, uint32_t element_size,
                              uint32_t batch_count)
{
    uint32_t trailer_size = native_trailer_bytes(element_size, batch_count);
    memset(body + size - trailer_size, 0xff, trailer_size);
    word_set(body, size, 0, batch_count);
}

void native_batch_set_length(uint8_t *body, uint32_t size, uint32_t index, uint32_t length)
{
    word_set(body, size, index + 1, length);
}
