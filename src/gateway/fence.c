#include "gateway/fence.h"

static bool includes(const struct gateway_id_range *range, u128 id)
{
    return id - range->first < range->count;
}

static bool account_trespasses(const struct gateway_fence *fence,
                               const struct ledger_account *account)
{
    return account->ledger == fence->ledger || includes(&fence->records, account->id) ||
           includes(&fence->accounts, account->id);
}

/* Its accounts need no look: the ledger refuses a transfer whose ledger is not theirs. */
static bool transfer_trespasses(const struct gateway_fence *fence,
                                const struct ledger_transfer *transfer)
{
    return transfer->ledger == fence->ledger || includes(&fence->records, transfer->id) ||
           includes(&fence->records, transfer->pending_id);
}

uint32_t fence_find_trespass(const struct gateway_fence *fence, enum ledger_operation operation,
                             const void *records, uint32_t count)
{
    const struct ledger_account *accounts = records;
    const struct ledger_transfer *transfers = records;
    uint32_t place = 0;
    while (place < count &&
           !(operation == LEDGER_CREATE_ACCOUNTS ? account_trespasses(fence, &accounts[place])
                                                 : transfer_trespasses(fence, &transfers[place]))) {
        place++;
    }
    return place;
}
