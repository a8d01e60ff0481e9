/* The ledger's operations, fields, flags and statuses as tables, for every codec to read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "ledger/records.h"
#include "ledger/status.h"

enum ledger_operation {
    LEDGER_CREATE_ACCOUNTS,
    LEDGER_CREATE_TRANSFERS,
    LEDGER_LOOKUP_ACCOUNTS,
    LEDGER_LOOKUP_TRANSFERS,
    LEDGER_GET_ACCOUNT_TRANSFERS,
    LEDGER_GET_ACCOUNT_BALANCES,
    LEDGER_QUERY_ACCOUNTS,
    LEDGER_QUERY_TRANSFERS,
    LEDGER_OPERATION_COUNT,
};

enum ledger_kind {
    LEDGER_CREATE, /* Records in; one ledger_create_result out for each. */
    LEDGER_LOOKUP, /* Ids in; the records that exist out, in order. */
    LEDGER_QUERY,  /* One filter in; up to its limit of records out. */
};

/* The most events in a request and the most results in a reply, on any cluster. */
enum { LEDGER_BATCH_MAX = 8189 };

struct ledger_field {
    const char *name;
    uint8_t name_length;
    uint8_t offset;
    uint8_t size;                  /* 2, 4, 8 or 16 bytes. */
    const char *const *flag_names; /* By bit, ending with NULL. NULL unless this is `flags`. */
};

struct ledger_record {
    const char *name;   /* "transfer" */
    const char *plural; /* "transfers" */
    const struct ledger_field *fields;
    size_t field_count;
};

struct ledger_operation_schema {
    const char *name; /* "create_transfers" */
    uint8_t code;     /* On TigerBeetle's wire. */
    enum ledger_kind kind;
    uint32_t event_size;
    uint32_t result_size;
    const struct ledger_record *event;  /* NULL for a lookup, whose events are ids. */
    const struct ledger_record *result; /* NULL for a create. */
};

extern const struct ledger_operation_schema ledger_operations[LEDGER_OPERATION_COUNT];

/* The name of a create's status, or NULL if this release does not know it. */
const char *ledger_status_name(enum ledger_operation operation, uint32_t status);

/* The most events that one request takes, on a ledger that takes `batch_max` creates. */
uint32_t ledger_events_max(enum ledger_operation operation, uint32_t batch_max);

/* The most results that these events can bring: their count, or a query's limit. */
uint32_t ledger_results_max(enum ledger_operation operation, const void *events,
                            uint32_t event_count);

/* Records are aligned, so each field is read and written as its own type. */
static inline u128 ledger_field_get(const struct ledger_field *field, const void *record)
{
    const void *place = (const uint8_t *)record + field->offset;
    switch (field->size) {
    case sizeof(uint16_t):
        return *(const uint16_t *)place;
    case sizeof(uint32_t):
        return *(const uint32_t *)place;
    case sizeof(uint64_t):
        return *(const uint64_t *)place;
    default:
        return *(const u128 *)place;
    }
}

/* False, storing nothing, if the value does not fit the field. */
static inline bool ledger_field_set(const struct ledger_field *field, void *record, u128 value)
{
    if (field->size < sizeof value && value >> (8 * field->size) != 0) {
        return false;
    }
    void *place = (uint8_t *)record + field->offset;
    switch (field->size) {
    case sizeof(uint16_t):
        *(uint16_t *)place = (uint16_t)value;
        break;
    case sizeof(uint32_t):
        *(uint32_t *)place = (uint32_t)value;
        break;
    case sizeof(uint64_t):
        *(uint64_t *)place = (uint64_t)value;
        break;
    default:
        *(u128 *)place = value;
    }
    return true;
}
