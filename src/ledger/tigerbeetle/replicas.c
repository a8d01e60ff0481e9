#include "ledger/tigerbeetle/replicas.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/assert.h"
#include "base/log.h"
#include "base/u128.h"
#include "net/address.h"

enum { DEFAULT_PORT = 3001 };

static bool parse_port(const char *text, size_t length, uint16_t *port)
{
    u128 number = 0;
    bool valid = u128_parse(text, length, &number) && number >= 1 && number <= UINT16_MAX;
    *port = (uint16_t)number;
    return valid;
}

static bool set_host(struct replica *replica, const char *text, size_t length, const char *marks)
{
    if (length == 0 || length >= sizeof replica->host) {
        return false;
    }
    for (size_t i = 0; i < length; i++) {
        if (!isalnum((unsigned char)text[i]) && strchr(marks, text[i]) == NULL) {
            return false;
        }
    }
    memcpy(replica->host, text, length);
    replica->host[length] = '\0';
    return true;
}

/* The resolver would read a mistyped 10.0.1 as 10.0.0.1, and 010.0.0.1 as 8.0.0.1. */
static bool is_malformed_number(const char *host)
{
    struct in_addr address;
    return host[strspn(host, "0123456789.")] == '\0' && inet_pton(AF_INET, host, &address) != 1;
}

static bool parse_replica(const char *text, size_t length, struct replica *replica)
{
    *replica = (struct replica){.host = "127.0.0.1", .port = DEFAULT_PORT};
    if (strspn(text, "0123456789") >= length) {
        return parse_port(text, length, &replica->port);
    }
    const char *end = text + length;
    const char *rest;
    if (text[0] == '[') {
        rest = memchr(text, ']', length);
        if (rest == NULL || !set_host(replica, text + 1, (size_t)(rest - text - 1), ":.")) {
            return false;
        }
        rest++;
    } else {
        rest = memchr(text, ':', length);
        rest = rest != NULL ? rest : end;
        if (!set_host(replica, text, (size_t)(rest - text), ".-_") ||
            is_malformed_number(replica->host)) {
            return false;
        }
    }
    return rest == end ||
           (*rest == ':' && parse_port(rest + 1, (size_t)(end - rest - 1), &replica->port));
}

bool replicas_parse(const char *text, struct replicas *replicas, struct error *error)
{
    replicas->count = 0;
    do {
        text += strspn(text, " \t");
        size_t span = strcspn(text, ",");
        size_t length = span;
        while (length > 0 && isspace((unsigned char)text[length - 1])) {
            length--;
        }
        if (replicas->count == REPLICAS_MAX) {
            return error_set_usage(error, "TB_ADDRESSES lists more than %d replicas", REPLICAS_MAX);
        }
        if (!parse_replica(text, length, &replicas->each[replicas->count++])) {
            return error_set_usage(
                error,
                "TB_ADDRESSES: entry %zu, \"%.*s\", is not PORT, HOST, HOST:PORT or "
                "[IPV6]:PORT with a port from 1 to 65535",
                replicas->count, (int)length, text);
        }
        text += span;
    } while (*text++ == ',');
    return true;
}

bool replica_resolve(const struct replica *replica, struct sockaddr_storage *address,
                     struct error *error)
{
    struct address name = {.port = replica->port};
    memcpy(name.host, replica->host, sizeof name.host);
    return address_resolve(&name, &replica->address, address, error) ||
           error_set(error, "TB_ADDRESSES: %s", error->message);
}

bool replicas_resolve(struct replicas *replicas, char *list, size_t size, struct error *error)
{
    size_t length = 0;
    for (size_t i = 0; i < replicas->count; i++) {
        struct replica *replica = &replicas->each[i];
        struct error cause;
        if (!replica_resolve(replica, &replica->address, &cause)) {
            if (replica->address.ss_family == AF_UNSPEC) {
                return error_set(error, "%s", cause.message);
            }
            LOG(LOG_WARNING, "replica_unresolved", LOG_TEXT("cause", cause.message));
        }
        char text[ADDRESS_TEXT_BYTES];
        address_format(&replica->address, text);
        length += (size_t)snprintf(list + length, size - length, "%s%s", i > 0 ? "," : "", text);
        ASSERT(length < size);
    }
    return true;
}
