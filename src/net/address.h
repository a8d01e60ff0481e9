/* Network addresses as operators write them: HOST:PORT, [IPV6]:PORT, or :PORT for all
 * interfaces. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"

enum { ADDRESS_TEXT_BYTES = 64 };

struct address {
    char host[256]; /* Without brackets. Empty for all interfaces. */
    uint16_t port;  /* Never 0. */
};

bool address_parse(const char *text, struct address *address, struct error *error);

/* Finds the socket address: `last`, which may be NULL, if the host still has it, or else IPv4 if it
 * has both kinds. It may block on DNS. An empty host gives IPv6's wildcard, which covers IPv4 too,
 * or IPv4's on a machine without IPv6. */
bool address_resolve(const struct address *address, const struct sockaddr_storage *last,
                     struct sockaddr_storage *resolved, struct error *error);

/* Writes an IPv4 or IPv6 socket address in the form that address_parse() reads. */
void address_format(const struct sockaddr_storage *address, char text[static ADDRESS_TEXT_BYTES]);
