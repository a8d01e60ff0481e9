/* The rules for a new account. */
#include "ledger/embedded/rules.h"
#include "ledger/replay.h"

enum {
    BOTH_LIMITS = ACCOUNT_DEBITS_MUST_NOT_EXCEED_CREDITS | ACCOUNT_CREDITS_MUST_NOT_EXCEED_DEBITS
};

uint32_t account_create(struct view *view, const struct ledger_account *account,
                        uint64_t *timestamp)
{
    static const uint8_t zeroes[sizeof account->reserved];
    REFUSE_IF(memcmp(account->reserved, zeroes, sizeof zeroes) != 0, ACCOUNT_RESERVED_FIELD);
    REFUSE_IF(account->flags & ~LEDGER_KNOWN_FLAGS(LEDGER_ACCOUNT_FLAGS), ACCOUNT_RESERVED_FLAG);
    REFUSE_IF(account->id == 0, ACCOUNT_ID_MUST_NOT_BE_ZERO);
    REFUSE_IF(account->id == U128_MAX, ACCOUNT_ID_MUST_NOT_BE_INT_MAX);

    struct ledger_account stored;
    if (view_find_account(view, account->id, &stored)) {
        uint32_t status = ledger_account_replay(account, &stored);
        *timestamp = status == ACCOUNT_EXISTS ? stored.timestamp : *timestamp;
        return status;
    }

    REFUSE_IF((account->flags & BOTH_LIMITS) == BOTH_LIMITS, ACCOUNT_FLAGS_ARE_MUTUALLY_EXCLUSIVE);
    REFUSE_IF(account->debits_pending != 0, ACCOUNT_DEBITS_PENDING_MUST_BE_ZERO);
    REFUSE_IF(account->debits_posted != 0, ACCOUNT_DEBITS_POSTED_MUST_BE_ZERO);
    REFUSE_IF(account->credits_pending != 0, ACCOUNT_CREDITS_PENDING_MUST_BE_ZERO);
    REFUSE_IF(account->credits_posted != 0, ACCOUNT_CREDITS_POSTED_MUST_BE_ZERO);
    REFUSE_IF(account->ledger == 0, ACCOUNT_LEDGER_MUST_NOT_BE_ZERO);
    REFUSE_IF(account->code == 0, ACCOUNT_CODE_MUST_NOT_BE_ZERO);
    if (account->flags & ACCOUNT_IMPORTED) {
        REFUSE_IF(import_regresses(view, BOOK_ACCOUNTS, account->timestamp),
                  ACCOUNT_IMPORTED_EVENT_TIMESTAMP_MUST_NOT_REGRESS);
        *timestamp = account->timestamp;
    }

    stored = *account;
    stored.timestamp = *timestamp;
    view_add_account(view, &stored);
    return LEDGER_CREATED;
}
