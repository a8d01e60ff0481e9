/* The networks whose hosts may connect, since the protocol itself has no authentication. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/u128.h"

enum { NATIVE_NETWORKS_MAX = 256 };

/* IPv4 is held in its IPv4-mapped form. */
struct native_network {
    u128 address;
    u128 mask;
};

struct native_networks {
    uint32_t count;
    struct native_network items[NATIVE_NETWORKS_MAX];
};

/* Reads a list such as "10.0.0.0/8, 192.0.2.7, fd00::/8". */
bool native_networks_parse(struct native_networks *networks, const char *text, struct error *error);

/* An IPv4 host matches IPv4 networks alone, even when it arrives on an IPv6 socket. */
bool native_networks_contain(const struct native_networks *networks, const struct sockaddr *host);
