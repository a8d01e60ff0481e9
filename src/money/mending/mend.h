/* What an operator's requests to move money have in common: a reason, a dry run and a record. */
#pragma once

#include "money/action.h"
#include "money/flow.h"

/* Embed it, zeroed, in the request's own struct. */
struct mend {
    struct errand errand;
    struct action action;
    bool is_dry_run;
    u128 key, digest; /* The key is zero for a dry run without one. */
};

/* What comes with each request. The body must outlive the mend. */
struct mend_request {
    const json_t *body;
    const char *principal;
    const char *idempotency_key;
    u128 path_id;
};

/* Reads reason and dry_run, once the body is known to have no members but `names`. */
bool mend_read(struct mend *mend, const struct mend_request *request, const char *names);

/* For a request that makes a payment, after mend_read(). */
bool mend_read_key(struct mend *mend, const struct mend_request *request);

/* Makes the payment the errand's, and records the action with the payment as its subject. */
void mend_record(struct desk *desk, struct mend *mend, const char *name, struct payment *payment);

/* The flow, or for a dry run its decision alone, which is then undone. */
void mend_run(struct workplace *workplace, const struct flow *flow, struct mend *mend);

/* That the books are not halted. */
bool mend_check_books(const struct desk *desk, struct denial *denial);
