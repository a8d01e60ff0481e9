#include "ledger/embedded/workload.h"

#include "base/clock.h"

enum { LONG_TIMEOUT_S = 86400 };

/* Long before any test runs. */
#define ANCIENT_NS (1000000000 * NS_PER_S)

static uint32_t below(struct workload *workload, uint64_t bound)
{
    return (uint32_t)random_below(&workload->random, bound);
}

static bool one_in(struct workload *workload, uint64_t odds)
{
    return below(workload, odds) == 0;
}

static uint16_t sometimes(struct workload *workload, uint64_t odds, unsigned value)
{
    return one_in(workload, odds) ? (uint16_t)value : 0;
}

static void remember(struct workload_memory *memory, const void *record)
{
    memcpy(&memory->records[memory->count++ % WORKLOAD_MEMORY], record, LEDGER_RECORD_BYTES);
}

static const void *latest(const struct workload_memory *memory, size_t back)
{
    return &memory->records[(memory->count - 1 - back) % WORKLOAD_MEMORY];
}

/* Mostly a recent one, so that events meet. All zeroes while there is none. */
static const void *recall(struct workload *workload, const struct workload_memory *memory)
{
    size_t reach = one_in(workload, 6) ? WORKLOAD_MEMORY : 12;
    reach = reach < memory->count ? reach : memory->count;
    return latest(memory, below(workload, reach > 0 ? reach : 1));
}

static u128 new_id(struct workload *workload)
{
    return (u128)sometimes(workload, 3, below(workload, 200)) << 100 | ++workload->last_id;
}

/* Few values, so that filters find something. */
static uint32_t tag(struct workload *workload)
{
    return one_in(workload, 2) ? 0 : 1 + below(workload, one_in(workload, 4) ? 60 : 2);
}

static u128 wide_tag(struct workload *workload)
{
    u128 value = tag(workload);
    return one_in(workload, 4) ? value << 64 : value;
}

static u128 amount(struct workload *workload)
{
    if (!one_in(workload, 4) && workload->near_overflow) {
        u128 large = U128_MAX >> below(workload, 3);
        return large - sometimes(workload, 2, below(workload, 200));
    }
    return below(workload, one_in(workload, 2) ? 4 : 100);
}

static void spoil(struct workload *workload, enum ledger_operation operation, void *event)
{
    const struct ledger_record *record = ledger_operations[operation].event;
    const struct ledger_field *field = &record->fields[below(workload, record->field_count)];
    u128 value = ledger_field_get(field, event);
    u128 ones = U128_MAX >> (128 - 8 * field->size);
    const u128 choices[] = {0, ones, value + 1, value - 1, *(const u128 *)event};
    u128 spoiled = choices[below(workload, 5)];
    if (field->flag_names != NULL) {
        spoiled = value ^ (u128)1 << below(workload, 10);
    }
    ledger_field_set(field, event, spoiled & ones);
}

static void spoil_some(struct workload *workload, uint32_t odds, enum ledger_operation operation,
                       void *event)
{
    for (bool again = one_in(workload, odds); again; again = one_in(workload, 2)) {
        spoil(workload, operation, event);
    }
}

/* Close to the newest accounts and transfers, where the rules for imports bite. */
static uint64_t import_timestamp(struct workload *workload, const struct workload_memory *own,
                                 uint32_t position)
{
    const struct workload_memory *near = one_in(workload, 2) ? &workload->accounts : own;
    near = one_in(workload, 4) ? &workload->transfers : near;
    const struct ledger_transfer *record = latest(near, sometimes(workload, 3, below(workload, 4)));
    uint64_t base = record->timestamp != 0 ? record->timestamp : ANCIENT_NS;
    if (one_in(workload, 30)) {
        return LEDGER_TIMESTAMP_MAX + below(workload, 2);
    }
    return base + (one_in(workload, 5) ? 0 : 2 * position + below(workload, 3));
}

