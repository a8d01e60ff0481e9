#include "net/networks.h"

#include <arpa/inet.h>
#include <string.h>

static const u128 mapped_prefix = (u128)0xffff << 32;

static u128 from_ipv4(const struct in_addr *address)
{
    return mapped_prefix | ntohl(address->s_addr);
}

static u128 from_ipv6(const struct in6_addr *address)
{
    u128 value = 0;
    for (size_t i = 0; i < sizeof address->s6_addr; i++) {
        value = value << 8 | address->s6_addr[i];
    }
    return value;
}

bool host_is_ipv4(u128 host)
{
    return host >> 32 == mapped_prefix >> 32;
}

u128 host_of(const struct sockaddr *address)
{
    return address->sa_family == AF_INET
               ? from_ipv4(&((const struct sockaddr_in *)address)->sin_addr)
               : from_ipv6(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

bool host_parse(const char *text, size_t length, u128 *host)
{
    char copy[HOST_TEXT_BYTES] = "";
    if (length >= sizeof copy) {
        return false;
    }
    memcpy(copy, text, length);
    struct in_addr ipv4;
    struct in6_addr ipv6;
    if (inet_pton(AF_INET, copy, &ipv4) == 1) {
        *host = from_ipv4(&ipv4);
    } else if (inet_pton(AF_INET6, copy, &ipv6) == 1) {
        *host = from_ipv6(&ipv6);
    } else {
        return false;
    }
    return true;
}

void host_format(u128 host, char text[static HOST_TEXT_BYTES])
{
    uint8_t bytes[16];
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (uint8_t)(host >> (120 - 8 * i));
    }
    bool is_ipv4 = host_is_ipv4(host);
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, bytes + (is_ipv4 ? 12 : 0), text, HOST_TEXT_BYTES);
}

/* NULL, or what is wrong with the text. */
static const char *parse_network(struct network *network, const char *text, size_t length)
{
    const char *slash = memchr(text, '/', length);
    size_t host_length = slash != NULL ? (size_t)(slash - text) : length;
    if (!host_parse(text, host_length, &network->address)) {
        return "is not an IP address or a network such as 10.0.0.0/8";
    }
    unsigned width = memchr(text, ':', host_length) != NULL ? 128 : 32;
    u128 bits = width;
    if (slash != NULL &&
        (!u128_parse(slash + 1, length - host_length - 1, &bits) || bits > width)) {
        return "has an invalid prefix length";
    }
    unsigned host_bits = width - (unsigned)bits;
    network->mask = host_bits == 128 ? 0 : U128_MAX << host_bits;
    /* Either the address or the length is a slip, and guessing could let in too many. */
    return (network->address & ~network->mask) != 0 ? "has bits set beyond its prefix" : NULL;
}

bool networks_parse(struct networks *networks, const char *setting, const char *text,
                    struct error *error)
{
    static const char separators[] = ", \t\r\n";
    networks->count = 0;
    while (*(text += strspn(text, separators)) != '\0') {
        if (networks->count == NETWORKS_MAX) {
            return error_set_usage(error, "%s lists more than %d networks", setting, NETWORKS_MAX);
        }
        size_t length = strcspn(text, separators);
        const char *fault = parse_network(&networks->items[networks->count++], text, length);
        if (fault != NULL) {
            return error_set_usage(error, "%s: \"%.*s\" %s", setting, (int)length, text, fault);
        }
        text += length;
    }
    return networks->count > 0 || error_set_usage(error, "%s lists no network", setting);
}

bool networks_contain(const struct networks *networks, const struct sockaddr *host)
{
    return networks_contain_host(networks, host_of(host));
}

bool networks_contain_host(const struct networks *networks, u128 host)
{
    for (uint32_t i = 0; i < networks->count; i++) {
        const struct network *network = &networks->items[i];
        if ((host & network->mask) == network->address &&
            host_is_ipv4(host) == host_is_ipv4(network->address)) {
            return true;
        }
    }
    return false;
}
