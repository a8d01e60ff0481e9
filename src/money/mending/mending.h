/* What operators do to mend the books. Each reads its request, runs it and leaves in the zeroed
 * errand either a denial or a payment, which lasts as long as the workplace's arena. */
#pragma once

#include "base/clock.h"
#include "money/mending/mend.h"

/* How long one operator's request to end a payment waits for a second. */
#define PROPOSAL_LIFETIME_NS NS_PER_DAY

/* A compensation against the sink: for a finding, or of a stated amount on one account. */
void mending_adjust(struct workplace *workplace, const struct mend_request *request,
                    struct errand *result);

/* The institution's own money, into the reserve or out of it. */
void mending_fund(struct workplace *workplace, const struct mend_request *request,
                  struct errand *result);

/* A credit in suspense goes to a wallet, or back to its payer. */
void mending_assign(struct workplace *workplace, const struct mend_request *request,
                    struct errand *result);
void mending_return(struct workplace *workplace, const struct mend_request *request,
                    struct errand *result);

/* Ends a payment that waits for the rail, once two principals have asked for the same. Until then
 * the payment is given as it was. */
void mending_release(struct workplace *workplace, const struct mend_request *request,
                     struct errand *result);
void mending_settle(struct workplace *workplace, const struct mend_request *request,
                    struct errand *result);
