/* TigerBeetle's answers to a create, each listed once. The numbers say nothing of precedence. */
#pragma once

#include <stdint.h>

/* The one success, for accounts and transfers alike. It is not zero. */
#define LEDGER_CREATED UINT32_C(0xFFFFFFFF)

/* Stands where the ledger has said nothing. */
#define LEDGER_NO_STATUS UINT32_C(0)

/* clang-format off */
#define LEDGER_ACCOUNT_STATUSES(X) \
    X(LINKED_EVENT_FAILED, linked_event_failed, 1) \
    X(LINKED_EVENT_CHAIN_OPEN, linked_event_chain_open, 2) \
    X(TIMESTAMP_MUST_BE_ZERO, timestamp_must_be_zero, 3) \
    X(RESERVED_FIELD, reserved_field, 4) \
    X(RESERVED_FLAG, reserved_flag, 5) \
    X(ID_MUST_NOT_BE_ZERO, id_must_not_be_zero, 6) \
    X(ID_MUST_NOT_BE_INT_MAX, id_must_not_be_int_max, 7) \
    X(FLAGS_ARE_MUTUALLY_EXCLUSIVE, flags_are_mutually_exclusive, 8) \
    X(DEBITS_PENDING_MUST_BE_ZERO, debits_pending_must_be_zero, 9) \
    X(DEBITS_POSTED_MUST_BE_ZERO, debits_posted_must_be_zero, 10) \
    X(CREDITS_PENDING_MUST_BE_ZERO, credits_pending_must_be_zero, 11) \
    X(CREDITS_POSTED_MUST_BE_ZERO, credits_posted_must_be_zero, 12) \
    X(LEDGER_MUST_NOT_BE_ZERO, ledger_must_not_be_zero, 13) \
    X(CODE_MUST_NOT_BE_ZERO, code_must_not_be_zero, 14) \
    X(EXISTS_WITH_DIFFERENT_FLAGS, exists_with_different_flags, 15) \
    X(EXISTS_WITH_DIFFERENT_USER_DATA_128, exists_with_different_user_data_128, 16) \
    X(EXISTS_WITH_DIFFERENT_USER_DATA_64, exists_with_different_user_data_64, 17) \
    X(EXISTS_WITH_DIFFERENT_USER_DATA_32, exists_with_different_user_data_32, 18) \
    X(EXISTS_WITH_DIFFERENT_LEDGER, exists_with_different_ledger, 19) \
    X(EXISTS_WITH_DIFFERENT_CODE, exists_with_different_code, 20) \
    X(EXISTS, exists, 21) \
    X(IMPORTED_EVENT_EXPECTED, imported_event_expected, 22) \
    X(IMPORTED_EVENT_NOT_EXPECTED, imported_event_not_expected, 23) \
    X(IMPORTED_EVENT_TIMESTAMP_OUT_OF_RANGE, imported_event_timestamp_out_of_range, 24) \
    X(IMPORTED_EVENT_TIMESTAMP_MUST_NOT_ADVANCE, imported_event_timestamp_must_not_advance, 25) \
    X(IMPORTED_EVENT_TIMESTAMP_MUST_NOT_REGRESS, imported_event_timestamp_must_not_regress, 26)

