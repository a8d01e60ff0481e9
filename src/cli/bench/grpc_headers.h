/* The headers of a gRPC call, in HPACK (RFC 7541). Like grpc-go, a connection puts every request
 * header in the peer's table once, and from then on sends one byte for each. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "cli/bench/remote.h"

/* One connection's. Zero it; its owner releases `block`. */
struct grpc_request_headers {
    struct buffer block;
    enum ledger_operation operation;
    uint8_t tabled;      /* How many of the operation's headers the peer's table holds. */
    bool settled;        /* `block` is right for every further call of the operation. */
    bool table_disabled; /* The peer's table is smaller than usual, so it goes unused. */
};

/* The header block of the next call, which must be sent. */
const struct buffer *grpc_request_headers_next(struct grpc_request_headers *headers,
                                               const struct bench_remote *remote,
                                               enum ledger_operation operation);

/* Takes the peer's SETTINGS_HEADER_TABLE_SIZE. */
void grpc_request_headers_limit(struct grpc_request_headers *headers, uint32_t table_bytes);

struct grpc_trailers {
    bool ok;
    bool not_sent;
    bool denied;
    char code[48]; /* lastro-code, or else the status as a word. Empty without either. */
    char detail[256];
};

/* Every header block of a connection must pass through here, in order. False if it is corrupt. */
bool grpc_trailers_read(nghttp2_hd_inflater *inflater, const struct buffer *block,
                        struct grpc_trailers *trailers);
