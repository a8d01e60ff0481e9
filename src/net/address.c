#include "net/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/u128.h"

bool address_parse(const char *text, struct address *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    const char *host = text;
    size_t length = colon != NULL ? (size_t)(colon - text) : 0;
    bool bracketed = length > 2 && host[0] == '[' && host[length - 1] == ']';
    if (bracketed) {
        host++;
        length -= 2;
    }
    if (colon == NULL || length >= sizeof address->host ||
        strcspn(host, bracketed ? "[]/ " : "[]/ :") < length) {
        return error_set_usage(error, "\"%s\" is not HOST:PORT, [IPV6]:PORT or :PORT", text);
    }
    u128 port = 0;
    if (!u128_parse(colon + 1, strlen(colon + 1), &port) || port == 0 || port > UINT16_MAX) {
        return error_set_usage(error, "the port in \"%s\" must be a number from 1 to 65535", text);
    }
    *address = (struct address){.port = (uint16_t)port};
    memcpy(address->host, host, length);
    return true;
}

static const char *wildcard(void)
{
    int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0) {
        return "0.0.0.0";
    }
    close(probe);
    return "::";
}

bool address_resolve(const struct address *address, const struct sockaddr_storage *last,
                     struct sockaddr_storage *resolved, struct error *error)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    const char *host = address->host[0] != '\0' ? address->host : wildcard();
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int status = getaddrinfo(host, port, &hints, &found);
    if (status != 0) {
        return error_set(error, "cannot resolve %s: %s", host, gai_strerror(status));
    }
    ASSERT(found != NULL);
    const struct addrinfo *best = found;
    for (const struct addrinfo *each = found; each != NULL; each = each->ai_next) {
        if (last != NULL && memcmp(each->ai_addr, last, each->ai_addrlen) == 0) {
            best = each;
            break;
        }
        if (best->ai_family != AF_INET && each->ai_family == AF_INET) {
            best = each;
        }
    }
    *resolved = (struct sockaddr_storage){0};
    memcpy(resolved, best->ai_addr, best->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

void address_format(const struct sockaddr_storage *address, char text[static ADDRESS_TEXT_BYTES])
{
    char host[INET6_ADDRSTRLEN];
    char port[8];
    if (getnameinfo((const struct sockaddr *)address, sizeof *address, host, sizeof host, port,
                    sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        snprintf(text, ADDRESS_TEXT_BYTES, "unknown");
        return;
    }
    snprintf(text, ADDRESS_TEXT_BYTES, address->ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
             port);
}
