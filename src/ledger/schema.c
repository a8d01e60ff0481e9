#include "ledger/schema.h"

#include "base/memory.h"

#define FLAG_NAME(constant, name, bit) [bit] = #name,
#define FIELD_ROW(record, type, name)                                                              \
    {#name, sizeof #name - 1, offsetof(struct record, name), sizeof(type), NULL},
#define FLAGS_ROW(record, type, names)                                                             \
    {"flags", sizeof "flags" - 1, offsetof(struct record, flags), sizeof(type),                    \
     (const char *const[]){names(FLAG_NAME) NULL}},
#define NO_ROW(record, bytes)
#define RECORD(name, plural, list)                                                                 \
    static const struct ledger_field name##_fields[] = {                                           \
        list(ledger_##name, FIELD_ROW, FLAGS_ROW, NO_ROW)};                                        \
    static const struct ledger_record name = {#name, plural, name##_fields, COUNT_OF(name##_fields)}

RECORD(account, "accounts", LEDGER_ACCOUNT_FIELDS);
RECORD(transfer, "transfers", LEDGER_TRANSFER_FIELDS);
RECORD(balance, "balances", LEDGER_BALANCE_FIELDS);
RECORD(account_filter, "account_filters", LEDGER_ACCOUNT_FILTER_FIELDS);
RECORD(query_filter, "query_filters", LEDGER_QUERY_FILTER_FIELDS);

#define CREATE(record)                                                                             \
    LEDGER_CREATE, LEDGER_RECORD_BYTES, sizeof(struct ledger_create_result), &(record), NULL
#define LOOKUP(record) LEDGER_LOOKUP, sizeof(u128), LEDGER_RECORD_BYTES, NULL, &(record)
#define QUERY(filter, record)                                                                      \
    LEDGER_QUERY, sizeof(struct ledger_##filter), LEDGER_RECORD_BYTES, &(filter), &(record)

const struct ledger_operation_schema ledger_operations[LEDGER_OPERATION_COUNT] = {
    [LEDGER_CREATE_ACCOUNTS] = {"create_accounts", 146, CREATE(account)},
    [LEDGER_CREATE_TRANSFERS] = {"create_transfers", 147, CREATE(transfer)},
    [LEDGER_LOOKUP_ACCOUNTS] = {"lookup_accounts", 140, LOOKUP(account)},
    [LEDGER_LOOKUP_TRANSFERS] = {"lookup_transfers", 141, LOOKUP(transfer)},
    [LEDGER_GET_ACCOUNT_TRANSFERS] = {"get_account_transfers", 142,
                                      QUERY(account_filter, transfer)},
    [LEDGER_GET_ACCOUNT_BALANCES] = {"get_account_balances", 143, QUERY(account_filter, balance)},
    [LEDGER_QUERY_ACCOUNTS] = {"query_accounts", 144, QUERY(query_filter, account)},
    [LEDGER_QUERY_TRANSFERS] = {"query_transfers", 145, QUERY(query_filter, transfer)},
};

#define STATUS_NAME(constant, name, code) [code] = #name,

static const char *const account_statuses[] = {LEDGER_ACCOUNT_STATUSES(STATUS_NAME)};
static const char *const transfer_statuses[] = {LEDGER_TRANSFER_STATUSES(STATUS_NAME)};

const char *ledger_status_name(enum ledger_operation operation, uint32_t status)
{
    if (status == LEDGER_CREATED) {
        return "created";
    }
    if (operation == LEDGER_CREATE_ACCOUNTS) {
        return status < COUNT_OF(account_statuses) ? account_statuses[status] : NULL;
    }
    return status < COUNT_OF(transfer_statuses) ? transfer_statuses[status] : NULL;
}

uint32_t ledger_events_max(enum ledger_operation operation, uint32_t batch_max)
{
    const struct ledger_operation_schema *schema = &ledger_operations[operation];
    if (schema->kind == LEDGER_QUERY) {
        return 1;
    }
    /* A request ends with a trailer that takes the room of one event. */
    uint32_t events = (batch_max + 1) * LEDGER_RECORD_BYTES / schema->event_size - 1;
    return events < LEDGER_BATCH_MAX ? events : LEDGER_BATCH_MAX;
}

uint32_t ledger_results_max(enum ledger_operation operation, const void *events,
                            uint32_t event_count)
{
    const struct ledger_operation_schema *schema = &ledger_operations[operation];
    if (schema->kind != LEDGER_QUERY) {
        return event_count;
    }
    return schema->event == &account_filter ? ((const struct ledger_account_filter *)events)->limit
                                            : ((const struct ledger_query_filter *)events)->limit;
}
