/* Money that the rail has settled in our favour: pix.credited and ted.credited, and the returns of
 * what we sent, pix.returned and ted.returned. */
#pragma once

#include "money/flow.h"

/* What an event says of money coming in. */
struct credit {
    struct errand errand;
    const struct inbox_message *message;
    enum payment_kind kind;
    u128 id;
    int64_t amount;
    u128 account; /* Zero if the creditor's could not be read. */
    u128 digest;  /* Of whom it is for. */
    const json_t *creditor;

    bool is_return;
    const char *original_name; /* As the return gives it, or NULL. */
    u128 original_id;
    u128 brcode_id; /* Of the wallet's code that it pays, or zero. */
};

/* Makes its errand the message's state. False once the message has been failed. */
bool credit_read(struct credit *credit, struct inbox_message *message, const struct money *money);

/* Wants its payment, if it has been made, and its creditor's wallet. */
void credit_want(struct desk *desk, const struct credit *credit);

/* Why the money cannot go to this wallet, which may be NULL: a payment's reason, or NULL. */
const char *credit_find_obstacle(const struct wallet *wallet, const json_t *creditor);

void credit_add_handlers(struct inbox *inbox, struct money *money);

/* The id that money in has, or would have, under the rail's id for it. */
u128 credit_id_of(uint32_t ledger, const char *rail_id);

/* Whether a payment or a return of this kind could have that id on the rail. */
bool credit_is_rail_id(enum payment_kind kind, const char *text);

/* For a credit whose chain to its wallet the ledger has refused for good. */
void credit_divert_to_suspense(struct desk *desk, struct payment *payment);
