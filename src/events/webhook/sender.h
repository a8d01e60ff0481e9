/* Signs events to the Standard Webhooks scheme and posts them, many at once, on connections that
 * are kept alive. For one thread, but for webhook_sender_wake(). */
#pragma once

#include "base/settings.h"
#include "events/log.h"
#include "events/webhook/target.h"

enum { WEBHOOK_SECRET_BYTES = 32 };

struct webhook_destination {
    char url[WEBHOOK_URL_BYTES_MAX + 1];
    uint8_t secret[WEBHOOK_SECRET_BYTES];
    uint8_t previous_secret[WEBHOOK_SECRET_BYTES];
    uint64_t previous_until_ns; /* Monotonic. Until then, both sign. */
};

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

/* Every transfer must have ended. */
void webhook_sender_destroy(struct webhook_sender *sender);

/* The event's payload must last until the transfer ends. `done` runs in a later
 * webhook_sender_run(), unless the transfer is cancelled. */
struct webhook_transfer *webhook_sender_post(struct webhook_sender *sender,
                                             const struct webhook_destination *destination,
                                             const struct event *event, webhook_done *done,
                                             void *context);
void webhook_transfer_cancel(struct webhook_transfer *transfer);

/* Waits until a transfer can move, a wake-up comes or `wait_ms` pass, and moves those that can. */
void webhook_sender_run(struct webhook_sender *sender, uint32_t wait_ms);

void webhook_sender_wake(struct webhook_sender *sender);
