/* Tells the ledger that the gateway has been using from one that has taken its place: emptied,
 * somebody else's, or an old copy. The witness is a record that the right one has. Heartbeats look
 * it up, and no call goes out on a session until one has found it. It then moves on to a record
 * that was created before that heartbeat left, and so trails the ledger by a second or two. */
#pragma once

#include "gateway/call.h"

struct witness_record {
    u128 id; /* Zero for none. */
    uint64_t timestamp;
    bool is_transfer;
};

/* Zeroed, it has no record, and any ledger will do. */
struct witness {
    struct witness_record known;
    struct witness_record latest; /* It may have been created in the wrong ledger. */
    bool is_missing;
};

/* Takes note of what an answered call has created. */
void witness_follow(struct witness *witness, const struct gateway_call *call,
                    const struct gateway_create_result *results);

/* `asked` is the witness as it was when its lookup left, and `found` the answer's record, or NULL.
 * Returns whether that is the right ledger's answer. */
bool witness_judge(struct witness *witness, const struct witness *asked, const void *found);
