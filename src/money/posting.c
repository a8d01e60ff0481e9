#include "money/posting.h"

#include "base/assert.h"
#include "base/clock.h"
#include "brazil/amount.h"
#include "money/ids.h"
#include "money/rules/claims.h"
#include "money/storage.h"

/* After the request's own deadline, before recovery takes a chain over. */
#define RECOVERY_GRACE_NS (500 * NS_PER_MS)

static int64_t account_of(const struct payment *payment, enum chart_account account)
{
    const struct wallet *wallet = account == CHART_WALLET ? payment->wallet : payment->other_wallet;
    ASSERT(account < 0 || wallet != NULL);
    return account < 0 ? account : wallet->serial;
}

/* NULL for an account of the chart. */
static struct wallet *wallet_of(const struct payment *payment, int64_t account)
{
    if (account < 0) {
        return NULL;
    }
    bool is_own = payment->wallet != NULL && payment->wallet->serial == account;
    ASSERT(is_own || (payment->other_wallet != NULL && payment->other_wallet->serial == account));
    return is_own ? payment->wallet : payment->other_wallet;
}

void posting_add_leg(struct posting *posting, struct leg leg)
{
    ASSERT(posting->count < POSTING_LEGS_MAX && leg.amount > 0 && leg.debit != leg.credit);
    ASSERT(leg.mode == LEG_NOTED || posting->count == 0 ||
           posting->legs[posting->count - 1].mode != LEG_NOTED);
    posting->legs[posting->count++] = leg;
}

void posting_add(struct posting *posting, enum chart_code code, int64_t amount, enum leg_mode mode)
{
    if (amount != 0) {
        struct chart_leg row = chart_find_leg(code);
        posting_add_leg(posting, (struct leg){.debit = account_of(posting->payment, row.debit),
                                              .credit = account_of(posting->payment, row.credit),
                                              .amount = amount,
                                              .code = (uint16_t)code,
                                              .mode = (uint8_t)mode});
    }
}

void posting_add_splits(struct posting *posting, const struct fees *fees, int64_t fee)
{
    for (unsigned i = 0; i < CHART_SPLIT_COUNT; i++) {
        posting_add(posting, CODE_FEE_SPLIT_1 + i, amount_share(fee, fees->split_basis_points[i]),
                    LEG_SINGLE);
    }
}

void posting_end_holds(struct posting *posting, enum leg_mode mode)
{
    const struct payment *payment = posting->payment;
    ASSERT(!payment_is_in_flight(payment));
    for (uint32_t i = 0; i < payment->leg_count; i++) {
        struct leg leg = payment->legs[i];
        leg.hold_slot = leg.slot;
        leg.mode = (uint8_t)mode;
        posting_add_leg(posting, leg);
    }
}

/* What a chain does to a wallet's free balance. */
struct course {
    int64_t need; /* How far below its start it goes, at its lowest. */
    int64_t gain; /* Where it ends. */
};

static struct course measure(const struct leg *legs, uint32_t count, const struct wallet *wallet)
{
    int64_t level = 0;
    int64_t lowest = 0;
    for (const struct leg *leg = legs;
         wallet != NULL && leg < legs + count && leg->mode != LEG_NOTED; leg++) {
        if (leg->debit == wallet->serial && leg->mode != LEG_POST) {
            level += leg->mode == LEG_VOID ? leg->amount : -leg->amount;
        } else if (leg->credit == wallet->serial && leg->mode != LEG_HOLD &&
                   leg->mode != LEG_VOID) {
            level += leg->amount;
        }
        lowest = level < lowest ? level : lowest;
    }
    return (struct course){-lowest, level};
}

bool posting_check_debit(const struct desk *desk, const struct wallet *wallet, int64_t need,
                         struct denial *denial)
{
    if (need == 0) {
        return true;
    }
    ASSERT(denial != NULL);
    if (desk->halted != NULL) {
        return deny_for_halt(denial, desk->halted);
    }
    return need <= wallet_spendable(wallet) ||
           deny(denial, 422, "insufficient_balance", "the wallet has too little available");
}

