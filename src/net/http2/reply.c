/* Header blocks are written at once, in the order that they are compressed. So is a body, as far
 * as the windows and the socket allow; the rest of it waits in its request. */
#include "base/assert.h"
#include "base/memory.h"
#include "base/u128.h"
#include "net/http.h"
#include "net/http2/session.h"

enum { FIELDS_MAX = 16 };

struct fields {
    size_t count;
    nghttp2_nv list[FIELDS_MAX];
};

static void add_field(struct fields *fields, const char *name, const char *value)
{
    ASSERT(fields->count < FIELDS_MAX);
    fields->list[fields->count++] =
        (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

static void add_request_fields(struct fields *fields, const struct request *request)
{
    for (const char *name = NULL, *value = NULL; request_next_field(request, &name, &value);) {
        add_field(fields, name, value);
    }
}

static void add_grpc_opening(struct fields *fields)
{
    add_field(fields, ":status", "200");
    add_field(fields, "content-type", "application/grpc");
}

static void write_block(struct http2 *http2, const struct request *request, const uint8_t *block,
                        size_t size, bool ends_stream)
{
    uint8_t flags = NGHTTP2_FLAG_END_HEADERS | (ends_stream ? NGHTTP2_FLAG_END_STREAM : 0);
    memcpy(frame_add(http2_output(http2), NGHTTP2_HEADERS, flags, request->stream.id, size), block,
           size);
}

/* With `known`, remembers the block if it has come down to references to the table. */
static void write_fields(struct http2 *http2, const struct request *request,
                         const struct fields *fields, bool ends_stream,
                         struct http2_known_block *known)
{
    uint8_t block[FRAME_PAYLOAD_BYTES_MAX];
    ssize_t size =
        nghttp2_hd_deflate_hd(http2->deflater, block, sizeof block, fields->list, fields->count);
    ASSERT(size > 0);
    write_block(http2, request, block, (size_t)size, ends_stream);

    /* Only a reference fits a field in one byte, and references leave the table as it was. */
    if ((size_t)size != fields->count) {
        memset(http2->known, 0, sizeof http2->known);
    } else if (known != NULL) {
        known->size = (uint8_t)size;
        memcpy(known->bytes, block, known->size);
    }
}

static void write_known(struct http2 *http2, const struct request *request, int which)
{
    struct http2_known_block *known = &http2->known[which];
    bool ends_stream = which == KNOWN_GRPC_SUCCESS;
    if (known->size > 0) {
        write_block(http2, request, known->bytes, known->size, ends_stream);
        return;
    }
    struct fields fields = {0};
    if (ends_stream) {
        add_field(&fields, "grpc-status", "0");
    } else {
        add_grpc_opening(&fields);
    }
    write_fields(http2, request, &fields, ends_stream, known);
}

void http2_resize_header_table(struct http2 *http2, uint32_t size)
{
    ASSERT(nghttp2_hd_deflate_change_table_size(http2->deflater, size) == 0);
    memset(http2->known, 0, sizeof http2->known);
}

static int64_t stream_window(const struct http2 *http2, const struct request *request)
{
    return http2->initial_stream_window + request->stream.window_change;
}

/* How much of `size` can go in one frame now. */
static size_t sendable(const struct http2 *http2, const struct request *request, size_t size)
{
    int64_t window = stream_window(http2, request);
    window = window < http2->send_window ? window : http2->send_window;
    window = window < FRAME_PAYLOAD_BYTES_MAX ? window : FRAME_PAYLOAD_BYTES_MAX;
    if (window <= 0 || peer_is_behind(http2->peer)) {
        return 0;
    }
    return size < (size_t)window ? size : (size_t)window;
}

/* Returns where the caller writes the bytes. */
static uint8_t *add_data(struct http2 *http2, struct request *request, size_t size, bool last)
{
    http2->send_window -= (int64_t)size;
    request->stream.window_change -= (int64_t)size;
    /* A gRPC call ends with its trailers instead. */
    uint8_t flags = last && !request->grpc ? NGHTTP2_FLAG_END_STREAM : 0;
    return frame_add(http2_output(http2), NGHTTP2_DATA, flags, request->stream.id, size);
}

static void write_trailers(struct http2 *http2, struct request *request)
{
    bool opened = request->stream.responding;
    if (opened && request->fields.size == 0) {
        write_known(http2, request, KNOWN_GRPC_SUCCESS);
        return;
    }
    struct fields fields = {0};
    if (!opened) {
        add_grpc_opening(&fields);
    }
    add_request_fields(&fields, request);
    write_fields(http2, request, &fields, true, NULL);
}

/* After some of a reply has been written or kept: ends the stream, or has it wait. */
static void advance(struct http2 *http2, struct request *request)
{
    struct request_stream *stream = &request->stream;
    bool answered = request->phase == REQUEST_ANSWERED;
    if (stream->reply_sent < request->reply.size) {
        if (!list_is_linked(&stream->waiting_link)) {
            list_push_back(stream_window(http2, request) > 0 ? &http2->sending : &http2->stalled,
                           &stream->waiting_link);
            connection_wake(http2->peer->connection);
        }
    } else if (request->reply.size > 0) {
        buffer_release(&request->reply);
        stream->reply_sent = 0;
    }
    if (answered && request->reply.size == 0) {
        if (request->grpc) {
            write_trailers(http2, request);
        }
        stream->replied = true;
        if (request->received) {
            http2_stream_close(http2, request);
            return;
        }
    }
    http2->untaken += answered && !stream->untaken;
    stream->untaken = answered;
    request_account(request);
}

/* Returns where the caller writes `size` more bytes of the reply: on the wire if they can go in
 * one frame now, and otherwise behind what is already waiting. */
static uint8_t *extend_reply(struct http2 *http2, struct request *request, size_t size)
{
    if (request->reply.size == 0 && sendable(http2, request, size) == size) {
        return add_data(http2, request, size, true);
    }
    uint8_t *bytes = buffer_reserve(&request->reply, size);
    request->reply.size += size;
    return bytes;
}

void http2_send_grpc(struct request *request, const struct buffer *message)
{
    struct http2 *http2 = request->peer->state;
    if (http2->finished) {
        return; /* Nothing may follow the GOAWAY. The request goes with the connection. */
    }
    if (!request->stream.responding && request->fields.size == 0) {
        request->stream.responding = true;
        write_known(http2, request, KNOWN_GRPC_OPENING);
    }
    if (message != NULL) {
        uint32_t size = htobe32((uint32_t)message->size);
        uint8_t *bytes = extend_reply(http2, request, GRPC_PREFIX_BYTES + message->size);
        bytes[0] = 0;
        memcpy(bytes + 1, &size, sizeof size);
        if (message->size > 0) {
            memcpy(bytes + GRPC_PREFIX_BYTES, message->data, message->size);
        }
    }
    advance(http2, request);
}

void http2_respond(struct request *request, int status, const char *content_type,
                   const struct buffer *body)
{
    struct http2 *http2 = request->peer->state;
    if (http2->finished) {
        return;
    }
    char status_text[U128_TEXT_BYTES];
    char length_text[U128_TEXT_BYTES];
    u128_format((u128)status, status_text);
    u128_format(body->size, length_text);
    struct fields fields = {0};
    add_field(&fields, ":status", status_text);
    add_field(&fields, "date", http_date());
    add_field(&fields, "content-type", content_type);
    add_field(&fields, "content-length", length_text);
    add_request_fields(&fields, request);

    bool has_body = body->size > 0 && strcmp(request->head.method, "HEAD") != 0;
    write_fields(http2, request, &fields, !has_body, NULL);
    if (has_body) {
        memcpy(extend_reply(http2, request, body->size), body->data, body->size);
    }
    advance(http2, request);
}

void http2_send_waiting(struct http2 *http2)
{
    struct list *link;
    while (http2->send_window > 0 && !peer_is_behind(http2->peer) &&
           (link = list_pop_front(&http2->sending)) != NULL) {
        struct request *request = CONTAINER_OF(link, struct request, stream.waiting_link);
        size_t left = request->reply.size - request->stream.reply_sent;
        size_t size = sendable(http2, request, left);
        if (size > 0) {
            memcpy(add_data(http2, request, size, size == left),
                   request->reply.data + request->stream.reply_sent, size);
            request->stream.reply_sent += size;
        }
        advance(http2, request);
    }
}

void http2_unstall(struct http2 *http2, struct request *request)
{
    struct list *link;
    if (request == NULL) {
        while ((link = list_pop_front(&http2->stalled)) != NULL) {
            list_push_back(&http2->sending, link);
        }
    } else if (list_is_linked(link = &request->stream.waiting_link)) {
        list_remove(link);
        list_push_back(&http2->sending, link);
    }
    connection_wake(http2->peer->connection);
}
