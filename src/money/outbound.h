/* The one path that every payment out of a wallet takes, whatever its origin: its checks, its hold,
 * the request to the rail, and its end on the rail's verdict. */
#pragma once

#include "money/flow.h"
#include "money/party.h"

/* Sends a payment that has its wallet, and whose creditor's account was wanted from the desk: or
 * that has its `other_wallet`, and then `creditor` may be NULL. It becomes `pending`, with these
 * details and those of the sending. If it is denied, nothing has changed. Takes the reference. */
bool outbound_send(struct desk *desk, struct payment *payment, const struct party *creditor,
                   json_t *details, struct denial *denial);

/* That this participant of ours can send on the rail now. Adds sender_ispb to the details. */
bool outbound_check_rail(struct desk *desk, enum payment_kind kind, const char *ispb,
                         json_t *details, struct denial *denial);

/* For a payment that is to go later: makes the checks that do not turn on its funds or the time,
 * and gives it its details and its fee, but plans and keeps nothing. */
bool outbound_rehearse(struct desk *desk, struct payment *payment, const struct party *creditor,
                       json_t *details, struct denial *denial);

/* Gives a Pix its EndToEndId. outbound_send() does, with the present time, if it has none. */
void outbound_name_for_spi(struct desk *desk, struct payment *payment, uint64_t wall_ns);

/* Once its hold is in the ledger: the request, and the wait for a verdict. */
void outbound_ask_rail(struct desk *desk, struct payment *payment);

/* For a payment that holds its money and is not in flight. `reason` is static. */
void outbound_settle(struct desk *desk, struct payment *payment);
void outbound_release(struct desk *desk, struct payment *payment, const char *reason);

/* That its `other_wallet` may receive it, and is the creditor, unless that is NULL. */
bool outbound_check_own_creditor(const struct payment *payment, const struct party *creditor,
                                 struct denial *denial);

/* That the wallet exists and may be debited. */
bool outbound_check_wallet(const struct wallet *wallet, struct denial *denial);

/* Always false. */
bool outbound_deny_unverified(struct denial *denial);

/* The direct participant that sends for this one of ours, or NULL if it is denied. */
const char *outbound_find_sender(struct desk *desk, const char *ispb, struct denial *denial);
