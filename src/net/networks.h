/* Lists of IP networks, as operators write them in settings. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/u128.h"

enum { NETWORKS_MAX = 256, HOST_TEXT_BYTES = 46 };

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
bool networks_contain_host(const struct networks *networks, u128 host);

/* A host is one IP address, held as in struct network. */
u128 host_of(const struct sockaddr *address);
bool host_parse(const char *text, size_t length, u128 *host);
bool host_is_ipv4(u128 host);
void host_format(u128 host, char text[static HOST_TEXT_BYTES]);
