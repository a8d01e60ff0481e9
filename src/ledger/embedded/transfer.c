/* The rules for transfers: single-phase ones, holds, and the posts, voids and expiries that end a
 * hold. */
#include "base/clock.h"
#include "ledger/embedded/rules.h"
#include "ledger/replay.h"

enum {
    ENDS_HOLD = TRANSFER_POST_PENDING_TRANSFER | TRANSFER_VOID_PENDING_TRANSFER,
    CLOSING = TRANSFER_CLOSING_DEBIT | TRANSFER_CLOSING_CREDIT,
    BALANCING = TRANSFER_BALANCING_DEBIT | TRANSFER_BALANCING_CREDIT,
};

/* A check's answer when it has no objection. */
#define PASSED LEDGER_NO_STATUS

struct sides {
    struct ledger_account debit;
    struct ledger_account credit;
};

static uint64_t expiry_of(const struct ledger_transfer *hold)
{
    return hold->timestamp + hold->timeout * NS_PER_S;
}

static struct sides sides_of(struct view *view, const struct ledger_transfer *hold)
{
    struct sides sides;
    view_get_account(view, hold->debit_account_id, &sides.debit);
    view_get_account(view, hold->credit_account_id, &sides.credit);
    return sides;
}

static void change_sides(struct view *view, const struct sides *before, const struct sides *after)
{
    view_change_account(view, &before->debit, &after->debit);
    view_change_account(view, &before->credit, &after->credit);
}

static struct stored_balances balances_of(const struct ledger_account *account)
{
    return (struct stored_balances){account->debits_pending, account->debits_posted,
                                    account->credits_pending, account->credits_posted};
}

static void record(struct view *view, const struct ledger_transfer *transfer,
                   const struct sides *before, const struct sides *after)
{
    struct transfer_with_history row = {*transfer, balances_of(&after->debit),
                                        balances_of(&after->credit)};
    bool history = (after->debit.flags | after->credit.flags) & ACCOUNT_HISTORY;
    table_insert(&view->transaction, TABLE_TRANSFER_LOG, key_of_number(transfer->timestamp), &row,
                 history ? sizeof row : sizeof row.transfer);
    table_insert(&view->transaction, TABLE_TRANSFER_IDS, key_of_id(transfer->id),
                 &transfer->timestamp, sizeof transfer->timestamp);
    change_sides(view, before, after);
}

static void set_closed(struct sides *sides, const struct ledger_transfer *hold, bool closed)
{
    uint16_t flag = closed ? ACCOUNT_CLOSED : 0;
    if (hold->flags & TRANSFER_CLOSING_DEBIT) {
        sides->debit.flags = (uint16_t)((sides->debit.flags & ~ACCOUNT_CLOSED) | flag);
    }
    if (hold->flags & TRANSFER_CLOSING_CREDIT) {
        sides->credit.flags = (uint16_t)((sides->credit.flags & ~ACCOUNT_CLOSED) | flag);
    }
}

static void add_posted(struct sides *sides, u128 amount)
{
    sides->debit.debits_posted += amount;
    sides->credit.credits_posted += amount;
}

static void start_hold(struct view *view, const struct ledger_transfer *hold, struct sides *sides)
{
    sides->debit.debits_pending += hold->amount;
    sides->credit.credits_pending += hold->amount;
    set_closed(sides, hold, true);
    if (hold->timeout != 0) {
        table_insert(&view->transaction, TABLE_EXPIRIES,
                     key_of_pair(expiry_of(hold), hold->timestamp), "", 0);
    }
}

