#include "ledger/filter.h"

static const char *range_fault(uint64_t timestamp_min, uint64_t timestamp_max, uint32_t limit)
{
    if (timestamp_min > LEDGER_TIMESTAMP_MAX) {
        return "timestamp_min must be below 2^63";
    }
    if (timestamp_max > LEDGER_TIMESTAMP_MAX) {
        return "timestamp_max must be below 2^63; zero means no upper bound";
    }
    if (timestamp_max != 0 && timestamp_min > timestamp_max) {
        return "timestamp_min must not be above timestamp_max";
    }
    if (limit == 0 || limit > LEDGER_BATCH_MAX) {
        return "limit must be from 1 to 8189";
    }
    return NULL;
}

static const char *reserved_fault(const uint8_t *reserved, size_t size, uint32_t unknown_flags)
{
    if (unknown_flags != 0) {
        return "flags has a reserved bit set";
    }
    for (size_t i = 0; i < size; i++) {
        if (reserved[i] != 0) {
            return "reserved must be zero";
        }
    }
    return NULL;
}

static const char *account_filter_fault(const struct ledger_account_filter *filter)
{
    if (filter->account_id == 0 || filter->account_id == U128_MAX) {
        return "account_id must be neither zero nor 2^128 - 1";
    }
    if ((filter->flags & (ACCOUNT_FILTER_DEBITS | ACCOUNT_FILTER_CREDITS)) == 0) {
        return "flags must include debits, credits or both";
    }
    const char *fault = range_fault(filter->timestamp_min, filter->timestamp_max, filter->limit);
    return fault != NULL
               ? fault
               : reserved_fault(filter->reserved, sizeof filter->reserved,
                                filter->flags & ~LEDGER_KNOWN_FLAGS(LEDGER_ACCOUNT_FILTER_FLAGS));
}

static const char *query_filter_fault(const struct ledger_query_filter *filter)
{
    const char *fault = range_fault(filter->timestamp_min, filter->timestamp_max, filter->limit);
    return fault != NULL
               ? fault
               : reserved_fault(filter->reserved, sizeof filter->reserved,
                                filter->flags & ~LEDGER_KNOWN_FLAGS(LEDGER_QUERY_FILTER_FLAGS));
}

const char *ledger_filter_fault(enum ledger_operation operation, const void *filter)
{
    bool by_account =
        operation == LEDGER_GET_ACCOUNT_TRANSFERS || operation == LEDGER_GET_ACCOUNT_BALANCES;
    return by_account ? account_filter_fault(filter) : query_filter_fault(filter);
}
