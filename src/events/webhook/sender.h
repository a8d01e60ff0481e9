/* Posts webhooks, many at once, on connections that are kept alive. For one thread, but for
 * webhook_sender_wake().
 *
 * libcurl resolves, connects and does TLS. Requests are written here, because a libcurl transfer
 * for each would take more processor time than all the rest of a delivery. */
#pragma once

#include "base/list.h"
#include "base/settings.h"
#include "events/webhook/message.h"
#include "events/webhook/target.h"

struct webhook_destination {
    char *url;
    struct webhook_secrets secrets; /* Set by its owner. */
    struct buffer request_start;
    struct list idle; /* Its connections that carry no request, the latest first. */
};

void webhook_destination_open(struct webhook_destination *destination, const char *url);

/* Its transfers must have ended. */
void webhook_destination_close(struct webhook_destination *destination);

struct webhook_result {
    long status;       /* 0 if no answer came. */
    const char *error; /* NULL for a 2xx, else static text: it quotes no URL and no answer. */
    bool unreachable;  /* No connection could be made, so any other event would fail too. */
    uint64_t retry_after_ms;
    uint64_t duration_ns;
};

struct webhook_sender;
struct webhook_transfer;

typedef void webhook_done(void *context, const struct webhook_result *result);

/* The arguments must outlive it. NULL on failure. */
struct webhook_sender *webhook_sender_create(const struct settings *settings,
                                             const struct webhook_targets *targets,
                                             struct error *error);

/* Every destination must have been closed. */
void webhook_sender_destroy(struct webhook_sender *sender);

/* Copies the event. `done` runs in a later webhook_sender_run(), unless it is cancelled. */
struct webhook_transfer *webhook_sender_post(struct webhook_sender *sender,
                                             struct webhook_destination *destination,
                                             const struct event *event, webhook_done *done,
                                             void *context);
void webhook_transfer_cancel(struct webhook_transfer *transfer);

/* Waits until a transfer can move, a wake-up comes or `wait_ms` pass, and moves those that can. */
void webhook_sender_run(struct webhook_sender *sender, uint32_t wait_ms);

void webhook_sender_wake(struct webhook_sender *sender);