static bool guard(const struct desk *desk, const struct posting *posting,
                  const struct wallet *wallet, struct denial *denial)
{
    return posting_check_debit(desk, wallet, measure(posting->legs, posting->count, wallet).need,
                               denial);
}

static void serve_claims(const struct desk *desk, struct posting *posting,
                         const struct wallet *wallet)
{
    if (wallet != NULL && claims_exist(posting, wallet) &&
        posting->legs[posting->count - 1].mode != LEG_NOTED) {
        claims_add_legs(desk, posting, wallet, measure(posting->legs, posting->count, wallet).gain);
    }
}

static struct wallet *claimed_wallet(const struct payment *payment, const struct leg *leg)
{
    return wallet_of(payment, leg->debit > 0 ? leg->debit : leg->credit);
}

/* `sign` is 1 to reserve for the chain in flight, and -1 to take that back. */
static void reserve(const struct payment *payment, int sign)
{
    struct wallet *wallets[] = {payment->wallet, payment->other_wallet};
    ASSERT(wallets[0] == NULL || wallets[0] != wallets[1]);
    for (size_t i = 0; i < 2; i++) {
        if (wallets[i] != NULL) {
            wallets[i]->reserved +=
                sign * measure(payment->legs, payment->leg_count, wallets[i]).need;
            wallets[i]->in_flight += sign;
            wallets[i]->is_changed = true;
        }
    }
    for (uint32_t i = 0; i < payment->leg_count; i++) {
        if (claims_cover(&payment->legs[i])) {
            claims_reserve(claimed_wallet(payment, &payment->legs[i]), &payment->legs[i], sign);
        }
    }
}

static bool plan(struct desk *desk, struct posting *posting, unsigned first_slot,
                 enum payment_state next_state, struct denial *denial)
{
    struct payment *payment = posting->payment;
    ASSERT(posting->count > 0 && !payment_is_in_flight(payment));
    if (!guard(desk, posting, payment->wallet, denial) ||
        !guard(desk, posting, payment->other_wallet, denial)) {
        return false;
    }
    serve_claims(desk, posting, payment->wallet);
    serve_claims(desk, posting, payment->other_wallet);
    for (uint32_t i = 0; i < posting->count; i++) {
        posting->legs[i].slot = (uint8_t)(first_slot + i);
    }
    size_t size = posting->count * sizeof(struct leg);
    payment->legs = memcpy(arena_allocate(desk->arena, size), posting->legs, size);
    payment->leg_count = posting->count;
    payment->next_state = next_state;
    payment->due_ns =
        desk->now_ns + desk->money->settings->money_deadline_ms * NS_PER_MS + RECOVERY_GRACE_NS;
    reserve(payment, 1);
    desk_keep(desk, payment);
    return true;
}

bool posting_open(struct desk *desk, struct posting *posting, enum payment_state next_state,
                  struct denial *denial)
{
    ASSERT(payment_may_move(PAYMENT_PENDING, next_state));
    if (!plan(desk, posting, posting->payment->opening_slot, next_state, denial)) {
        return false;
    }
    desk_move(desk, posting->payment, PAYMENT_PENDING);
    return true;
}

bool posting_resolve(struct desk *desk, struct posting *posting, enum payment_state next_state,
                     struct denial *denial)
{
    ASSERT(payment_may_move(posting->payment->state, next_state));
    return plan(desk, posting, POSTING_RESOLVING_SLOT, next_state, denial);
}

void posting_reopen(struct desk *desk, struct posting *posting, enum payment_state next_state)
{
    plan(desk, posting, POSTING_SECOND_TRY_SLOT, next_state, NULL);
    /* Shared by every variant, so that only one of them can ever apply. */
    posting->payment->legs[0].slot = POSTING_OPENING_SLOT;
}