/* `ending` is what later posts and voids of the hold will be told. */
static void end_hold(struct view *view, const struct ledger_transfer *hold, struct sides *sides,
                     uint32_t ending)
{
    sides->debit.debits_pending -= hold->amount;
    sides->credit.credits_pending -= hold->amount;
    if (ending != TRANSFER_PENDING_TRANSFER_ALREADY_POSTED) {
        set_closed(sides, hold, false);
    }
    if (hold->timeout != 0) {
        table_delete(&view->transaction, TABLE_EXPIRIES,
                     key_of_pair(expiry_of(hold), hold->timestamp));
    }
    table_insert(&view->transaction, TABLE_ENDED_HOLDS, key_of_number(hold->timestamp), &ending,
                 sizeof ending);
}

static uint32_t check_fields(const struct ledger_transfer *transfer)
{
    u128 debit_id = transfer->debit_account_id;
    u128 credit_id = transfer->credit_account_id;
    bool pending = transfer->flags & TRANSFER_PENDING;
    REFUSE_IF(debit_id == 0, TRANSFER_DEBIT_ACCOUNT_ID_MUST_NOT_BE_ZERO);
    REFUSE_IF(debit_id == U128_MAX, TRANSFER_DEBIT_ACCOUNT_ID_MUST_NOT_BE_INT_MAX);
    REFUSE_IF(credit_id == 0, TRANSFER_CREDIT_ACCOUNT_ID_MUST_NOT_BE_ZERO);
    REFUSE_IF(credit_id == U128_MAX, TRANSFER_CREDIT_ACCOUNT_ID_MUST_NOT_BE_INT_MAX);
    REFUSE_IF(debit_id == credit_id, TRANSFER_ACCOUNTS_MUST_BE_DIFFERENT);
    REFUSE_IF(transfer->pending_id != 0, TRANSFER_PENDING_ID_MUST_BE_ZERO);
    REFUSE_IF(!pending && transfer->timeout != 0, TRANSFER_TIMEOUT_RESERVED_FOR_PENDING_TRANSFER);
    REFUSE_IF(!pending && (transfer->flags & CLOSING), TRANSFER_CLOSING_TRANSFER_MUST_BE_PENDING);
    REFUSE_IF(transfer->ledger == 0, TRANSFER_LEDGER_MUST_NOT_BE_ZERO);
    REFUSE_IF(transfer->code == 0, TRANSFER_CODE_MUST_NOT_BE_ZERO);
    return PASSED;
}

static uint32_t find_sides(struct view *view, const struct ledger_transfer *transfer,
                           struct sides *sides)
{
    REFUSE_IF(!view_find_account(view, transfer->debit_account_id, &sides->debit),
              TRANSFER_DEBIT_ACCOUNT_NOT_FOUND);
    REFUSE_IF(!view_find_account(view, transfer->credit_account_id, &sides->credit),
              TRANSFER_CREDIT_ACCOUNT_NOT_FOUND);
    REFUSE_IF(sides->debit.ledger != sides->credit.ledger,
              TRANSFER_ACCOUNTS_MUST_HAVE_THE_SAME_LEDGER);
    REFUSE_IF(transfer->ledger != sides->debit.ledger,
              TRANSFER_TRANSFER_MUST_HAVE_THE_SAME_LEDGER_AS_ACCOUNTS);
    return PASSED;
}

/* Whether these accounts can take a transfer at this timestamp. */
static uint32_t check_moment(struct view *view, const struct ledger_transfer *transfer,
                             const struct sides *sides)
{
    if (transfer->flags & TRANSFER_IMPORTED) {
        REFUSE_IF(import_regresses(view, BOOK_TRANSFERS, transfer->timestamp),
                  TRANSFER_IMPORTED_EVENT_TIMESTAMP_MUST_NOT_REGRESS);
        REFUSE_IF(transfer->timestamp <= sides->debit.timestamp,
                  TRANSFER_IMPORTED_EVENT_TIMESTAMP_MUST_POSTDATE_DEBIT_ACCOUNT);
        REFUSE_IF(transfer->timestamp <= sides->credit.timestamp,
                  TRANSFER_IMPORTED_EVENT_TIMESTAMP_MUST_POSTDATE_CREDIT_ACCOUNT);
        REFUSE_IF(transfer->timeout != 0, TRANSFER_IMPORTED_EVENT_TIMEOUT_MUST_BE_ZERO);
    }
    if (!(transfer->flags & TRANSFER_VOID_PENDING_TRANSFER)) {
        REFUSE_IF(sides->debit.flags & ACCOUNT_CLOSED, TRANSFER_DEBIT_ACCOUNT_ALREADY_CLOSED);
        REFUSE_IF(sides->credit.flags & ACCOUNT_CLOSED, TRANSFER_CREDIT_ACCOUNT_ALREADY_CLOSED);
    }
    return PASSED;
}