static struct ledger_account new_account(struct workload *workload)
{
    struct ledger_account account = {.id = new_id(workload)};
    account.user_data_128 = wide_tag(workload);
    account.user_data_64 = tag(workload);
    account.user_data_32 = tag(workload);
    account.ledger = 1U + sometimes(workload, 30, 1);
    account.code = (uint16_t)(1 + tag(workload));
    account.flags = sometimes(workload, 4, ACCOUNT_DEBITS_MUST_NOT_EXCEED_CREDITS);
    account.flags |= sometimes(workload, 5, ACCOUNT_CREDITS_MUST_NOT_EXCEED_DEBITS);
    account.flags |= sometimes(workload, 2, ACCOUNT_HISTORY);
    account.flags |= sometimes(workload, 30, ACCOUNT_CLOSED);
    return account;
}

static void make_accounts(struct workload *workload, struct workload_request *request)
{
    bool import = one_in(workload, 4);
    request->event_count = below(workload, 14);
    for (uint32_t i = 0; i < request->event_count; i++) {
        struct ledger_account *account = &request->accounts[i];
        if (one_in(workload, 2)) {
            *account = new_account(workload);
            account->flags |= sometimes(workload, 5, ACCOUNT_LINKED);
        } else if (i > 0 && one_in(workload, 6)) {
            *account = request->accounts[below(workload, i)];
        } else {
            *account = *(const struct ledger_account *)recall(workload, &workload->accounts);
        }
        account->flags |= import ? ACCOUNT_IMPORTED : 0;
        account->timestamp = import ? import_timestamp(workload, &workload->accounts, i) : 0;
        account->reserved[3] = (uint8_t)sometimes(workload, 50, 1);
        spoil_some(workload, 2, LEDGER_CREATE_ACCOUNTS, account);
    }
}

static struct ledger_transfer new_transfer(struct workload *workload, uint32_t timeout)
{
    const struct ledger_account *debit = recall(workload, &workload->accounts);
    const struct ledger_account *credit = recall(workload, &workload->accounts);
    struct ledger_transfer transfer = {
        .debit_account_id = debit->id, .credit_account_id = credit->id, .ledger = debit->ledger};
    transfer.amount = amount(workload);
    transfer.code = (uint16_t)(1 + tag(workload));
    transfer.flags = sometimes(workload, 8, TRANSFER_BALANCING_DEBIT);
    transfer.flags |= sometimes(workload, 8, TRANSFER_BALANCING_CREDIT);
    if (one_in(workload, timeout == WORKLOAD_SHORT_TIMEOUT_S ? 1 : 3)) {
        uint32_t closing_odds = timeout == WORKLOAD_SHORT_TIMEOUT_S ? 8 : 25;
        transfer.flags |= TRANSFER_PENDING;
        transfer.flags |= sometimes(workload, closing_odds, TRANSFER_CLOSING_DEBIT);
        transfer.flags |= sometimes(workload, closing_odds, TRANSFER_CLOSING_CREDIT);
        transfer.timeout = one_in(workload, 3) ? 0 : timeout;
    }
    return transfer;
}

static struct ledger_transfer new_ending(struct workload *workload,
                                         const struct ledger_transfer *hold)
{
    struct ledger_transfer transfer = one_in(workload, 3) ? *hold : (struct ledger_transfer){0};
    const u128 amounts[] = {0, hold->amount, U128_MAX, hold->amount / 2};
    transfer.amount = amounts[below(workload, 4)];
    transfer.pending_id = hold->id;
    transfer.timeout = 0;
    transfer.flags =
        one_in(workload, 2) ? TRANSFER_POST_PENDING_TRANSFER : TRANSFER_VOID_PENDING_TRANSFER;
    return transfer;
}