#define LEDGER_TRANSFER_STATUSES(X) \
    X(LINKED_EVENT_FAILED, linked_event_failed, 1) \
    X(LINKED_EVENT_CHAIN_OPEN, linked_event_chain_open, 2) \
    X(TIMESTAMP_MUST_BE_ZERO, timestamp_must_be_zero, 3) \
    X(RESERVED_FLAG, reserved_flag, 4) \
    X(ID_MUST_NOT_BE_ZERO, id_must_not_be_zero, 5) \
    X(ID_MUST_NOT_BE_INT_MAX, id_must_not_be_int_max, 6) \
    X(FLAGS_ARE_MUTUALLY_EXCLUSIVE, flags_are_mutually_exclusive, 7) \
    X(DEBIT_ACCOUNT_ID_MUST_NOT_BE_ZERO, debit_account_id_must_not_be_zero, 8) \
    X(DEBIT_ACCOUNT_ID_MUST_NOT_BE_INT_MAX, debit_account_id_must_not_be_int_max, 9) \
    X(CREDIT_ACCOUNT_ID_MUST_NOT_BE_ZERO, credit_account_id_must_not_be_zero, 10) \
    X(CREDIT_ACCOUNT_ID_MUST_NOT_BE_INT_MAX, credit_account_id_must_not_be_int_max, 11) \
    X(ACCOUNTS_MUST_BE_DIFFERENT, accounts_must_be_different, 12) \
    X(PENDING_ID_MUST_BE_ZERO, pending_id_must_be_zero, 13) \
    X(PENDING_ID_MUST_NOT_BE_ZERO, pending_id_must_not_be_zero, 14) \
    X(PENDING_ID_MUST_NOT_BE_INT_MAX, pending_id_must_not_be_int_max, 15) \
    X(PENDING_ID_MUST_BE_DIFFERENT, pending_id_must_be_different, 16) \
    X(TIMEOUT_RESERVED_FOR_PENDING_TRANSFER, timeout_reserved_for_pending_transfer, 17) \
    X(LEDGER_MUST_NOT_BE_ZERO, ledger_must_not_be_zero, 19) \
    X(CODE_MUST_NOT_BE_ZERO, code_must_not_be_zero, 20) \
    X(DEBIT_ACCOUNT_NOT_FOUND, debit_account_not_found, 21) \
    X(CREDIT_ACCOUNT_NOT_FOUND, credit_account_not_found, 22) \
    X(ACCOUNTS_MUST_HAVE_THE_SAME_LEDGER, accounts_must_have_the_same_ledger, 23) \
    X(TRANSFER_MUST_HAVE_THE_SAME_LEDGER_AS_ACCOUNTS, transfer_must_have_the_same_ledger_as_accounts, 24) \
    X(PENDING_TRANSFER_NOT_FOUND, pending_transfer_not_found, 25) \
    X(PENDING_TRANSFER_NOT_PENDING, pending_transfer_not_pending, 26) \
    X(PENDING_TRANSFER_HAS_DIFFERENT_DEBIT_ACCOUNT_ID, pending_transfer_has_different_debit_account_id, 27) \
    X(PENDING_TRANSFER_HAS_DIFFERENT_CREDIT_ACCOUNT_ID, pending_transfer_has_different_credit_account_id, 28) \
    X(PENDING_TRANSFER_HAS_DIFFERENT_LEDGER, pending_transfer_has_different_ledger, 29) \
    X(PENDING_TRANSFER_HAS_DIFFERENT_CODE, pending_transfer_has_different_code, 30) \
    X(EXCEEDS_PENDING_TRANSFER_AMOUNT, exceeds_pending_transfer_amount, 31) \
    X(PENDING_TRANSFER_HAS_DIFFERENT_AMOUNT, pending_transfer_has_different_amount, 32) \
    X(PENDING_TRANSFER_ALREADY_POSTED, pending_transfer_already_posted, 33) \
    X(PENDING_TRANSFER_ALREADY_VOIDED, pending_transfer_already_voided, 34) \
    X(PENDING_TRANSFER_EXPIRED, pending_transfer_expired, 35) \
    X(EXISTS_WITH_DIFFERENT_FLAGS, exists_with_different_flags, 36) \
    X(EXISTS_WITH_DIFFERENT_DEBIT_ACCOUNT_ID, exists_with_different_debit_account_id, 37) \
    X(EXISTS_WITH_DIFFERENT_CREDIT_ACCOUNT_ID, exists_with_different_credit_account_id, 38) \
    X(EXISTS_WITH_DIFFERENT_AMOUNT, exists_with_different_amount, 39) \
    X(EXISTS_WITH_DIFFERENT_PENDING_ID, exists_with_different_pending_id, 40) \
    X(EXISTS_WITH_DIFFERENT_USER_DATA_128, exists_with_different_user_data_128, 41) \
    X(EXISTS_WITH_DIFFERENT_USER_DATA_64, exists_with_different_user_data_64, 42) \
    X(EXISTS_WITH_DIFFERENT_USER_DATA_32, exists_with_different_user_data_32, 43) \
    X(EXISTS_WITH_DIFFERENT_TIMEOUT, exists_with_different_timeout, 44) \
    X(EXISTS_WITH_DIFFERENT_CODE, exists_with_different_code, 45) \
    X(EXISTS, exists, 46) \
    X(OVERFLOWS_DEBITS_PENDING, overflows_debits_pending, 47) \
    X(OVERFLOWS_CREDITS_PENDING, overflows_credits_pending, 48) \
    X(OVERFLOWS_DEBITS_POSTED, overflows_debits_posted, 49) \
    X(OVERFLOWS_CREDITS_POSTED, overflows_credits_posted, 50) \
    X(OVERFLOWS_DEBITS, overflows_debits, 51) \
    X(OVERFLOWS_CREDITS, overflows_credits, 52) \
    X(OVERFLOWS_TIMEOUT, overflows_timeout, 53) \
    X(EXCEEDS_CREDITS, exceeds_credits, 54) \
    X(EXCEEDS_DEBITS, exceeds_debits, 55) \
    X(IMPORTED_EVENT_EXPECTED, imported_event_expected, 56) \
    X(IMPORTED_EVENT_NOT_EXPECTED, imported_event_not_expected, 57) \
    X(IMPORTED_EVENT_TIMESTAMP_OUT_OF_RANGE, imported_event_timestamp_out_of_range, 58) \
    X(IMPORTED_EVENT_TIMESTAMP_MUST_NOT_ADVANCE, imported_event_timestamp_must_not_advance, 59) \
    X(IMPORTED_EVENT_TIMESTAMP_MUST_NOT_REGRESS, imported_event_timestamp_must_not_regress, 60) \
    X(IMPORTED_EVENT_TIMESTAMP_MUST_POSTDATE_DEBIT_ACCOUNT, imported_event_timestamp_must_postdate_debit_account, 61) \
    X(IMPORTED_EVENT_TIMESTAMP_MUST_POSTDATE_CREDIT_ACCOUNT, imported_event_timestamp_must_postdate_credit_account, 62) \
    X(IMPORTED_EVENT_TIMEOUT_MUST_BE_ZERO, imported_event_timeout_must_be_zero, 63) \
    X(CLOSING_TRANSFER_MUST_BE_PENDING, closing_transfer_must_be_pending, 64) \
    X(DEBIT_ACCOUNT_ALREADY_CLOSED, debit_account_already_closed, 65) \
    X(CREDIT_ACCOUNT_ALREADY_CLOSED, credit_account_already_closed, 66) \
    X(EXISTS_WITH_DIFFERENT_LEDGER, exists_with_different_ledger, 67) \
    X(ID_ALREADY_FAILED, id_already_failed, 68)
/* clang-format on */

#define LEDGER_ACCOUNT_STATUS(constant, name, code) ACCOUNT_##constant = (code),
#define LEDGER_TRANSFER_STATUS(constant, name, code) TRANSFER_##constant = (code),

enum ledger_account_status { LEDGER_ACCOUNT_STATUSES(LEDGER_ACCOUNT_STATUS) };
enum ledger_transfer_status { LEDGER_TRANSFER_STATUSES(LEDGER_TRANSFER_STATUS) };
