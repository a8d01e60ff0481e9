/* One HTTP/2 connection. nghttp2 compresses and checks the header fields, but the framing is ours:
 * its session layer took nearly half of the CPU time of a gRPC call. There are no priorities and no
 * pushes. A stream is a request, from its HEADERS until both sides have ended or one resets it.
 *
 * session.c reads frames, headers.c turns header blocks into requests, streams.c finds and closes
 * them, and reply.c writes answers under flow control. */
#pragma once

#include "net/http2/frame.h"
#include "net/request.h"

enum {
    /* Memory is bounded by the budget and by the handlers, so none of these needs to be tight. */
    HTTP2_STREAMS_MAX = 256 * 1024,
    HTTP2_STREAM_WINDOW_BYTES = 2 * REQUEST_BODY_BYTES_MAX,
    HTTP2_CONNECTION_WINDOW_BYTES = 1024 * 1024 * 1024,
};

/* A drain warns first, so that calls already on their way are answered rather than dropped. */
enum http2_farewell { FAREWELL_NONE, FAREWELL_WARNED, FAREWELL_FINAL };

/* The header block that is arriving. No other frame may come in the middle of it. */
struct http2_block {
    uint32_t stream;         /* 0 between blocks. */
    struct request *request; /* NULL for a block that is decoded only to keep the table in step. */
    bool is_trailers;
    bool ends_stream;
    bool malformed;
    bool reuses_stream;
    bool has_regular_field;
    uint8_t pseudo_fields; /* A bit for each that has come. */
    size_t decoded_bytes;
    size_t wire_bytes;
};

/* A constant header block in its shortest form, which holds until the encoder's table changes. */
struct http2_known_block {
    uint8_t size; /* 0 if it is not known. */
    uint8_t bytes[3];
};

enum { KNOWN_GRPC_OPENING, KNOWN_GRPC_SUCCESS, KNOWN_BLOCK_COUNT };

struct http2 {
    struct peer *peer;
    bool finished;
    enum http2_farewell farewell;
    uint64_t warned_ms;

    size_t preface_read;
    struct buffer partial; /* The start of a frame. */
    nghttp2_hd_inflater *inflater;
    struct http2_block block;
    uint32_t last_stream;     /* The highest that the peer has opened, */
    uint32_t last_accepted;   /* and the highest that was not ignored after the final GOAWAY. */
    uint32_t window_consumed; /* Since the last WINDOW_UPDATE. */
    uint64_t resets_due_ns;   /* When the resets so far are paid off, at the allowed rate. */

    struct request **buckets;
    uint32_t bucket_bits;
    uint32_t hash_factor;
    uint32_t stream_count;
    uint32_t untaken;        /* Answered requests whose streams are still open. */
    struct request *reading; /* Kept until its frame has been handled, even if its stream closes. */

    nghttp2_hd_deflater *deflater;
    struct http2_known_block known[KNOWN_BLOCK_COUNT];
    int64_t send_window;
    int64_t initial_stream_window;
    struct list sending; /* Replies that wait their turn, the socket or the connection's window. */
    struct list stalled; /* Replies that wait for their stream's window. */
};

static inline struct buffer *http2_output(struct http2 *http2)
{
    return connection_output(http2->peer->connection);
}

/* session.c */

/* Ends the connection with a GOAWAY that has this error code. */
void http2_fail(struct http2 *http2, uint32_t error_code);

/* Ends the connection if its streams are reset too fast. Our own resets count as well, since a
 * peer can cancel a call just as cheaply by earning one. */
void http2_count_reset(struct http2 *http2);

/* headers.c */

void http2_read_headers(struct http2 *http2, const struct frame *frame);
void http2_read_continuation(struct http2 *http2, const struct frame *frame);

/* The peer has ended its side of the stream, with these last bytes of the body. */
void http2_end_request(struct http2 *http2, struct request *request, const uint8_t *bytes,
                       size_t size);

/* streams.c */

void http2_streams_init(struct http2 *http2);
void http2_streams_release(struct http2 *http2);
struct request *http2_stream_open(struct http2 *http2, uint32_t stream);

/* NULL unless the stream is open. */
struct request *http2_stream_find(const struct http2 *http2, uint32_t stream);

/* Destroys the request, telling a handler that still has it. If it is the one being read, that
 * waits for http2_stream_leave(). */
void http2_stream_close(struct http2 *http2, struct request *request);
void http2_stream_reset(struct http2 *http2, struct request *request, uint32_t error_code);

/* Ends the reading of a frame. */
void http2_stream_leave(struct http2 *http2);

/* reply.c */

void http2_respond(struct request *request, int status, const char *content_type,
                   const struct buffer *body);

/* Writes what waiting replies the windows and the socket allow, a frame from each in turn. */
void http2_send_waiting(struct http2 *http2);

/* After the window of one stream, or with NULL of all of them, has grown. */
void http2_unstall(struct http2 *http2, struct request *request);

void http2_resize_header_table(struct http2 *http2, uint32_t size);
