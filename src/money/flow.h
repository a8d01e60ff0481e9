/* The shape of every business flow: commit the intents of a whole batch, make one ledger request,
 * commit the outcomes with their events. A flow supplies only its decision on one item.
 *
 * No transaction is open while the ledger is asked. Whatever a crash or a deadline leaves in flight
 * is finished by recovery, or by the next flow that names the same payment. */
#pragma once

#include "events/inbox.h"
#include "money/denial.h"
#include "money/desk.h"

/* One item. Embed it, zeroed, in the flow's own struct. */
struct errand {
    struct denial denial;    /* An errand that comes already denied is left out. */
    struct payment *payment; /* As it was last committed, or NULL. If in flight, it is pursued. */
    bool is_repeat;          /* It had been asked before. */
};

/* A transaction that loses a race runs again, and one that the database refuses runs again on each
 * half of its errands, with the three fields above cleared. So these change only the desk and what
 * they set anew each time. */
struct flow {
    /* If set, reads for the whole batch what `ask` needs to know, before any lock. */
    void (*survey)(struct desk *desk, struct errand **errands, uint32_t count);

    /* Calls desk_want(). */
    void (*ask)(struct desk *desk, struct errand *errand);

    /* If set, reads more for the whole batch, under the locks. */
    void (*study)(struct desk *desk, struct errand **errands, uint32_t count);

    /* Sees what the errands before it did. One that it denies should have changed nothing. */
    void (*decide)(struct desk *desk, struct errand *errand);

    /* If set, has the last word on an errand that was not denied, with no desk. */
    void (*review)(struct errand *errand);

    bool names_wallets; /* See struct desk. */

    /* Its errands are strangers to each other, so in a large batch those whose wallets are free may
     * go first. Then large batches overlap, where they would otherwise take turns. */
    bool is_unordered;
};

/* Where a flow runs. What it loads lasts until the arena is released or db_start() is called. */
struct workplace {
    const struct money *money;
    struct db *db;
    struct arena arena;

    /* If set, the ledger is not waited for beyond this, though the connection's deadline is later.
     */
    uint64_t answer_by_ns;
    bool bulk;         /* Takes the bulk lane. */
    bool is_rehearsal; /* flow_transact() undoes what it decides. */
};

/* The first step alone, for what involves no ledger. */
void flow_transact(struct workplace *workplace, const struct flow *flow, struct errand **errands,
                   uint32_t count);

void flow_run(struct workplace *workplace, const struct flow *flow, struct errand **errands,
              uint32_t count);

/* False, with the first such denial, if any errand has one whose status is at least this. */
bool flow_all_passed(struct errand **errands, uint32_t count, int least_status,
                     struct denial *denial);

/* For an inbox handler's `apply`, where each message's `state` is an errand. A denial's code must
 * be in the catalogue. A message whose payment is still in flight is tried again. */
bool flow_apply_messages(const struct money *money, const struct flow *flow,
                         struct inbox_batch *batch);

/* Fails the message with its errand's denial. Always false. */
bool flow_fail_message(struct inbox_message *message, const struct errand *errand);

/* For a request with an Idempotency-Key, whose hash was wanted as DESK_PAYMENT_KEY. True if the key
 * has been used: the errand is then that payment's repeat, or is denied as a conflict. While the
 * books are halted, any other key is denied too. */
bool flow_find_repeat(struct desk *desk, struct errand *errand, u128 key, u128 digest);
