/* The errors that the transport itself answers with. Each means that nothing was changed. */
#pragma once

#include "net/exchange.h"

enum refusal {
    REFUSAL_MALFORMED,
    REFUSAL_INVALID_TIMEOUT,
    REFUSAL_UNAUTHENTICATED,
    REFUSAL_FORBIDDEN,
    REFUSAL_NO_ROUTE,
    REFUSAL_METHOD,
    REFUSAL_TIMEOUT,
    REFUSAL_BODY_TOO_LARGE,
    REFUSAL_MEDIA_TYPE,
    REFUSAL_ENCODING,
    REFUSAL_HEAD_TOO_LARGE,
    REFUSAL_OVERLOADED,
    REFUSAL_SHUTTING_DOWN,
    REFUSAL_DEADLINE,
    REFUSAL_COUNT,
};

/* Everything but the detail. */
const struct problem *refusal_problem(enum refusal refusal);
