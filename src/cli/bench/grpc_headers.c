#include "cli/bench/grpc_headers.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "lastro/ledger/v1/ledger.pb-c.h"

enum {
    HPACK_INDEXED = 0x80,
    HPACK_LITERAL_TO_TABLE = 0x40,
    HPACK_EMPTY_TABLE = 0x20,
    HPACK_LITERAL = 0x00,
    HPACK_NEWEST_INDEX = 62,
    HPACK_ENTRY_OVERHEAD_BYTES = 32,
};

static void append_byte(struct buffer *block, size_t byte)
{
    buffer_append(block, &(uint8_t){(uint8_t)byte}, 1);
}

static void append_string(struct buffer *block, const char *text)
{
    size_t length = strlen(text);
    if (length >= 127) {
        append_byte(block, 127);
        for (length -= 127; length >= 128; length /= 128) {
            append_byte(block, 128 + length % 128);
        }
    }
    append_byte(block, length);
    buffer_append_text(block, text);
}

static void write_in_full(struct grpc_request_headers *headers, const struct bench_remote *remote)
{
    const ProtobufCServiceDescriptor *service = &lastro__ledger__v1__ledger__descriptor;
    char path[128];
    char timeout[24];
    snprintf(path, sizeof path, "/%s/%s", service->name, service->methods[headers->operation].name);
    snprintf(timeout, sizeof timeout, "%" PRIu64 "m", remote->timeout_ms);
    const char *const fields[][2] = {
        {":method", "POST"},
        {":scheme", remote->group.tls != NULL ? "https" : "http"},
        {":path", path},
        {":authority", remote->authority},
        {"content-type", "application/grpc"},
        {"user-agent", "lastro-bench/" LASTRO_VERSION},
        {"te", "trailers"},
        {"authorization", remote->authorization},
        {"grpc-timeout", timeout},
    };
    uint8_t count = COUNT_OF(fields) - (remote->timeout_ms == 0);
    size_t table_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        table_bytes += strlen(fields[i][0]) + strlen(fields[i][1]) + HPACK_ENTRY_OVERHEAD_BYTES;
    }
    bool fits = !headers->table_disabled && table_bytes <= NGHTTP2_DEFAULT_HEADER_TABLE_SIZE;
    if (headers->table_disabled) {
        append_byte(&headers->block, HPACK_EMPTY_TABLE);
    }
    for (size_t i = 0; i < count; i++) {
        append_byte(&headers->block, fits ? HPACK_LITERAL_TO_TABLE : HPACK_LITERAL);
        append_string(&headers->block, fields[i][0]);
        append_string(&headers->block, fields[i][1]);
    }
    headers->tabled = fits ? count : 0;
    headers->settled = !fits;
}

const struct buffer *grpc_request_headers_next(struct grpc_request_headers *headers,
                                               const struct bench_remote *remote,
                                               enum ledger_operation operation)
{
    bool same = headers->operation == operation;
    if (same && headers->settled) {
        return &headers->block;
    }
    headers->block.size = 0;
    headers->operation = operation;
    if (same && headers->tabled > 0) {
        for (size_t age = headers->tabled; age-- > 0;) {
            append_byte(&headers->block, HPACK_INDEXED | (HPACK_NEWEST_INDEX + age));
        }
        headers->settled = true;
    } else {
        write_in_full(headers, remote);
    }
    return &headers->block;
}

void grpc_request_headers_limit(struct grpc_request_headers *headers, uint32_t table_bytes)
{
    if (table_bytes < NGHTTP2_DEFAULT_HEADER_TABLE_SIZE) {
        *headers = (struct grpc_request_headers){.block = headers->block, .table_disabled = true};
    }
}

/* nghttp2 ends names and values with a terminator. */
static void read_field(const char *name, const char *value, struct grpc_trailers *trailers)
{
    if (strcmp(name, "grpc-status") == 0) {
        trailers->ok = strcmp(value, "0") == 0;
        trailers->denied = strcmp(value, "7") == 0 || strcmp(value, "16") == 0;
        if (!trailers->ok && trailers->code[0] == '\0') {
            snprintf(trailers->code, sizeof trailers->code, "grpc_status_%s", value);
        }
    } else if (value[0] == '\0') {
        return;
    } else if (strcmp(name, "grpc-message") == 0) {
        snprintf(trailers->detail, sizeof trailers->detail, "%s", value);
    } else if (strcmp(name, "lastro-code") == 0) {
        snprintf(trailers->code, sizeof trailers->code, "%s", value);
    } else if (strcmp(name, "lastro-not-sent") == 0) {
        trailers->not_sent = strcmp(value, "true") == 0;
    }
}

bool grpc_trailers_read(nghttp2_hd_inflater *inflater, const struct buffer *block,
                        struct grpc_trailers *trailers)
{
    trailers->ok = trailers->not_sent = trailers->denied = false;
    trailers->code[0] = trailers->detail[0] = '\0';
    int flags = block->size == 0 ? NGHTTP2_HD_INFLATE_FINAL : 0;
    for (size_t at = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
        nghttp2_nv field;
        ssize_t used =
            nghttp2_hd_inflate_hd2(inflater, &field, &flags, block->data + at, block->size - at, 1);
        if (used < 0) {
            return false;
        }
        at += (size_t)used;
        if ((flags & NGHTTP2_HD_INFLATE_EMIT) != 0) {
            read_field((const char *)field.name, (const char *)field.value, trailers);
        }
    }
    return nghttp2_hd_inflate_end_headers(inflater) == 0;
}