/* As much of `amount` as takes `used` no further than `limit`. */
static u128 clamp(u128 amount, u128 used, u128 limit)
{
    u128 room = limit > used ? limit - used : 0;
    return amount < room ? amount : room;
}

/* Cuts a balancing transfer's amount to what fits, and checks the balances that would result. */
static uint32_t fit_amount(struct ledger_transfer *transfer, const struct sides *sides)
{
    const struct ledger_account *debit = &sides->debit;
    const struct ledger_account *credit = &sides->credit;
    u128 debits = debit->debits_pending + debit->debits_posted;
    u128 credits = credit->credits_pending + credit->credits_posted;
    if (transfer->flags & TRANSFER_BALANCING_DEBIT) {
        transfer->amount = clamp(transfer->amount, debits, debit->credits_posted);
    }
    if (transfer->flags & TRANSFER_BALANCING_CREDIT) {
        transfer->amount = clamp(transfer->amount, credits, credit->debits_posted);
    }

    u128 headroom = U128_MAX - transfer->amount;
    if (transfer->flags & TRANSFER_PENDING) {
        REFUSE_IF(debit->debits_pending > headroom, TRANSFER_OVERFLOWS_DEBITS_PENDING);
        REFUSE_IF(credit->credits_pending > headroom, TRANSFER_OVERFLOWS_CREDITS_PENDING);
    }
    REFUSE_IF(debit->debits_posted > headroom, TRANSFER_OVERFLOWS_DEBITS_POSTED);
    REFUSE_IF(credit->credits_posted > headroom, TRANSFER_OVERFLOWS_CREDITS_POSTED);
    REFUSE_IF(debits > headroom, TRANSFER_OVERFLOWS_DEBITS);
    REFUSE_IF(credits > headroom, TRANSFER_OVERFLOWS_CREDITS);
    REFUSE_IF(expiry_of(transfer) > LEDGER_TIMESTAMP_MAX, TRANSFER_OVERFLOWS_TIMEOUT);
    REFUSE_IF((debit->flags & ACCOUNT_DEBITS_MUST_NOT_EXCEED_CREDITS) &&
                  debits + transfer->amount > debit->credits_posted,
              TRANSFER_EXCEEDS_CREDITS);
    REFUSE_IF((credit->flags & ACCOUNT_CREDITS_MUST_NOT_EXCEED_DEBITS) &&
                  credits + transfer->amount > credit->debits_posted,
              TRANSFER_EXCEEDS_DEBITS);
    return PASSED;
}

static uint32_t move_or_hold(struct view *view, struct ledger_transfer *transfer)
{
    struct sides before;
    uint32_t status = check_fields(transfer);
    status = status != PASSED ? status : find_sides(view, transfer, &before);
    status = status != PASSED ? status : check_moment(view, transfer, &before);
    status = status != PASSED ? status : fit_amount(transfer, &before);
    REFUSE_IF(status != PASSED, status);

    struct sides after = before;
    if (transfer->flags & TRANSFER_PENDING) {
        start_hold(view, transfer, &after);
    } else {
        add_posted(&after, transfer->amount);
    }
    record(view, transfer, &before, &after);
    return LEDGER_CREATED;
}

