/* HTTP/2's frames, as RFC 9113 lays them out. Their types, flags and error codes are nghttp2's. */
#pragma once

#include <endian.h>
#include <nghttp2/nghttp2.h>

#include "base/buffer.h"

enum {
    FRAME_HEADER_BYTES = 9,
    FRAME_PAYLOAD_BYTES_MAX = 16384, /* What every peer takes, and all that we take. */
    FRAME_SETTING_BYTES = 6,
    FRAME_PRIORITY_BYTES = 5,
    FRAME_PING_BYTES = 8,
};

struct frame {
    uint32_t size;
    uint8_t type;
    uint8_t flags;
    uint32_t stream;
    const uint8_t *payload;
};

static inline uint32_t frame_read_32(const uint8_t *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return be32toh(value);
}

/* Stream ids and window increments have 31 bits. */
static inline uint32_t frame_read_31(const uint8_t *bytes)
{
    return frame_read_32(bytes) & INT32_MAX;
}

static inline struct frame frame_parse(const uint8_t header[static FRAME_HEADER_BYTES])
{
    return (struct frame){frame_read_32(header) >> 8, header[3], header[4],
                          frame_read_31(header + 5), header + FRAME_HEADER_BYTES};
}

/* Appends a frame's header and returns where the caller writes its payload. */
static inline uint8_t *frame_add(struct buffer *out, uint8_t type, uint8_t flags, uint32_t stream,
                                 size_t size)
{
    uint8_t *header = buffer_reserve(out, FRAME_HEADER_BYTES + size);
    out->size += FRAME_HEADER_BYTES + size;
    const uint32_t words[] = {htobe32((uint32_t)size << 8 | type), htobe32(stream)};
    memcpy(header, &words[0], sizeof *words);
    header[4] = flags;
    memcpy(header + 5, &words[1], sizeof *words);
    return header + FRAME_HEADER_BYTES;
}

/* Appends a frame whose payload is one number. */
static inline void frame_add_number(struct buffer *out, uint8_t type, uint32_t stream,
                                    uint32_t number)
{
    number = htobe32(number);
    memcpy(frame_add(out, type, 0, stream, sizeof number), &number, sizeof number);
}
