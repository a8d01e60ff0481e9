/* Connections to a gateway, and what a protocol supplies to make calls on one. */
#pragma once

#include "cli/bench/target.h"
#include "net/connection.h"

/* Far above the largest answer, 16,378 records in JSON. */
enum { BENCH_ANSWER_BYTES_MAX = 32 * 1024 * 1024 };

struct bench_link {
    struct bench_carrier carrier;
    struct bench_remote *remote;
    struct connection *connection; /* NULL between attempts. */
    void *state;                   /* The protocol's; NULL until the connection is established. */
    struct list down;              /* Among the links without a state. */
    uint64_t attempt_ns;           /* When the next attempt starts, or this one is given up. */
};

struct bench_protocol {
    const char *alpn;

    /* Sets the link's state and, now or later, its carrier's limit. */
    void (*start)(struct bench_link *link);
    void (*send)(struct bench_link *link, struct bench_call *call,
                 const struct bench_question *question);
    void (*abandon)(struct bench_link *link, struct bench_call *call);

    /* False if the peer broke the protocol. */
    bool (*receive)(struct bench_link *link, const uint8_t *bytes, size_t size);

    /* Gives `lost` to every outstanding call, and frees the state. */
    void (*stop)(struct bench_link *link, const struct bench_answer *lost);
};

extern const struct bench_protocol bench_grpc;
extern const struct bench_protocol bench_http;

struct bench_remote {
    struct bench_target target;
    const struct bench_protocol *protocol;
    struct connection_group group;
    struct sockaddr_storage address;
    const char *authority;
    char *authorization;
    uint32_t calls_each;
    uint64_t timeout_ms;
    struct list down;
    struct bench_link *opening;
    struct buffer request; /* Scratch space for the protocols. */
    struct buffer results;
    struct bench_link links[];
};

/* Stops giving calls to a link, and closes it. */
void bench_link_close(struct bench_link *link);
