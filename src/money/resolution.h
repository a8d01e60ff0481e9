/* A Pix that waits, with no hold, for the connector to say whose its key is:
 *
 *     resolving --> key.resolved, checked --> schedule_or_send()
 *         `--> not found, a mismatch, no answer in time, or denied --> failed
 *
 * All that it needs is in the payment's details: its initiation, and any "creditor", which the
 * answer must agree with. If they have "resolved_at", as those of a payment kept for a later day
 * may, only the holder must: a key may move to another of their accounts. */
#pragma once

#include "money/lookup.h"

/* Whether these details name a key or a dynamic code. */
bool resolution_is_needed(const json_t *details);

/* For a payment that has its wallet and such details, new or kept, in a state that may move to
 * `resolving`. Each call asks afresh: an answer to an earlier one is ignored. */
void resolution_start(struct desk *desk, struct payment *payment);

/* For recovery, when a `resolving` payment falls due. */
void resolution_expire(struct desk *desk, struct payment *payment);

/* Adds to a payment's details what was found for its key. */
void resolution_describe(json_t *details, const struct initiation *initiation,
                         const struct party *creditor, uint64_t resolved_ns);

/* Which of these EndToEndIds our payments have, for resolution_send(). Releases them. */
struct map *resolution_find_used(struct desk *desk, struct db_array *end_to_end_ids);

/* schedule_or_send(), under the EndToEndId that came with the creditor, if no payment has used it.
 */
bool resolution_send(struct desk *desk, struct payment *payment, const struct party *creditor,
                     const char *end_to_end_id, struct map *used, json_t *details,
                     struct denial *denial);

/* key.resolved and key.not_found. */
void resolution_add_handlers(struct inbox *inbox, struct money *money);
