/* Inside the server: the life of a request, which is the same in every version of HTTP. The
 * protocol brings the head and the body, and destroys the request when the wire is done with it.
 *
 *     HEAD --> BODY --> HANDLING --> ANSWERED
 *       `--------`--- refused -------^
 *
 * Over HTTP/1.1, a request that is answered after it has arrived whole is destroyed on the spot.
 * Over HTTP/2, any answer may destroy it, except while the peer's bytes are being read. */
#pragma once

#include "net/peer.h"

enum {
    REQUEST_HEAD_BYTES_MAX = 16 * 1024,
    REQUEST_BODY_BYTES_MAX = 8 * 1024 * 1024,
    REQUEST_OPEN_BODY_BYTES_MAX = 64 * 1024, /* On a route that needs no token. */
    REQUEST_OVERHEAD_BYTES = 2048,           /* This struct, and an error's fields. */
    GRPC_PREFIX_BYTES = 5,
};

enum request_phase { REQUEST_HEAD, REQUEST_BODY, REQUEST_HANDLING, REQUEST_ANSWERED };

/* What the request line and the headers said. */
struct request_head {
    const struct route *routes; /* The first with this path, or NULL. */
    const char *unknown_path;   /* In the arena, if there is none. */
    char method[16];
    uint64_t content_length;
    uint64_t timeout_ns;
    const char *fault; /* Static: what is wrong with a header. */

    /* Only on an edge, and each may be NULL. */
    const char *allowed_origin; /* The edge's own copy. */
    const char *bearer;         /* In the arena, as is the next. */
    u128 *forwarded;

    enum refusal fault_refusal;
    uint32_t size;
    unsigned scopes;
    bool has_authorization;
    bool has_timeout;
    bool is_grpc; /* By its content type. */
};

struct request_stream {
    uint32_t id; /* 0 once it has closed. */
    uint32_t window_consumed;
    struct request *next_in_bucket;
    struct list waiting_link;
    uint64_t body_bytes;
    int64_t window_change; /* What we may send, beyond the peer's initial window. */
    size_t reply_sent;
    bool has_length;
    bool responding; /* A gRPC call's opening headers have been written. */
    bool replied;    /* So has the end of the reply. */
    bool untaken;    /* It is counted among its connection's untaken answers. */
};

struct request {
    struct exchange exchange;
    struct list link;
    struct peer *peer;
    enum request_phase phase;
    struct request_head head;
    bool grpc;     /* It is answered in gRPC's terms. */
    bool received; /* Its last byte has arrived. */
    bool waiting;  /* For the peer to send the rest of it, or to take its reply. */
    uint64_t waiting_since_ms;
    uint64_t started_ms;
    size_t charged;
    struct buffer body;
    struct buffer fields; /* An error's headers or trailers: name, NUL, value, NUL, and so on. */

    /* HTTP/2 only. */
    struct request_stream stream;
    struct buffer reply; /* What flow control is holding back. */

    _Alignas(16) uint8_t arena_memory[640]; /* Enough for a call with a few events. */
};

struct request *request_create(struct peer *peer);

/* Tells a handler that still has the request that its caller is gone. */
void request_abandon(struct request *request);

/* The request must not be with a handler. */
void request_destroy(struct request *request);

void request_set_method(struct request *request, const char *method, size_t length);
void request_set_target(struct request *request, const char *target, size_t length);

/* The name is in lower case, and the value has no space around it. */
void request_add_header(struct request *request, const char *name, size_t name_length,
                        const char *value, size_t length);

/* Routes the request and checks its token and headers. False if it has been refused. */
bool request_admit(struct request *request);

/* Admits the request and gets ready for its body, or refuses it. */
void request_end_head(struct request *request);

/* These two do nothing to a request that has been answered. The second takes the last bytes. */
void request_add_body(struct request *request, const uint8_t *bytes, size_t size);
void request_end_body(struct request *request, const uint8_t *bytes, size_t size);

/* Answers with one of the transport's own errors, abandoning the handler if there is one. */
__attribute__((format(printf, 3, 4))) void
request_refuse(struct request *request, enum refusal refusal, const char *format, ...);

/* Whether it is a gRPC call that stays open until its caller ends it. */
bool request_is_open_ended(const struct request *request);

/* Brings the budget and `waiting` up to date, after a change of phase or of a buffer. */
void request_account(struct request *request);

/* Adds to `fields`. */
void request_add_field(struct request *request, const char *name, const char *value);

/* Steps through `fields`: `*name` starts as NULL. False after the last. */
bool request_next_field(const struct request *request, const char **name, const char **value);

/* Sends one gRPC message, if there is one. An answered call then ends, with its `fields` as the
 * trailers, or with OK if it has none. */
void http2_send_grpc(struct request *request, const struct buffer *message);
