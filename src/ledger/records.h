/* The ledger's records, laid out as TigerBeetle 0.17 sends them, with each field and flag listed
 * once. The structs here and the tables in schema.h both come from these lists.
 *
 * FIELD(record, type, name) is a value, FLAGS(record, type, names) the flags word, and
 * RESERVED(record, bytes) space that must be zero. */
#pragma once

#include <stdint.h>

#include "base/u128.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are used as they are sent");

/* clang-format off */
#define LEDGER_ACCOUNT_FLAGS(X) \
    X(ACCOUNT_LINKED, linked, 0) \
    X(ACCOUNT_DEBITS_MUST_NOT_EXCEED_CREDITS, debits_must_not_exceed_credits, 1) \
    X(ACCOUNT_CREDITS_MUST_NOT_EXCEED_DEBITS, credits_must_not_exceed_debits, 2) \
    X(ACCOUNT_HISTORY, history, 3) \
    X(ACCOUNT_IMPORTED, imported, 4) \
    X(ACCOUNT_CLOSED, closed, 5)

#define LEDGER_TRANSFER_FLAGS(X) \
    X(TRANSFER_LINKED, linked, 0) \
    X(TRANSFER_PENDING, pending, 1) \
    X(TRANSFER_POST_PENDING_TRANSFER, post_pending_transfer, 2) \
    X(TRANSFER_VOID_PENDING_TRANSFER, void_pending_transfer, 3) \
    X(TRANSFER_BALANCING_DEBIT, balancing_debit, 4) \
    X(TRANSFER_BALANCING_CREDIT, balancing_credit, 5) \
    X(TRANSFER_CLOSING_DEBIT, closing_debit, 6) \
    X(TRANSFER_CLOSING_CREDIT, closing_credit, 7) \
    X(TRANSFER_IMPORTED, imported, 8)

#define LEDGER_ACCOUNT_FILTER_FLAGS(X) \
    X(ACCOUNT_FILTER_DEBITS, debits, 0) \
    X(ACCOUNT_FILTER_CREDITS, credits, 1) \
    X(ACCOUNT_FILTER_REVERSED, reversed, 2)

#define LEDGER_QUERY_FILTER_FLAGS(X) \
    X(QUERY_FILTER_REVERSED, reversed, 0)

#define LEDGER_ACCOUNT_FIELDS(R, FIELD, FLAGS, RESERVED) \
    FIELD(R, u128, id) \
    FIELD(R, u128, debits_pending) \
    FIELD(R, u128, debits_posted) \
    FIELD(R, u128, credits_pending) \
    FIELD(R, u128, credits_posted) \
    FIELD(R, u128, user_data_128) \
    FIELD(R, uint64_t, user_data_64) \
    FIELD(R, uint32_t, user_data_32) \
    RESERVED(R, 4) \
    FIELD(R, uint32_t, ledger) \
    FIELD(R, uint16_t, code) \
    FLAGS(R, uint16_t, LEDGER_ACCOUNT_FLAGS) \
    FIELD(R, uint64_t, timestamp)

#define LEDGER_TRANSFER_FIELDS(R, FIELD, FLAGS, RESERVED) \
    FIELD(R, u128, id) \
    FIELD(R, u128, debit_account_id) \
    FIELD(R, u128, credit_account_id) \
    FIELD(R, u128, amount) \
    FIELD(R, u128, pending_id) \
    FIELD(R, u128, user_data_128) \
    FIELD(R, uint64_t, user_data_64) \
    FIELD(R, uint32_t, user_data_32) \
    FIELD(R, uint32_t, timeout) \
    FIELD(R, uint32_t, ledger) \
    FIELD(R, uint16_t, code) \
    FLAGS(R, uint16_t, LEDGER_TRANSFER_FLAGS) \
    FIELD(R, uint64_t, timestamp)

#define LEDGER_BALANCE_FIELDS(R, FIELD, FLAGS, RESERVED) \
    FIELD(R, u128, debits_pending) \
    FIELD(R, u128, debits_posted) \
    FIELD(R, u128, credits_pending) \
    FIELD(R, u128, credits_posted) \
    FIELD(R, uint64_t, timestamp) \
    RESERVED(R, 56)

