#include "events/webhook/target.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

#include "base/assert.h"
#include "base/memory.h"

static const char private_networks[] =
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 "
    "192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 "
    "224.0.0.0/3 "
    /* Azure's host services have a public number. */
    "168.63.129.16 "
    /* All of IPv6 but 2000::/3, and within that protocol assignments (Teredo among them) and
     * documentation. */
    "::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 3fff::/20";

bool webhook_targets_init(struct webhook_targets *targets, const char *allowed, struct error *error)
{
    ASSERT(networks_parse(&targets->private, "private", private_networks, error));
    targets->allowed.count = 0;
    return allowed == NULL ||
           networks_parse(&targets->allowed, "WEBHOOK_ALLOWED_NETWORKS", allowed, error);
}

/* The four bytes of the IPv4 host that NAT64 or 6to4 would pass a packet to, or NULL. */
static const uint8_t *find_embedded(const struct in6_addr *address)
{
    static const uint8_t nat64[12] = {0, 0x64, 0xff, 0x9b};
    const uint8_t *bytes = address->s6_addr;
    if (bytes[0] == 0x20 && bytes[1] == 0x02) {
        return bytes + 2;
    }
    return memcmp(bytes, nat64, sizeof nat64) == 0 ? bytes + 12 : NULL;
}

static struct sockaddr_in to_ipv4(const uint8_t bytes[static 4])
{
    struct sockaddr_in host = {.sin_family = AF_INET};
    memcpy(&host.sin_addr, bytes, sizeof host.sin_addr);
    return host;
}

/* ISATAP tunnels, under any prefix, to the IPv4 host in the last four bytes. */
static bool tunnels_to_private(const struct webhook_targets *targets,
                               const struct in6_addr *address)
{
    const uint8_t *bytes = address->s6_addr;
    struct sockaddr_in inner = to_ipv4(bytes + 12);
    return (bytes[8] & 0xfc) == 0 && memcmp(bytes + 9, "\x00\x5e\xfe", 3) == 0 &&
           networks_contain(&targets->private, (struct sockaddr *)&inner);
}

bool webhook_targets_permit(const struct webhook_targets *targets, const struct sockaddr *host,
                            bool encrypted)
{
    if (host->sa_family != AF_INET && host->sa_family != AF_INET6) {
        return false;
    }
    struct sockaddr_in inner;
    bool tunnelled = false;
    if (host->sa_family == AF_INET6) {
        const struct in6_addr *address = &((const struct sockaddr_in6 *)host)->sin6_addr;
        const uint8_t *embedded = find_embedded(address);
        tunnelled = tunnels_to_private(targets, address);
        if (embedded != NULL) {
            inner = to_ipv4(embedded);
            host = (struct sockaddr *)&inner;
        }
    }
    return networks_contain(&targets->allowed, host) ||
           (encrypted && !tunnelled && !networks_contain(&targets->private, host));
}

/* libcurl has already turned decimal, octal and hexadecimal hosts into dotted ones. */
static bool may_permit(const struct webhook_targets *targets, const char *host, bool encrypted)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    char bare[INET6_ADDRSTRLEN];
    if (inet_pton(AF_INET, host, &ipv4.sin_addr) == 1) {
        return webhook_targets_permit(targets, (struct sockaddr *)&ipv4, encrypted);
    }
    if (sscanf(host, "[%45[^]]", bare) == 1 && inet_pton(AF_INET6, bare, &ipv6.sin6_addr) == 1) {
        return webhook_targets_permit(targets, (struct sockaddr *)&ipv6, encrypted);
    }
    return encrypted || targets->allowed.count > 0;
}

char *webhook_targets_check_url(const struct webhook_targets *targets, const char *url,
                                struct error *error)
{
    bool encrypted = strncasecmp(url, "https://", 8) == 0;
    if (strlen(url) > WEBHOOK_URL_BYTES_MAX ||
        (!encrypted && strncasecmp(url, "http://", 7) != 0)) {
        error_set(error, "url must start with https:// or http://, and have at most %d bytes",
                  WEBHOOK_URL_BYTES_MAX);
        return NULL;
    }
    for (const char *letter = url; *letter != '\0'; letter++) {
        if (*letter <= ' ' || *letter > '~') {
            error_set(error, "url must be ASCII with no spaces: percent-encode its path, and give "
                             "its host in Punycode");
            return NULL;
        }
    }
    CURLU *parts = curl_url();
    char *host = NULL;
    char *bare = NULL;
    char *shown = NULL;
    CURLUcode code = curl_url_set(parts, CURLUPART_URL, url, 0);
    code = code != CURLUE_OK ? code : curl_url_get(parts, CURLUPART_HOST, &host, 0);
    if (code != CURLUE_OK) {
        error_set(error, "url is not valid: %s", curl_url_strerror(code));
    } else if (!may_permit(targets, host, encrypted)) {
        error_set(error, "url must use https:// and a public host, unless its address is in "
                         "WEBHOOK_ALLOWED_NETWORKS");
    } else {
        curl_url_set(parts, CURLUPART_USER, NULL, 0);
        curl_url_set(parts, CURLUPART_PASSWORD, NULL, 0);
        ASSERT(curl_url_get(parts, CURLUPART_URL, &bare, 0) == CURLUE_OK);
        shown = memory_copy_text(bare);
    }
    curl_free(host);
    curl_free(bare);
    curl_url_cleanup(parts);
    return shown;
}