static struct ledger_transfer next_transfer(struct workload *workload,
                                            const struct workload_request *request,
                                            uint32_t position, uint32_t timeout)
{
    const struct ledger_transfer *neighbour = position > 0
                                                  ? &request->transfers[below(workload, position)]
                                                  : recall(workload, &workload->attempts);
    struct ledger_transfer transfer;
    switch (below(workload, 16)) {
    case 0:
        return *neighbour;
    case 1:
        return *(const struct ledger_transfer *)recall(workload, &workload->attempts);
    case 2:
    case 3:
        transfer = *(const struct ledger_transfer *)recall(workload, &workload->transfers);
        spoil_some(workload, 2, LEDGER_CREATE_TRANSFERS, &transfer);
        return transfer;
    case 4:
        transfer = new_ending(workload, neighbour);
        break;
    case 5:
    case 6:
    case 7:
        transfer = new_ending(workload, recall(workload, &workload->holds));
        break;
    default:
        transfer = new_transfer(workload, timeout);
    }
    transfer.id = new_id(workload);
    transfer.user_data_128 = wide_tag(workload);
    transfer.user_data_64 = tag(workload);
    transfer.user_data_32 = tag(workload);
    transfer.flags |= sometimes(workload, 5, TRANSFER_LINKED);
    return transfer;
}

static void make_transfers(struct workload *workload, struct workload_request *request,
                           bool expiring)
{
    const struct ledger_account *last_account = latest(&workload->accounts, 0);
    const struct ledger_transfer *last_transfer = latest(&workload->transfers, 0);
    bool import =
        !expiring && one_in(workload, last_account->timestamp > last_transfer->timestamp ? 2 : 8);
    workload->near_overflow = one_in(workload, 5);
    uint32_t timeout = expiring ? WORKLOAD_SHORT_TIMEOUT_S : LONG_TIMEOUT_S;
    request->event_count = expiring ? WORKLOAD_EVENTS_MAX : below(workload, 24);
    for (uint32_t i = 0; i < request->event_count; i++) {
        struct ledger_transfer *transfer = &request->transfers[i];
        *transfer = next_transfer(workload, request, i, timeout);
        transfer->flags |= import ? TRANSFER_IMPORTED : 0;
        transfer->timestamp = import ? import_timestamp(workload, &workload->transfers, i) : 0;
        spoil_some(workload, 4, LEDGER_CREATE_TRANSFERS, transfer);
        if (transfer->timeout != 0 && transfer->timeout != timeout &&
            transfer->timeout < LONG_TIMEOUT_S) {
            transfer->timeout += LONG_TIMEOUT_S;
        }
        /* A real server aborts on an imported post or void of a hold that has a timeout. */
        if (workload->may_be_timed_hold[transfer->pending_id % WORKLOAD_ID_HASHES]) {
            transfer->flags &= (uint16_t)~TRANSFER_IMPORTED;
        }
    }
}

static void make_lookup(struct workload *workload, struct workload_request *request)
{
    bool accounts = request->operation == LEDGER_LOOKUP_ACCOUNTS;
    request->event_count = below(workload, 12);
    for (uint32_t i = 0; i < request->event_count; i++) {
        const u128 *id = recall(workload, accounts ? &workload->accounts : &workload->attempts);
        request->ids[i] = one_in(workload, 10) ? *id + 1 : *id;
    }
}

static uint64_t bound(struct workload *workload, const struct workload_memory *memory)
{
    const struct ledger_transfer *record = latest(memory, below(workload, memory->count + 1));
    return one_in(workload, 3) ? record->timestamp + below(workload, 3) - 1 : 0;
}

static uint32_t limit(struct workload *workload)
{
    return 1 + below(workload, one_in(workload, 20) ? 300 : 8);
}

