/* Both ends of the wallet directory. A region's wallet events reach it as webhooks, so the outbox
 * gives them their signatures, retries and catching up. */
#pragma once

#include "events/webhook/message.h"
#include "money/action.h"
#include "money/denial.h"
#include "money/money.h"

/* One delivery. Its owner sets the first three and zeroes the rest. */
struct mirror_call {
    const char *region; /* Whom it claims to come from. */
    const struct webhook_proof *proof;
    const json_t *event;

    struct denial denial;
    const char *outcome; /* Unless it is denied: "applied", "stale" or "ignored". */
};

void mirror_apply(struct db *db, struct mirror_call *calls, uint32_t count);

/* In a region: announces again, as wallet.snapshot, a page of the wallets after this serial. Moves
 * `*after` on, or sets it to zero at the end. False if the transaction failed. */
bool mirror_announce(const struct money *money, struct db *db, const struct action *action,
                     int64_t *after, uint32_t *count);
