/* A payment that waits for its day, holding nothing, and then takes the path of any other:
 *
 *     scheduled --> (resolving, if it has a key) --> outbound_send(), or failed, or cancelled
 *         ^---------------`--- to be tried again ---------'
 *
 * Its `due_ns` is its next try. Its details have "scheduled_for", and say what earlier tries met.
 * executor.h makes the tries. */
#pragma once

#include "money/action.h"
#include "money/outbound.h"

/* As outbound_send(), except that a payment whose day has not come is checked and `scheduled`. */
bool schedule_or_send(struct desk *desk, struct payment *payment, const struct party *creditor,
                      json_t *details, struct denial *denial);

/* Makes a try of a `scheduled` payment that is due. `details` are its own, parsed, and
 * `creditor` is as for outbound_send(). */
void schedule_try(struct desk *desk, struct payment *payment, const struct party *creditor,
                  json_t *details);

/* For any payment that was denied while `resolving`. True if it is a schedule, and has been put off
 * or cancelled instead of failing. */
bool schedule_survives_denial(struct desk *desk, struct payment *payment,
                              const struct denial *denial);

/* For any payment whose opening chain the ledger has refused for good, once that is withdrawn and
 * its `reason` is set. True if it is a schedule, and has been put off instead of failing. */
bool schedule_survives_refusal(struct desk *desk, struct payment *payment);

struct cancellation {
    struct errand errand;
    u128 payment_id;
    struct action action;
};

extern const struct flow cancellation_flow;
