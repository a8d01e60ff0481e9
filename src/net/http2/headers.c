#include "base/memory.h"
#include "base/u128.h"
#include "net/http.h"
#include "net/http2/session.h"

enum {
    UNTAKEN_REFUSALS_MAX = 256,
    FIELD_OVERHEAD_BYTES = 32,                       /* As SETTINGS_MAX_HEADER_LIST_SIZE counts. */
    DECODED_BYTES_MAX = 16 * REQUEST_HEAD_BYTES_MAX, /* Past this, a reset rather than an error. */
    WIRE_BYTES_MAX = 4 * DECODED_BYTES_MAX,          /* Past this, the connection ends. */
};

enum pseudo_field {
    PSEUDO_METHOD = 1 << 0,
    PSEUDO_SCHEME = 1 << 1,
    PSEUDO_PATH = 1 << 2,
    PSEUDO_AUTHORITY = 1 << 3,
    PSEUDO_REQUIRED = PSEUDO_METHOD | PSEUDO_SCHEME | PSEUDO_PATH,
};

#define IS_NAMED(field, literal) HTTP_IS((field)->name, (field)->namelen, literal)

/* False if the field is malformed. */
static bool take_pseudo_field(struct http2_block *block, const nghttp2_nv *field)
{
    const char *value = (const char *)field->value;
    enum pseudo_field kind = IS_NAMED(field, ":method")      ? PSEUDO_METHOD
                             : IS_NAMED(field, ":scheme")    ? PSEUDO_SCHEME
                             : IS_NAMED(field, ":path")      ? PSEUDO_PATH
                             : IS_NAMED(field, ":authority") ? PSEUDO_AUTHORITY
                                                             : 0;
    if (kind == 0 || (block->pseudo_fields & kind) != 0 || block->has_regular_field ||
        block->is_trailers || field->valuelen == 0) {
        return false;
    }
    block->pseudo_fields |= (uint8_t)kind;
    if (kind == PSEUDO_METHOD) {
        request_set_method(block->request, value, field->valuelen);
        return nghttp2_check_method(field->value, field->valuelen);
    }
    if (kind == PSEUDO_PATH) {
        request_set_target(block->request, value, field->valuelen);
        return nghttp2_check_path(field->value, field->valuelen);
    }
    return true; /* The other two are not used. */
}

/* False if the field is malformed, or means something only in HTTP/1.1. */
static bool take_regular_field(struct http2_block *block, const nghttp2_nv *field)
{
    block->has_regular_field = true;
    if (!nghttp2_check_header_name(field->name, field->namelen) ||
        !nghttp2_check_header_value_rfc9113(field->value, field->valuelen) ||
        IS_NAMED(field, "connection") || IS_NAMED(field, "keep-alive") ||
        IS_NAMED(field, "proxy-connection") || IS_NAMED(field, "transfer-encoding") ||
        IS_NAMED(field, "upgrade") ||
        (IS_NAMED(field, "te") && !HTTP_IS(field->value, field->valuelen, "trailers"))) {
        return false;
    }
    if (block->is_trailers) {
        return true;
    }
    const char *value = (const char *)field->value;
    if (IS_NAMED(field, "content-length")) {
        u128 length = 0;
        if (block->request->stream.has_length || !u128_parse(value, field->valuelen, &length)) {
            return false;
        }
        block->request->stream.has_length = true;
    }
    request_add_header(block->request, (const char *)field->name, field->namelen, value,
                       field->valuelen);
    return true;
}

static void take_field(struct http2_block *block, const nghttp2_nv *field)
{
    block->decoded_bytes += field->namelen + field->valuelen + FIELD_OVERHEAD_BYTES;
    bool is_pseudo = field->namelen > 0 && field->name[0] == ':';
    if (block->request == NULL) {
        /* Trailers may have crossed our reset, but a new request needs a new id. */
        block->reuses_stream |= block->is_trailers && is_pseudo;
    } else if (block->malformed || block->decoded_bytes > DECODED_BYTES_MAX) {
        block->malformed = true;
    } else if (is_pseudo) {
        block->malformed = !take_pseudo_field(block, field);
    } else if (block->decoded_bytes <= REQUEST_HEAD_BYTES_MAX ||
               (IS_NAMED(field, "content-type") && !block->request->head.is_grpc)) {
        /* Past the limit it only matters in which terms to refuse. One byte on the wire can stand
         * for a long field, so checking the rest would cost us far more than the peer. */
        block->malformed = !take_regular_field(block, field);
    }
}