#define LEDGER_ACCOUNT_FILTER_FIELDS(R, FIELD, FLAGS, RESERVED) \
    FIELD(R, u128, account_id) \
    FIELD(R, u128, user_data_128) \
    FIELD(R, uint64_t, user_data_64) \
    FIELD(R, uint32_t, user_data_32) \
    FIELD(R, uint16_t, code) \
    RESERVED(R, 58) \
    FIELD(R, uint64_t, timestamp_min) \
    FIELD(R, uint64_t, timestamp_max) \
    FIELD(R, uint32_t, limit) \
    FLAGS(R, uint32_t, LEDGER_ACCOUNT_FILTER_FLAGS)

#define LEDGER_QUERY_FILTER_FIELDS(R, FIELD, FLAGS, RESERVED) \
    FIELD(R, u128, user_data_128) \
    FIELD(R, uint64_t, user_data_64) \
    FIELD(R, uint32_t, user_data_32) \
    FIELD(R, uint32_t, ledger) \
    FIELD(R, uint16_t, code) \
    RESERVED(R, 6) \
    FIELD(R, uint64_t, timestamp_min) \
    FIELD(R, uint64_t, timestamp_max) \
    FIELD(R, uint32_t, limit) \
    FLAGS(R, uint32_t, LEDGER_QUERY_FILTER_FLAGS)

#define LEDGER_FLAG_BIT(constant, name, bit) constant = 1 << (bit),
#define LEDGER_FLAG_MASK(constant, name, bit) | (1U << (bit))

enum ledger_account_flag { LEDGER_ACCOUNT_FLAGS(LEDGER_FLAG_BIT) };
enum ledger_transfer_flag { LEDGER_TRANSFER_FLAGS(LEDGER_FLAG_BIT) };
enum ledger_account_filter_flag { LEDGER_ACCOUNT_FILTER_FLAGS(LEDGER_FLAG_BIT) };
enum ledger_query_filter_flag { LEDGER_QUERY_FILTER_FLAGS(LEDGER_FLAG_BIT) };

/* Every bit that a list of flags defines. */
#define LEDGER_KNOWN_FLAGS(flags) (0U flags(LEDGER_FLAG_MASK))

#define LEDGER_MEMBER(record, type, name) type name;
#define LEDGER_FLAGS_MEMBER(record, type, names) type flags;
#define LEDGER_RESERVED_MEMBER(record, bytes) uint8_t reserved[bytes];
#define LEDGER_MEMBERS(fields) fields(_, LEDGER_MEMBER, LEDGER_FLAGS_MEMBER, LEDGER_RESERVED_MEMBER)

struct ledger_account { LEDGER_MEMBERS(LEDGER_ACCOUNT_FIELDS) };
struct ledger_transfer { LEDGER_MEMBERS(LEDGER_TRANSFER_FIELDS) };
struct ledger_balance { LEDGER_MEMBERS(LEDGER_BALANCE_FIELDS) };
struct ledger_account_filter { LEDGER_MEMBERS(LEDGER_ACCOUNT_FILTER_FIELDS) };
struct ledger_query_filter { LEDGER_MEMBERS(LEDGER_QUERY_FILTER_FIELDS) };
/* clang-format on */

struct ledger_create_result {
    uint64_t timestamp;
    uint32_t status; /* See status.h. */
    uint32_t reserved;
};

/* The size of an account, a transfer and a balance. */
enum { LEDGER_RECORD_BYTES = 128 };

/* Valid timestamps run from 1 to this. */
#define LEDGER_TIMESTAMP_MAX ((uint64_t)INT64_MAX)

_Static_assert(sizeof(struct ledger_account) == LEDGER_RECORD_BYTES, "wire size");
_Static_assert(sizeof(struct ledger_transfer) == LEDGER_RECORD_BYTES, "wire size");
_Static_assert(sizeof(struct ledger_balance) == LEDGER_RECORD_BYTES, "wire size");
_Static_assert(sizeof(struct ledger_account_filter) == 128, "wire size");
_Static_assert(sizeof(struct ledger_query_filter) == 64, "wire size");
