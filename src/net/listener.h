/* A TCP listener for any protocol. It hands connections to their handlers, and keeps their number
 * under a limit and short of the process's last descriptors, which the ledger needs to heal. */
#pragma once

#include "base/error.h"
#include "net/connection.h"

/* What the options point to must outlive the listener. */
struct listener_options {
    const char *name;    /* For logs and metrics. */
    const char *address; /* As address_parse() reads it. */
    struct tls *tls;     /* NULL for plain text. */
    uint32_t connections_max;
    uint64_t write_timeout_ms; /* A peer that takes longer over one write is closed. */
    const struct connection_handlers *handlers;
    void *context; /* For `opened`. */
};

struct listener;

/* NULL, with `error` set, if it cannot listen. */
struct listener *listener_start(struct loop *loop, const struct listener_options *options,
                                struct error *error);

/* Gives up the port. Open connections carry on. */
void listener_stop_accepting(struct listener *listener);

uint32_t listener_connection_count(const struct listener *listener);

/* Closes every connection, running each `closed` before it returns. Not for use inside a handler.
 * The listener is freed when the loop next runs. */
void listener_stop(struct listener *listener);

/* Counts the connections that a named listener refuses or cuts off for one reason. */
struct metric *listener_drop_counter(const char *listener, const char *reason);
