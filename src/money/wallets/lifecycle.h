/* What an operator does to a wallet. Each change commits with its event and its record; asking for
 * what is already so changes nothing. */
#pragma once

#include "money/action.h"
#include "money/flow.h"

enum lifecycle_step {
    LIFECYCLE_BLOCK,
    LIFECYCLE_UNBLOCK,
    LIFECYCLE_VERIFY,
    LIFECYCLE_UNVERIFY,
    LIFECYCLE_CLOSE,
};

/* The wallet as it was committed, or NULL if it is denied. It lasts as the workplace's loads do. */
struct wallet *lifecycle_take_step(struct workplace *workplace, u128 wallet_id,
                                   enum lifecycle_step step, const struct action *action,
                                   struct denial *denial);
