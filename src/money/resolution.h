/* A Pix that waits, with no hold, for the connector to say whose its key is:
 *
 *     resolving --> key.resolved, checked --> outbound_send()
 *         `--> not found, a mismatch, no answer in time, or denied --> resolution_give_up()
 *
 * All that it needs is in the payment's details: "pix_key" or "brcode_url", "instrument", and any
 * "txid" and "creditor", which the answer must agree with. For a payment that has "scheduled_for"
 * and has been resolved before, only the holder must: a key may move to another of their accounts.
 */
#pragma once

#include "money/flow.h"

/* Whether these details name a key or a dynamic code. */
bool resolution_is_needed(const json_t *details);

/* For a payment that has its wallet and such details, new or kept, in a state that may move to
 * `resolving`. Each call asks afresh: an answer to an earlier one is ignored. */
void resolution_start(struct desk *desk, struct payment *payment);

/* The one end of a `resolving` payment that is not sent: it fails, with the denial's code as its
 * reason. That is key_not_found, creditor_mismatch, txid_mismatch, amount_mismatch, amount_missing,
 * end_to_end_id_used, key_lookup_timeout, or any of outbound_send()'s. */
void resolution_give_up(struct desk *desk, struct payment *payment, const struct denial *denial);

/* For recovery, when a `resolving` payment falls due. */
void resolution_expire(struct desk *desk, struct payment *payment);

/* key.resolved and key.not_found. */
void resolution_add_handlers(struct inbox *inbox, struct money *money);
