/* Where webhooks may go: public addresses over HTTPS, and the networks that the operator allows.
 * Nothing here opens a socket or resolves a name. */
#pragma once

#include "net/networks.h"

enum { WEBHOOK_URL_BYTES_MAX = 2048 };

struct webhook_targets {
    struct networks allowed;
    struct networks private; /* And every other range that is not on the public internet. */
};

/* `allowed` is WEBHOOK_ALLOWED_NETWORKS, or NULL. */
bool webhook_targets_init(struct webhook_targets *targets, const char *allowed,
                          struct error *error);

/* An IPv6 address that stands for an IPv4 one is judged as that one. */
bool webhook_targets_permit(const struct webhook_targets *targets, const struct sockaddr *host,
                            bool encrypted);

/* Checks all that can be known of a URL before its host is resolved. Returns it without user and
 * password, for the caller to free, or NULL with an error that does not quote it. */
char *webhook_targets_check_url(const struct webhook_targets *targets, const char *url,
                                struct error *error);