/* Finds the hold that a post or void names, and fills in from it what the transfer left open. */
static uint32_t find_hold(struct view *view, struct ledger_transfer *transfer,
                          struct ledger_transfer *hold)
{
    REFUSE_IF((transfer->flags & ENDS_HOLD) == ENDS_HOLD ||
                  (transfer->flags & (TRANSFER_PENDING | BALANCING | CLOSING)),
              TRANSFER_FLAGS_ARE_MUTUALLY_EXCLUSIVE);
    REFUSE_IF(transfer->pending_id == 0, TRANSFER_PENDING_ID_MUST_NOT_BE_ZERO);
    REFUSE_IF(transfer->pending_id == U128_MAX, TRANSFER_PENDING_ID_MUST_NOT_BE_INT_MAX);
    REFUSE_IF(transfer->pending_id == transfer->id, TRANSFER_PENDING_ID_MUST_BE_DIFFERENT);
    REFUSE_IF(transfer->timeout != 0, TRANSFER_TIMEOUT_RESERVED_FOR_PENDING_TRANSFER);
    REFUSE_IF(view_find_transfer(view, transfer->pending_id, hold) != TRANSFER_STORED,
              TRANSFER_PENDING_TRANSFER_NOT_FOUND);
    REFUSE_IF(!(hold->flags & TRANSFER_PENDING), TRANSFER_PENDING_TRANSFER_NOT_PENDING);

    *transfer = ledger_transfer_inherit(transfer, hold);
    REFUSE_IF(transfer->debit_account_id != hold->debit_account_id,
              TRANSFER_PENDING_TRANSFER_HAS_DIFFERENT_DEBIT_ACCOUNT_ID);
    REFUSE_IF(transfer->credit_account_id != hold->credit_account_id,
              TRANSFER_PENDING_TRANSFER_HAS_DIFFERENT_CREDIT_ACCOUNT_ID);
    REFUSE_IF(transfer->ledger != hold->ledger, TRANSFER_PENDING_TRANSFER_HAS_DIFFERENT_LEDGER);
    REFUSE_IF(transfer->code != hold->code, TRANSFER_PENDING_TRANSFER_HAS_DIFFERENT_CODE);
    REFUSE_IF(transfer->amount > hold->amount, TRANSFER_EXCEEDS_PENDING_TRANSFER_AMOUNT);
    REFUSE_IF((transfer->flags & TRANSFER_VOID_PENDING_TRANSFER) && transfer->amount < hold->amount,
              TRANSFER_PENDING_TRANSFER_HAS_DIFFERENT_AMOUNT);
    return PASSED;
}

static uint32_t check_still_held(struct view *view, const struct ledger_transfer *hold,
                                 uint64_t now)
{
    uint32_t status = PASSED;
    struct row ended =
        table_get(&view->transaction, TABLE_ENDED_HOLDS, key_of_number(hold->timestamp));
    if (ended.key != NULL) {
        row_copy(&view->transaction, ended, &status, sizeof status);
    } else if (hold->timeout != 0 && expiry_of(hold) <= now) {
        /* Commits the clock, so that no restart can go back to before this answer. */
        view->transaction.changed = true;
        status = TRANSFER_PENDING_TRANSFER_EXPIRED;
    }
    return status;
}

static uint32_t post_or_void(struct view *view, struct ledger_transfer *transfer, uint64_t now)
{
    struct ledger_transfer hold;
    uint32_t status = find_hold(view, transfer, &hold);
    status = status != PASSED ? status : check_still_held(view, &hold, now);
    REFUSE_IF(status != PASSED, status);
    struct sides before = sides_of(view, &hold);
    status = check_moment(view, transfer, &before);
    REFUSE_IF(status != PASSED, status);

    struct sides after = before;
    if (transfer->flags & TRANSFER_POST_PENDING_TRANSFER) {
        end_hold(view, &hold, &after, TRANSFER_PENDING_TRANSFER_ALREADY_POSTED);
        add_posted(&after, transfer->amount);
    } else {
        end_hold(view, &hold, &after, TRANSFER_PENDING_TRANSFER_ALREADY_VOIDED);
    }
    record(view, transfer, &before, &after);
    return LEDGER_CREATED;
}

