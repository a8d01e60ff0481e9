/* Lists of IP networks, as operators write them in settings. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/u128.h"

enum { NETWORKS_MAX = 256 };

/* IPv4 is held in its IPv4-mapped form. */
struct network {
    u128 address;
    u128 mask;
};

struct networks {
    uint32_t count;
    struct network items[NETWORKS_MAX];
};

/* Reads a list such as "10.0.0.0/8, 192.0.2.7, fd00::/8". Errors name `setting`. */
bool networks_parse(struct networks *networks, const char *setting, const char *text,
                    struct error *error);

/* An IPv4 host matches IPv4 networks alone, even when it arrives on an IPv6 socket. */
bool networks_contain(const struct networks *networks, const struct sockaddr *host);
