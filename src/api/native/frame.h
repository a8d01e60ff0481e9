/* The frames that TigerBeetle's clients exchange with a replica: a header of 256 bytes, then a
 * body. No I/O and no state. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/u128.h"

enum {
    NATIVE_HEADER_BYTES = 256,
    NATIVE_FRAME_BYTES_MAX = 1 << 20,
    NATIVE_BODY_BYTES_MAX = NATIVE_FRAME_BYTES_MAX - NATIVE_HEADER_BYTES,
    NATIVE_REGISTER_REQUEST_BYTES = 256,
    NATIVE_REGISTER_REPLY_BYTES = 64,
};

#define NATIVE_RELEASE(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))

/* A reply in the wrong format aborts the application, so this range grows only by releases whose
 * clients have been run against lastro. */
enum {
    NATIVE_RELEASE_OLDEST = NATIVE_RELEASE(0, 17, 0),
    NATIVE_RELEASE_NEWEST = NATIVE_RELEASE(0, 17, 9),
};

enum native_command {
    NATIVE_PING = 3,
    NATIVE_PONG = 4,
    NATIVE_REQUEST = 5,
    NATIVE_REPLY = 8,
    NATIVE_EVICTION = 18,
};

/* The operations that are not in the ledger's schema. */
enum { NATIVE_REGISTER = 2, NATIVE_NOOP = 6, NATIVE_GET_CHANGE_EVENTS = 137 };

/* Why a client is evicted, which is the only error that the protocol has. */
enum native_reason {
    NATIVE_NO_SESSION = 1,
    NATIVE_RELEASE_TOO_LOW = 2,
    NATIVE_RELEASE_TOO_HIGH = 3,
    NATIVE_INVALID_OPERATION = 4,
    NATIVE_INVALID_BODY = 5,
    NATIVE_INVALID_BODY_SIZE = 6,
};

/* Each checksum has 32 bytes, of which the second half is zero. */
struct native_header {
    u128 checksum; /* Of the rest of the header. */
    u128 checksum_padding;
    u128 body_checksum;
    u128 body_checksum_padding;
    u128 nonce;
    u128 cluster;
    uint32_t size; /* Of the whole frame. */
    uint32_t epoch;
    uint32_t view;
    uint32_t release;
    uint16_t protocol;
    uint8_t command;
    uint8_t replica;
    uint8_t reserved[12];
    union {
        struct {
            u128 client;
            uint64_t sent_ns;
        } ping;
        struct {
            uint64_t ping_sent_ns;
        } pong;
        struct {
            u128 parent;
            u128 parent_padding;
            u128 client;
            uint64_t session;
            uint64_t timestamp;
            uint32_t number;
            uint8_t operation;
        } request;
        struct {
            u128 request_checksum;
            u128 request_checksum_padding;
            u128 context;
            u128 context_padding;
            u128 client;
            uint64_t op;
            uint64_t commit;
            uint64_t timestamp;
            uint32_t number;
            uint8_t operation;
        } reply;
        struct {
            u128 client;
            uint8_t reserved[111];
            uint8_t reason;
        } eviction;
    };
};

_Static_assert(sizeof(struct native_header) == NATIVE_HEADER_BYTES, "wire size");

/* NULL if this is the intact header of a ping or a request; otherwise a static sentence. Bytes
 * that a later release might use go unchecked, so that its clients can be told to go. */
const char *native_header_fault(const struct native_header *header);

/* The sender of a header that has no fault. */
u128 native_header_client(const struct native_header *header);

bool native_header_is_intact(const struct native_header *header);
bool native_body_is_intact(const struct native_header *header, const void *body);

/* Sets the size and both checksums of a frame whose body follows its header in memory. */
void native_frame_seal(struct native_header *header, uint32_t body_size);

/* Each of these makes the sealed answer to `asked`. A reply's body is already in place. */
void native_frame_pong(struct native_header *pong, const struct native_header *asked);
void native_frame_eviction(struct native_header *eviction, const struct native_header *asked,
                           enum native_reason reason);
void native_frame_reply(struct native_header *reply, const struct native_header *asked,
                        uint32_t body_size, uint64_t timestamp);
