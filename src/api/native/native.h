/* A listener for TigerBeetle's own protocol, which its official clients take for a cluster of one
 * replica. Their requests share the gateway's lanes with every other caller's. */
#pragma once

#include "base/error.h"
#include "base/settings.h"
#include "gateway/gateway.h"
#include "net/loop.h"

struct native_server;

/* Listens on NATIVE_ADDR. NULL, with `error` set, if it cannot or must not. The gateway and the
 * settings must outlive the server. */
struct native_server *native_server_start(struct loop *loop, struct gateway *gateway,
                                          const struct settings *settings, struct error *error);

/* Stops accepting, and closes each connection once its request is answered. Clients keep what
 * they sent since, and resend it to whoever listens next. */
void native_server_drain(struct native_server *server);

/* Whether no connection is open and no request is running. */
bool native_server_is_idle(const struct native_server *server);

/* Closes what is left and cancels its calls. The server is freed when the loop next runs. */
void native_server_stop(struct native_server *server);
