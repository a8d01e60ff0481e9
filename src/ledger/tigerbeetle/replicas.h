/* TB_ADDRESSES as operators write it, turned into the numeric list that libtb_client takes. */
#pragma once

#include <netdb.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { REPLICAS_MAX = 6 };

struct replica {
    char host[256];
    uint16_t port;
    struct sockaddr_storage address; /* The last that replicas_resolve() found, or zeros. */
};

/* In the cluster's own order, which must never be changed. */
struct replicas {
    size_t count;
    struct replica each[REPLICAS_MAX];
};

/* Takes a comma-separated list of PORT, HOST, HOST:PORT or [IPV6]:PORT. As for TigerBeetle, the
 * default host is 127.0.0.1 and the default port 3001. */
bool replicas_parse(const char *text, struct replicas *replicas, struct error *error);

/* Looks up one replica, preferring its last address and then IPv4, as TigerBeetle does. Blocks. */
bool replica_resolve(const struct replica *replica, struct sockaddr_storage *address,
                     struct error *error);

/* Looks up every replica and writes the list for the library. A name that has stopped resolving
 * keeps its last address: a replica's name may vanish while it is down, and the others can still
 * serve. Blocks. */
bool replicas_resolve(struct replicas *replicas, char *list, size_t size, struct error *error);
