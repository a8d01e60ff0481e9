/* One connection, which speaks for one client: its bytes become frames, and answers go out. */
#pragma once

#include "api/native/state.h"

struct native_peer {
    struct native_server *server;
    struct connection *connection;
    struct native_client *client; /* Held from its first frame. */
    bool leaving;                 /* The connection is closing. */

    struct buffer unread;        /* Part of a header, or what arrived just before a pause. */
    struct native_header *frame; /* The request whose body is arriving, or NULL. */
    uint32_t body_bytes_left;    /* To add to `frame`, or without one to pass over. */
    uint64_t frame_began_ms;     /* 0 between frames and while paused. */
    bool paused;
    struct native_claim frame_claim;
    struct native_claim output_claim;
    struct native_budget *output_budget;
    struct loop_task review;
};

/* Their context is the server. */
extern const struct connection_handlers native_peer_handlers;

/* Sends a copy of a sealed frame. An eviction also ends the connection. */
void native_peer_send(struct native_peer *peer, const struct native_header *frame);

/* Ends the connection once its output is written. */
void native_peer_dismiss(struct native_peer *peer);
