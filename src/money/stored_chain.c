#include "money/stored_chain.h"

#include "money/posting.h"

/* Both tries of an opening chain. */
enum { SLOTS_SEARCHED = POSTING_SECOND_TRY_SLOT + POSTING_LEGS_MAX };

static void keep_found(struct stored_chain *chain, const struct ledger_transfer *found,
                       struct arena *arena)
{
    uint32_t count = 0;
    for (uint32_t slot = 0; slot < SLOTS_SEARCHED; slot++) {
        count += found[slot].id != 0;
    }
    chain->transfers = arena_allocate(arena, count * sizeof *found);
    for (uint32_t slot = 0; found[0].id != 0 && slot < SLOTS_SEARCHED; slot++) {
        if (found[slot].id != 0) {
            chain->transfers[chain->count++] = found[slot];
        }
    }
}

void stored_chains_fetch(const struct money *money, struct arena *arena,
                         struct stored_chain **chains, uint32_t count, struct bridge_terms terms)
{
    struct arena scratch = {0};
    uint32_t id_count = count * SLOTS_SEARCHED;
    u128 *ids = arena_allocate(&scratch, id_count * sizeof *ids);
    struct ledger_transfer *found = arena_allocate(&scratch, id_count * sizeof *found);
    for (uint32_t i = 0; i < id_count; i++) {
        ids[i] = chains[i / SLOTS_SEARCHED]->first_id + i % SLOTS_SEARCHED;
    }
    bool answered =
        bridge_lookup(money->bridge, LEDGER_LOOKUP_TRANSFERS, ids, id_count, found, terms);
    for (uint32_t i = 0; i < count; i++) {
        chains[i]->count = 0;
        if (answered) {
            keep_found(chains[i], found + (size_t)i * SLOTS_SEARCHED, arena);
        }
    }
    arena_release(&scratch);
}

bool stored_chain_opens(const struct stored_chain *chain)
{
    return (chain->first_id & ID_SLOT_MASK) < POSTING_RESOLVING_SLOT;
}

void stored_chain_want_wallets(struct desk *desk, const struct stored_chain *chain)
{
    for (uint32_t i = 0; i < chain->count; i++) {
        desk_want(desk, DESK_WALLET_LEDGER_ACCOUNT, chain->transfers[i].debit_account_id);
        desk_want(desk, DESK_WALLET_LEDGER_ACCOUNT, chain->transfers[i].credit_account_id);
    }
}

/* 0 for a wallet that is unknown, or is one too many for the payment. */
static int64_t read_account(const struct desk *desk, u128 id, enum chart_account part,
                            struct payment *payment)
{
    int64_t own = id_to_chart_account(desk->money->ledger, id);
    if (own != 0) {
        return own;
    }
    struct wallet **place = part == CHART_OTHER_WALLET ? &payment->other_wallet : &payment->wallet;
    struct wallet *wallet = desk_wallet(desk, DESK_WALLET_LEDGER_ACCOUNT, id);
    if (wallet == NULL || (*place != NULL && *place != wallet)) {
        return 0;
    }
    *place = wallet;
    return wallet->serial;
}

enum leg_mode stored_chain_mode(const struct ledger_transfer *transfer)
{
    uint16_t flags = transfer->flags;
    return (flags & TRANSFER_PENDING) != 0                 ? LEG_HOLD
           : (flags & TRANSFER_POST_PENDING_TRANSFER) != 0 ? LEG_POST
           : (flags & TRANSFER_VOID_PENDING_TRANSFER) != 0 ? LEG_VOID
                                                           : LEG_SINGLE;
}

bool stored_chain_adopt(struct desk *desk, const struct stored_chain *chain,
                        struct payment *payment)
{
    struct payment adopted = *payment;
    bool opens = stored_chain_opens(chain);
    if (opens) {
        adopted.wallet = adopted.other_wallet = NULL;
        adopted.fee = 0;
    }
    adopted.legs = arena_allocate(desk->arena, chain->count * sizeof(struct leg));
    adopted.leg_count = chain->count;
    for (uint32_t i = 0; i < chain->count; i++) {
        const struct ledger_transfer *transfer = &chain->transfers[i];
        struct chart_leg row = chart_find_leg(transfer->code);
        if (row.description == NULL || transfer->amount > INT64_MAX) {
            return false;
        }
        struct leg *leg = &adopted.legs[i];
        *leg = (struct leg){
            .debit = read_account(desk, transfer->debit_account_id, row.debit, &adopted),
            .credit = read_account(desk, transfer->credit_account_id, row.credit, &adopted),
            .amount = (int64_t)transfer->amount,
            .code = transfer->code,
            .mode = (uint8_t)stored_chain_mode(transfer),
            .slot = (uint8_t)transfer->id,
            .hold_slot = (uint8_t)transfer->pending_id,
        };
        if (leg->debit == 0 || leg->credit == 0) {
            return false;
        }
        adopted.fee += opens && leg->credit == CHART_FEES ? leg->amount : 0;
    }
    if (adopted.wallet != NULL && adopted.wallet == adopted.other_wallet) {
        return false;
    }
    *payment = adopted;
    return true;
}