void posting_withdraw(struct payment *payment)
{
    ASSERT(payment_is_in_flight(payment));
    reserve(payment, -1);
    payment->next_state = PAYMENT_NEW;
    payment->due_ns = 0;
}

static void enter(struct desk *desk, const struct payment *payment, struct wallet *wallet,
                  uint16_t code, int64_t amount)
{
    if (wallet != NULL) {
        ASSERT(!__builtin_add_overflow(wallet->settled, amount, &wallet->settled));
        wallet->booked_ns = desk->booked_ns;
        wallet->is_changed = true;
        storage_add_entry(desk, payment, wallet, code, amount);
    }
}

void posting_book(struct desk *desk, struct payment *payment, uint64_t ledger_timestamp)
{
    storage_add_posting(desk, payment, ledger_timestamp);
    uint32_t hold_count = 0;
    for (uint32_t i = 0; i < payment->leg_count; i++) {
        struct leg leg = payment->legs[i];
        struct wallet *debtor = wallet_of(payment, leg.debit);
        if (debtor != NULL && leg.mode != LEG_SINGLE && leg.mode != LEG_NOTED) {
            debtor->reserved += leg.mode == LEG_HOLD ? leg.amount : -leg.amount;
            debtor->is_changed = true;
        }
        if (leg.mode == LEG_HOLD) {
            payment->legs[hold_count++] = leg;
        } else if (leg.mode != LEG_VOID) {
            enter(desk, payment, debtor, leg.code, -leg.amount);
            enter(desk, payment, wallet_of(payment, leg.credit), leg.code, leg.amount);
        }
        if (claims_cover(&leg)) {
            claims_book(desk, payment, claimed_wallet(payment, &leg), &leg);
        }
    }
    payment->leg_count = hold_count;
}

static u128 ledger_id_of(uint32_t ledger, const struct payment *payment, int64_t account)
{
    return account < 0 ? id_of_chart_account(ledger, account)
                       : wallet_of(payment, account)->ledger_account;
}

uint32_t posting_count_transfers(const struct payment *payment)
{
    uint32_t count = 0;
    while (count < payment->leg_count && payment->legs[count].mode != LEG_NOTED) {
        count++;
    }
    return count;
}

void posting_write_transfers(uint32_t ledger, const struct payment *payment,
                             struct ledger_transfer *transfers)
{
    static const uint16_t flags[] = {[LEG_HOLD] = TRANSFER_PENDING,
                                     [LEG_POST] = TRANSFER_POST_PENDING_TRANSFER,
                                     [LEG_VOID] = TRANSFER_VOID_PENDING_TRANSFER};
    uint32_t count = posting_count_transfers(payment);
    for (uint32_t i = 0; i < count; i++) {
        const struct leg *leg = &payment->legs[i];
        bool ends_hold = leg->mode == LEG_POST || leg->mode == LEG_VOID;
        transfers[i] = (struct ledger_transfer){
            .id = payment->id | leg->slot,
            .debit_account_id = ledger_id_of(ledger, payment, leg->debit),
            .credit_account_id = ledger_id_of(ledger, payment, leg->credit),
            .amount = (u128)leg->amount,
            .pending_id = ends_hold ? payment->id | leg->hold_slot : 0,
            .ledger = ledger,
            .code = leg->code,
            .flags = (uint16_t)(flags[leg->mode] | (i + 1 < count ? TRANSFER_LINKED : 0)),
        };
    }
    /* So that a request, and what it returns, are still known when a restore has lost them. */
    if (count > 0 && payment->legs[0].slot < POSTING_RESOLVING_SLOT) {
        transfers[0].user_data_128 = payment->key;
        transfers[0].user_data_64 = (uint64_t)payment->origin;
        transfers[0].user_data_32 = (uint32_t)(payment->origin >> 64);
    }
}