void http2_end_request(struct http2 *http2, struct request *request, const uint8_t *bytes,
                       size_t size)
{
    struct request_stream *stream = &request->stream;
    request->received = true;
    if (stream->replied) {
        http2_stream_close(http2, request);
    } else if (stream->has_length && stream->body_bytes != request->head.content_length) {
        http2_stream_reset(http2, request, NGHTTP2_PROTOCOL_ERROR);
    } else {
        request_end_body(request, bytes, size);
    }
}

static void end_block(struct http2 *http2)
{
    struct http2_block block = http2->block;
    http2->block = (struct http2_block){0};
    struct request *request = http2->reading = block.request;
    if (block.reuses_stream) {
        http2_fail(http2, NGHTTP2_PROTOCOL_ERROR);
    }
    if (request == NULL) {
        return;
    }
    bool complete = block.is_trailers ? block.ends_stream
                                      : (block.pseudo_fields & PSEUDO_REQUIRED) == PSEUDO_REQUIRED;
    if (block.malformed || !complete) {
        http2_stream_reset(http2, request, NGHTTP2_PROTOCOL_ERROR);
        return;
    }
    if (!block.is_trailers) {
        request->head.size = (uint32_t)block.decoded_bytes;
        request_end_head(request);
    }
    if (block.ends_stream) {
        http2_end_request(http2, request, NULL, 0);
    }
}

void http2_read_continuation(struct http2 *http2, const struct frame *frame)
{
    http2->block.wire_bytes += FRAME_HEADER_BYTES + frame->size;
    if (http2->block.wire_bytes > WIRE_BYTES_MAX) {
        http2_fail(http2, NGHTTP2_ENHANCE_YOUR_CALM);
        return;
    }
    bool last = (frame->flags & NGHTTP2_FLAG_END_HEADERS) != 0;
    size_t done = 0;
    int flags;
    do {
        nghttp2_nv field;
        flags = 0;
        ssize_t used = nghttp2_hd_inflate_hd2(http2->inflater, &field, &flags,
                                              frame->payload + done, frame->size - done, last);
        if (used < 0) {
            http2_fail(http2, NGHTTP2_COMPRESSION_ERROR);
            return;
        }
        done += (size_t)used;
        if ((flags & NGHTTP2_HD_INFLATE_EMIT) != 0) {
            take_field(&http2->block, &field);
        }
    } while (flags == NGHTTP2_HD_INFLATE_EMIT);
    if (last) {
        nghttp2_hd_inflate_end_headers(http2->inflater);
        end_block(http2);
    }
}

/* NULL if the stream is turned away. */
static struct request *accept_stream(struct http2 *http2, uint32_t stream)
{
    struct peer *peer = http2->peer;
    http2->last_stream = stream;
    if (http2->farewell == FAREWELL_FINAL) {
        return NULL; /* The GOAWAY has said that it is not taken. */
    }
    http2->last_accepted = stream;
    if (http2->stream_count == HTTP2_STREAMS_MAX ||
        (http2->untaken >= UNTAKEN_REFUSALS_MAX &&
         !budget_has_room(&peer->budget, REQUEST_OVERHEAD_BYTES, peer_now_ms(peer)))) {
        /* Even an error would have to be held. This is HTTP/2's own way to say "not sent". */
        frame_add_number(http2_output(http2), NGHTTP2_RST_STREAM, stream, NGHTTP2_REFUSED_STREAM);
        return NULL;
    }
    return http2_stream_open(http2, stream);
}

void http2_read_headers(struct http2 *http2, const struct frame *frame)
{
    bool is_trailers = frame->stream <= http2->last_stream;
    struct request *request =
        is_trailers ? http2_stream_find(http2, frame->stream) : accept_stream(http2, frame->stream);
    if (request != NULL && request->received) {
        http2_stream_reset(http2, request, NGHTTP2_STREAM_CLOSED);
        request = NULL;
    }
    http2->block = (struct http2_block){
        .stream = frame->stream,
        .request = request,
        .is_trailers = is_trailers,
        .ends_stream = (frame->flags & NGHTTP2_FLAG_END_STREAM) != 0,
    };
    http2_read_continuation(http2, frame);
}
