/* Protocol Buffers' wire format, as far as our schemas use it: varints and runs of bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum wire_type { WIRE_VARINT = 0, WIRE_BYTES = 2 };

/* What is left to read. */
struct wire {
    const uint8_t *next;
    size_t left;
};

struct wire_field {
    uint64_t number;
    unsigned type;     /* Of any type but the two above, no value is read. */
    uint64_t varint;   /* For WIRE_VARINT. */
    struct wire bytes; /* For WIRE_BYTES. */
};

/* False if it is cut short or has more than 64 bits. */
static inline bool wire_read_varint(struct wire *wire, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && wire->left > 0; shift += 7) {
        uint8_t byte = *wire->next++;
        wire->left--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return shift < 63 || byte <= 1;
        }
    }
    return false;
}

/* False at the end, and for a field that is cut short. */
static inline bool wire_read_field(struct wire *wire, struct wire_field *field)
{
    uint64_t key;
    if (!wire_read_varint(wire, &key)) {
        return false;
    }
    *field = (struct wire_field){.number = key >> 3, .type = key & 7};
    if (field->type == WIRE_VARINT) {
        return wire_read_varint(wire, &field->varint);
    }
    if (field->type == WIRE_BYTES) {
        uint64_t size;
        if (!wire_read_varint(wire, &size) || size > wire->left) {
            return false;
        }
        field->bytes = (struct wire){wire->next, size};
        wire->next += size;
        wire->left -= size;
    }
    return true;
}

/* The writers take where to write and return where they ended. The caller has made room. Field
 * numbers are below 16, so a key is one byte. */

static inline uint8_t *wire_write_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7) {
        *out++ = (uint8_t)(value | 0x80);
    }
    *out++ = (uint8_t)value;
    return out;
}

/* Zero is left out, as proto3 does. */
static inline uint8_t *wire_write_number(uint8_t *out, size_t number, uint64_t value)
{
    if (value == 0) {
        return out;
    }
    *out++ = (uint8_t)(number << 3 | WIRE_VARINT);
    return wire_write_varint(out, value);
}

static inline uint8_t *wire_write_bytes(uint8_t *out, size_t number, const void *bytes, size_t size)
{
    *out++ = (uint8_t)(number << 3 | WIRE_BYTES);
    out = wire_write_varint(out, size);
    memcpy(out, bytes, size);
    return out + size;
}

/* Starts a nested message of under 16 KiB, and returns where its fields begin. */
static inline uint8_t *wire_begin_message(uint8_t *out, size_t number)
{
    *out = (uint8_t)(number << 3 | WIRE_BYTES);
    return out + 2;
}

/* Fills in the length of the message whose fields run from `begin` to `end`. */
static inline uint8_t *wire_end_message(uint8_t *begin, uint8_t *end)
{
    size_t size = (size_t)(end - begin);
    if (size >= 0x80) {
        memmove(begin + 1, begin, size);
    }
    return wire_write_varint(begin - 1, size) + size;
}
