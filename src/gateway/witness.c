#include "gateway/witness.h"

#include "base/log.h"

/* An account's id and timestamp lie where a transfer's do. */

void witness_follow(struct witness *witness, const struct gateway_call *call,
                    const struct gateway_create_result *results)
{
    if (witness->known.id == 0 || witness->is_missing || call->event_count == 0) {
        return;
    }
    const struct ledger_transfer *records = call->events;
    uint32_t last = call->event_count - 1;
    if (results[last].outcome == GATEWAY_CREATED) {
        witness->latest = (struct witness_record){records[last].id, results[last].timestamp,
                                                  call->operation == LEDGER_CREATE_TRANSFERS};
    }
}

bool witness_judge(struct witness *witness, const struct witness *asked, const void *found)
{
    const struct ledger_transfer *record = found;
    bool is_there = record != NULL && record->timestamp == asked->known.timestamp;
    if (!is_there && !witness->is_missing) {
        LOG(LOG_ERROR, "ledger_emptied",
            LOG_TEXT("detail", "the ledger has been emptied or replaced, so nothing is sent to it: "
                               "bring the right one back, or stop and run lastro rebuild"));
    } else if (is_there && witness->is_missing) {
        LOG(LOG_INFO, "ledger_back", LOG_TEXT("detail", "the right ledger answers again"));
    }
    witness->is_missing = !is_there;
    if (!is_there) {
        witness->latest = witness->known;
    } else if (asked->latest.timestamp > witness->known.timestamp) {
        witness->known = asked->latest;
    }
    return is_there;
}