static uint32_t compare_with_stored(struct view *view, const struct ledger_transfer *transfer,
                                    const struct ledger_transfer *stored)
{
    struct ledger_transfer hold = {0};
    if (stored->flags & ENDS_HOLD) {
        view_find_transfer(view, stored->pending_id, &hold);
    }
    return ledger_transfer_replay(transfer, stored, &hold);
}

uint32_t transfer_create(struct view *view, const struct ledger_transfer *transfer,
                         uint64_t *timestamp)
{
    REFUSE_IF(transfer->flags & ~LEDGER_KNOWN_FLAGS(LEDGER_TRANSFER_FLAGS), TRANSFER_RESERVED_FLAG);
    REFUSE_IF(transfer->id == 0, TRANSFER_ID_MUST_NOT_BE_ZERO);
    REFUSE_IF(transfer->id == U128_MAX, TRANSFER_ID_MUST_NOT_BE_INT_MAX);

    uint32_t status;
    struct ledger_transfer stored;
    enum transfer_presence presence = view_find_transfer(view, transfer->id, &stored);
    REFUSE_IF(presence == TRANSFER_ID_CONSUMED, TRANSFER_ID_ALREADY_FAILED);
    if (presence == TRANSFER_STORED) {
        status = compare_with_stored(view, transfer, &stored);
    } else {
        stored = *transfer;
        stored.timestamp = (transfer->flags & TRANSFER_IMPORTED) ? transfer->timestamp : *timestamp;
        status = (transfer->flags & ENDS_HOLD) ? post_or_void(view, &stored, *timestamp)
                                               : move_or_hold(view, &stored);
    }
    if (status == LEDGER_CREATED || status == TRANSFER_EXISTS) {
        *timestamp = stored.timestamp;
    }
    return status;
}

void transfer_note_failure(struct view *view, u128 id, uint32_t status)
{
    static const uint64_t no_timestamp = 0;
    switch (status) {
    case TRANSFER_DEBIT_ACCOUNT_NOT_FOUND:
    case TRANSFER_CREDIT_ACCOUNT_NOT_FOUND:
    case TRANSFER_PENDING_TRANSFER_NOT_FOUND:
    case TRANSFER_EXCEEDS_CREDITS:
    case TRANSFER_EXCEEDS_DEBITS:
    case TRANSFER_DEBIT_ACCOUNT_ALREADY_CLOSED:
    case TRANSFER_CREDIT_ACCOUNT_ALREADY_CLOSED:
        table_insert(&view->transaction, TABLE_TRANSFER_IDS, key_of_id(id), &no_timestamp,
                     sizeof no_timestamp);
        break;
    default:
        break;
    }
}

uint64_t transfers_expire(struct view *view, uint64_t now, uint32_t count_max)
{
    struct transaction *transaction = &view->transaction;
    for (uint32_t count = 0;; count++) {
        struct row first = table_seek(transaction, TABLE_EXPIRIES, key_of_pair(0, 0), false);
        uint64_t due = first.key != NULL ? key_word(first.key, 0) : CLOCK_NEVER;
        if (first.key == NULL || due > now || count == count_max) {
            return due;
        }
        struct key key = key_of_number(key_word(first.key, 1));
        struct ledger_transfer hold;
        row_copy(transaction, table_get(transaction, TABLE_TRANSFER_LOG, key), &hold, sizeof hold);
        struct sides before = sides_of(view, &hold);
        struct sides after = before;
        end_hold(view, &hold, &after, TRANSFER_PENDING_TRANSFER_EXPIRED);
        change_sides(view, &before, &after);
    }
}
