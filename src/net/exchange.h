/* One request and its answer, as a handler sees them, whether they travel as HTTP/1.1, HTTP/2 or
 * gRPC. Everything here runs on the loop thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"

enum { PRINCIPAL_BYTES = 64 };

enum grpc_status {
    GRPC_OK = 0,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_NOT_FOUND = 5,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
    GRPC_UNAUTHENTICATED = 16,
};

/* An error. Over HTTP it is an RFC 9457 document with `code` and `not_sent` members. Over gRPC
 * it is a status with the trailers `lastro-code` and `lastro-not-sent: true`. */
struct problem {
    int http_status;
    enum grpc_status grpc_status;
    const char *code;       /* Stable, in snake_case. */
    const char *detail;     /* Any bytes: it is escaped, and cut at 1 KiB. */
    bool not_sent;          /* This request provably changed nothing. */
    uint32_t retry_after_s; /* Or 0. */
    const char *members; /* More of the HTTP document, as JSON that starts with a comma, or NULL. */
};

/* The server owns it. It ends when the handler answers, or when `abandoned` returns. */
struct exchange {
    const struct route *route;
    const char *path;    /* As it was sent, without the query string. */
    const char *query;   /* What followed the "?", or NULL. See net/parameters.h. */
    const uint8_t *body; /* Or one gRPC message without its prefix. Gone when `handle` returns. */
    size_t body_size;
    uint64_t timeout_ns; /* What is left of grpc-timeout or Request-Timeout-Ms; 0 without one. */
    uint32_t caller;     /* The connection's descriptor. */
    struct arena arena;  /* Released when the exchange ends. */

    char principal[PRINCIPAL_BYTES]; /* The name of the caller's token, or empty. Any bytes. */
    const char *idempotency_key;     /* The header's value, or NULL. Any bytes. */
    const char *webhook_id, *webhook_timestamp, *webhook_signature; /* Likewise. */

    /* A handler that returns without answering sets these. `abandoned` runs if the caller goes
     * away first, never from inside one of the functions below. */
    void (*abandoned)(struct exchange *exchange);
    void *handler_state;
};

/* The `enum scope` bits of the caller's token. */
unsigned exchange_scopes(struct exchange *exchange);

/* An empty buffer for the body of the answer or, for gRPC, its next message. Fill it, then call
 * one of the two functions below before doing anything else with any exchange. */
struct buffer *exchange_output(struct exchange *exchange);

/* Adds a header, in lower case, to the answer over HTTP. Both are copied, and neither may be
 * outside text. An answer takes up to four. */
void exchange_add_header(struct exchange *exchange, const char *name, const char *value);

/* Answers with the output and ends the exchange. gRPC ignores the status and the type, which is
 * static text. */
void exchange_respond(struct exchange *exchange, int http_status, const char *content_type);

/* On a streaming gRPC route: sends the output as one message and keeps the exchange open. */
void exchange_send_message(struct exchange *exchange);

/* Answers with an error and ends the exchange. */
void exchange_fail(struct exchange *exchange, const struct problem *problem);
