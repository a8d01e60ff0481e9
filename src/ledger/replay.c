#include "ledger/replay.h"

#include <stdbool.h>

#include "base/memory.h"

struct comparison {
    bool differs;
    uint32_t status;
};

static uint32_t first_difference(const struct comparison *comparisons, size_t count, uint32_t same)
{
    for (size_t i = 0; i < count; i++) {
        if (comparisons[i].differs) {
            return comparisons[i].status;
        }
    }
    return same;
}

uint32_t ledger_account_replay(const struct ledger_account *submitted,
                               const struct ledger_account *stored)
{
    const struct comparison comparisons[] = {
        {submitted->flags != stored->flags, ACCOUNT_EXISTS_WITH_DIFFERENT_FLAGS},
        {submitted->user_data_128 != stored->user_data_128,
         ACCOUNT_EXISTS_WITH_DIFFERENT_USER_DATA_128},
        {submitted->user_data_64 != stored->user_data_64,
         ACCOUNT_EXISTS_WITH_DIFFERENT_USER_DATA_64},
        {submitted->user_data_32 != stored->user_data_32,
         ACCOUNT_EXISTS_WITH_DIFFERENT_USER_DATA_32},
        {submitted->ledger != stored->ledger, ACCOUNT_EXISTS_WITH_DIFFERENT_LEDGER},
        {submitted->code != stored->code, ACCOUNT_EXISTS_WITH_DIFFERENT_CODE},
    };
    return first_difference(comparisons, COUNT_OF(comparisons), ACCOUNT_EXISTS);
}

struct ledger_transfer ledger_transfer_inherit(const struct ledger_transfer *submitted,
                                               const struct ledger_transfer *pending)
{
    struct ledger_transfer whole = *submitted;
#define INHERIT(field) whole.field = whole.field != 0 ? whole.field : pending->field
    INHERIT(debit_account_id);
    INHERIT(credit_account_id);
    INHERIT(user_data_128);
    INHERIT(user_data_64);
    INHERIT(user_data_32);
    INHERIT(ledger);
    INHERIT(code);
#undef INHERIT
    if (whole.amount == ((whole.flags & TRANSFER_VOID_PENDING_TRANSFER) != 0 ? 0 : U128_MAX)) {
        whole.amount = pending->amount;
    }
    return whole;
}

uint32_t ledger_transfer_replay(const struct ledger_transfer *submitted,
                                const struct ledger_transfer *stored,
                                const struct ledger_transfer *pending)
{
    struct ledger_transfer meant = *submitted;
    if ((stored->flags & (TRANSFER_POST_PENDING_TRANSFER | TRANSFER_VOID_PENDING_TRANSFER)) != 0) {
        meant = ledger_transfer_inherit(submitted, pending);
    } else if ((stored->flags & (TRANSFER_BALANCING_DEBIT | TRANSFER_BALANCING_CREDIT)) != 0 &&
               meant.amount > stored->amount) {
        meant.amount = stored->amount; /* The submitted amount was only a ceiling. */
    }
    const struct comparison comparisons[] = {
        {meant.flags != stored->flags, TRANSFER_EXISTS_WITH_DIFFERENT_FLAGS},
        {meant.pending_id != stored->pending_id, TRANSFER_EXISTS_WITH_DIFFERENT_PENDING_ID},
        {meant.timeout != stored->timeout, TRANSFER_EXISTS_WITH_DIFFERENT_TIMEOUT},
        {meant.debit_account_id != stored->debit_account_id,
         TRANSFER_EXISTS_WITH_DIFFERENT_DEBIT_ACCOUNT_ID},
        {meant.credit_account_id != stored->credit_account_id,
         TRANSFER_EXISTS_WITH_DIFFERENT_CREDIT_ACCOUNT_ID},
        {meant.amount != stored->amount, TRANSFER_EXISTS_WITH_DIFFERENT_AMOUNT},
        {meant.user_data_128 != stored->user_data_128,
         TRANSFER_EXISTS_WITH_DIFFERENT_USER_DATA_128},
        {meant.user_data_64 != stored->user_data_64, TRANSFER_EXISTS_WITH_DIFFERENT_USER_DATA_64},
        {meant.user_data_32 != stored->user_data_32, TRANSFER_EXISTS_WITH_DIFFERENT_USER_DATA_32},
        {meant.ledger != stored->ledger, TRANSFER_EXISTS_WITH_DIFFERENT_LEDGER},
        {meant.code != stored->code, TRANSFER_EXISTS_WITH_DIFFERENT_CODE},
    };
    return first_difference(comparisons, COUNT_OF(comparisons), TRANSFER_EXISTS);
}
