/* One TCP connection, plain or TLS, for any protocol. Reads land in a buffer that all
 * connections share, and output waits for the end of the loop turn and goes in one write, so an
 * idle connection holds no buffer. Everything here runs on the loop thread.
 *
 * No function below runs a handler before it returns. */
#pragma once

#include "base/buffer.h"
#include "base/u128.h"
#include "net/address.h"
#include "net/loop.h"

struct connection;
struct tls;

/* A protocol that holds back while the backlog is at least this is told when it has cleared. */
enum { CONNECTION_BACKLOG_BYTES = 256 * 1024 };

/* `state` is what `opened` returned. Those marked optional may be NULL. */
struct connection_handlers {
    void *(*opened)(void *context, struct connection *connection);

    /* The bytes are gone when it returns, and have no particular alignment. */
    void (*received)(void *state, const uint8_t *bytes, size_t size);

    /* Optional. The peer will send no more, but may still read. Without it, that closes. */
    void (*ended)(void *state);

    /* Optional. The turn is ending after connection_output() or connection_wake(), or a backlog
     * has just cleared. What it adds to the output goes in the same write. */
    void (*writable)(void *state);

    /* Optional. About ten times a second, for timeouts. The time is uv_now()'s. */
    void (*tick)(void *state, uint64_t now_ms);

    /* Always the last. The connection must not be used once it returns. */
    void (*closed)(void *state);
};

/* Where to append bytes for the peer. Ask again in each turn. Nothing here bounds the backlog:
 * pause reading while it is large. Add nothing after a finish. */
struct buffer *connection_output(struct connection *connection);

/* Has `writable` run at the end of the turn. */
void connection_wake(struct connection *connection);

/* Bytes of output that the kernel has not taken yet. */
size_t connection_backlog(const struct connection *connection);

/* While paused, neither `received` nor `ended` runs. A reset still closes the connection. */
void connection_pause(struct connection *connection);
void connection_resume(struct connection *connection);

/* From now on no read takes more than this, which bounds what a protocol must keep when it pauses.
 */
void connection_limit_read(struct connection *connection, size_t bytes);

/* Writes the output and then closes; only `closed` runs from now on. Closing on unread input
 * resets a connection, which can destroy the reply, so with `peer_is_sending` input is read and
 * dropped until the peer stops. */
void connection_finish(struct connection *connection, bool peer_is_sending);

/* Drops the output and closes; only `closed` runs from now on, before the loop next waits. */
void connection_close(struct connection *connection);

/* For a connection that this side began: whether TCP and TLS are up, so that output may follow. */
bool connection_is_established(const struct connection *connection);

/* No other connection has this number until `closed` has returned. */
uint32_t connection_descriptor(const struct connection *connection);

/* When bytes last arrived or left, or else when it opened, by uv_now(). */
uint64_t connection_active_ms(const struct connection *connection);

/* The peer's IP address, as net/networks.h holds one. False if the peer has already gone. */
bool connection_peer_host(const struct connection *connection, u128 *host);

void connection_peer(const struct connection *connection, char text[static ADDRESS_TEXT_BYTES]);

/* The rest is for the listener, and for whoever else brings sockets. */

/* What the connections of one listener share. */
struct connection_group {
    struct loop *loop;
    const char *name;
    const struct connection_handlers *handlers;
    void *context;
    struct tls *tls;
    uint64_t write_timeout_ms;
    /* For a client: what the peer sent before the connection broke is still received. */
    bool reads_last_words;
    struct list members;
    uint32_t count;
    struct metric *open;
    struct metric *stalled;
    struct metric *tls_failed;
    struct error tls_failure; /* The latest. */
};

/* Takes over a non-blocking socket. */
void connection_open(struct connection_group *group, int descriptor);

void connection_group_tick(struct connection_group *group);

/* Closes every member, and runs their `closed` before it returns. */
void connection_group_close(struct connection_group *group);
