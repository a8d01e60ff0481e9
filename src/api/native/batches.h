/* The body of a request or reply, which holds one batch for each call that the application made:
 *
 *     elements of every batch | 0xff padding | each batch's count, last first | number of batches
 *
 * Counts are 16 bits, and the padding makes the trailer a whole number of elements. */
#pragma once

#include <stdint.h>

uint32_t native_trailer_bytes(uint32_t element_size, uint32_t batch_count);

/* The number of batches in a body, or 0 if it is malformed. */
uint32_t native_batches_count(const uint8_t *body, uint32_t size, uint32_t element_size);

/* The number of elements in one batch of a well-formed body. */
uint32_t native_batch_length(const uint8_t *body, uint32_t size, uint32_t index);

/* Writes the padding and the number of batches at the end of a body of this size. */
void native_batches_set_count(uint8_t *body, uint32_t size, uint32_t element_size,
                              uint32_t batch_count);

/* After native_batches_set_count(). */
void native_batch_set_length(uint8_t *body, uint32_t size, uint32_t index, uint32_t length);