static void make_account_filter(struct workload *workload, struct ledger_account_filter *filter)
{
    const struct ledger_transfer *like = recall(workload, &workload->transfers);
    filter->account_id = one_in(workload, 2) ? like->debit_account_id : like->credit_account_id;
    filter->user_data_128 = one_in(workload, 4) ? like->user_data_128 : 0;
    filter->user_data_64 = one_in(workload, 4) ? like->user_data_64 : 0;
    filter->user_data_32 = one_in(workload, 4) ? like->user_data_32 : 0;
    filter->code = sometimes(workload, 4, like->code);
    filter->timestamp_min = bound(workload, &workload->transfers);
    filter->timestamp_max = one_in(workload, 4) ? like->timestamp - below(workload, 2) : 0;
    filter->limit = limit(workload);
    filter->flags = 1 + below(workload, 3);
    filter->flags |= sometimes(workload, 2, ACCOUNT_FILTER_REVERSED);
    filter->reserved[57] = (uint8_t)sometimes(workload, 60, 1);
}

static void make_query_filter(struct workload *workload, const struct workload_memory *memory,
                              struct ledger_query_filter *filter)
{
    filter->user_data_128 = one_in(workload, 2) ? wide_tag(workload) : 0;
    filter->user_data_64 = one_in(workload, 2) ? tag(workload) : 0;
    filter->user_data_32 = one_in(workload, 2) ? tag(workload) : 0;
    filter->ledger = below(workload, one_in(workload, 4) ? 3 : 2);
    filter->code = (uint16_t)tag(workload);
    filter->timestamp_min = bound(workload, memory);
    filter->timestamp_max = bound(workload, memory);
    filter->limit = limit(workload);
    filter->flags = sometimes(workload, 2, QUERY_FILTER_REVERSED);
    filter->reserved[0] = (uint8_t)sometimes(workload, 60, 1);
}

static void make_query(struct workload *workload, struct workload_request *request)
{
    uint32_t *stated_limit = &request->query_filter.limit;
    request->event_count = 1;
    if (request->operation == LEDGER_QUERY_ACCOUNTS) {
        make_query_filter(workload, &workload->accounts, &request->query_filter);
    } else if (request->operation == LEDGER_QUERY_TRANSFERS) {
        make_query_filter(workload, &workload->transfers, &request->query_filter);
    } else {
        make_account_filter(workload, &request->account_filter);
        stated_limit = &request->account_filter.limit;
    }
    spoil_some(workload, 10, request->operation, &request->query_filter);
    /* The interface takes no more. */
    *stated_limit = *stated_limit < LEDGER_BATCH_MAX ? *stated_limit : LEDGER_BATCH_MAX;
}

void workload_next(struct workload *workload, bool expiring, struct workload_request *request)
{
    memset(request, 0, sizeof *request);
    request->operation = expiring || below(workload, 5) < 2
                             ? LEDGER_CREATE_TRANSFERS
                             : below(workload, LEDGER_OPERATION_COUNT);
    if (workload->accounts.count < 4) {
        request->operation = LEDGER_CREATE_ACCOUNTS;
    }
    if (request->operation == LEDGER_CREATE_ACCOUNTS) {
        make_accounts(workload, request);
    } else if (request->operation == LEDGER_CREATE_TRANSFERS) {
        make_transfers(workload, request, expiring);
    } else if (ledger_operations[request->operation].kind == LEDGER_LOOKUP) {
        make_lookup(workload, request);
    } else {
        make_query(workload, request);
    }
}

void workload_observe(struct workload *workload, const struct workload_request *request,
                      const struct ledger_create_result *results)
{
    for (uint32_t i = 0; i < request->event_count; i++) {
        bool created = results[i].status == LEDGER_CREATED;
        if (request->operation == LEDGER_CREATE_ACCOUNTS) {
            struct ledger_account account = request->accounts[i];
            account.timestamp = results[i].timestamp;
            if (created) {
                remember(&workload->accounts, &account);
            }
            continue;
        }
        struct ledger_transfer transfer = request->transfers[i];
        transfer.timestamp = results[i].timestamp;
        remember(&workload->attempts, &transfer);
        if (created) {
            remember(&workload->transfers, &transfer);
        }
        if (created && (transfer.flags & TRANSFER_PENDING)) {
            remember(&workload->holds, &transfer);
            workload->may_be_timed_hold[transfer.id % WORKLOAD_ID_HASHES] |= transfer.timeout != 0;
        }
    }
}
