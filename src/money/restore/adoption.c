#include "money/restore/adoption.h"

#include <sql.h>

#include "base/memory.h"
#include "money/listing.h"
#include "money/opening.h"
#include "money/posting.h"
#include "money/restore/watch.h"
#include "money/rules/block.h"
#include "money/rules/limits.h"
#include "money/sequel.h"

struct adoptee {
    struct errand errand;
    const struct adoption *adoption;
    const struct unbooked_chain *unbooked;
    const struct adoptee *previous;
    const char *obstacle; /* Its own, or that of one before it: they are booked in order. */
    bool is_adopted;
};

/* The codes that each kind of payment has to itself. Any other is taken for an internal one. */
static const struct {
    uint16_t first, last;
    enum payment_kind kind;
} kinds[] = {
    {1001, 1021, PAYMENT_PIX},     {1024, 1029, PAYMENT_MED},        {1031, 1032, PAYMENT_PIX},
    {2001, 2019, PAYMENT_TED},     {3002, 3009, PAYMENT_ESCROW},     {9002, 9003, PAYMENT_FUNDING},
    {9101, 9109, PAYMENT_OPENING}, {9116, 9116, PAYMENT_ADJUSTMENT},
};

const struct ledger_transfer *adoption_main_leg(const struct stored_chain *chain)
{
    uint16_t code = chain->transfers[0].code;
    bool only_brings_funds = code == CODE_OVERDRAFT_DRAW || code == CODE_MED_UNBLOCK;
    return &chain->transfers[only_brings_funds && chain->count > 1 ? 1 : 0];
}

static enum payment_kind find_kind(uint16_t code)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (code >= kinds[i].first && code <= kinds[i].last) {
            return kinds[i].kind;
        }
    }
    return PAYMENT_INTERNAL;
}

static bool goes_by_rail(const struct payment *payment)
{
    return payment->kind == PAYMENT_PIX || payment->kind == PAYMENT_TED;
}

/* Whether the rail has heard of a hold is not known, so it is asked, and never sent a request. */
static enum payment_state find_state(const struct payment *payment, enum leg_mode mode, bool opens)
{
    if (payment->kind == PAYMENT_ESCROW) {
        return opens                           ? PAYMENT_HELD
               : payment->other_wallet != NULL ? PAYMENT_CAPTURED
                                               : PAYMENT_RELEASED;
    }
    if (!opens) {
        return mode == LEG_VOID   ? PAYMENT_FAILED
               : mode == LEG_POST ? PAYMENT_SETTLED
                                  : PAYMENT_RECEIVED;
    }
    if (mode == LEG_HOLD) {
        return PAYMENT_REVIEW;
    }
    if (payment->inbound && goes_by_rail(payment)) {
        return payment->wallet != NULL ? PAYMENT_RECEIVED : PAYMENT_SUSPENDED;
    }
    return PAYMENT_SETTLED;
}

static struct payment *draft(struct desk *desk, const struct stored_chain *chain)
{
    const struct ledger_transfer *first = &chain->transfers[0];
    const struct ledger_transfer *leg = adoption_main_leg(chain);
    struct payment *payment = desk_draft(desk, stored_chain_payment_id(chain), find_kind(leg->code),
                                         (int64_t)leg->amount);
    u128 origin = (u128)first->user_data_32 << 64 | first->user_data_64;
    payment->origin = origin != 0 ? id_restore(origin) : 0;
    payment->key = first->user_data_128;
    if (desk_payment(desk, DESK_PAYMENT_KEY, payment->key) != NULL) {
        payment->key = 0;
        desk_alert(desk, "paid_twice", "the ledger has two payments with one Idempotency-Key",
                   payment, NULL);
    }
    uint32_t ledger = desk->money->ledger;
    u128 last_credited = chain->transfers[chain->count - 1].credit_account_id;
    payment->inbound = leg->debit_account_id == id_of_chart_account(ledger, CHART_RESERVE) &&
                       (payment->kind != PAYMENT_ADJUSTMENT ||
                        last_credited == id_of_chart_account(ledger, CHART_SUSPENSE));
    return payment;
}

/* Whether the chain ends just the holds that the payment has. */
static bool fits(const struct payment *payment, const struct stored_chain *chain)
{
    uint32_t ended = 0;
    for (uint32_t i = 0; i < chain->count; i++) {
        const struct ledger_transfer *transfer = &chain->transfers[i];
        const struct leg *hold = ended < payment->leg_count ? &payment->legs[ended] : NULL;
        if (transfer->pending_id == 0) {
            continue;
        }
        if (hold == NULL || transfer->pending_id != (payment->id | hold->slot) ||
            transfer->amount != (u128)hold->amount) {
            return false;
        }
        ended++;
    }
    return ended == payment->leg_count;
}

static json_t *describe(const struct payment *payment, enum payment_state state)
{
    json_t *details = json_pack("{s:b}", "recovered", true);
    if (!payment->inbound && payment->wallet != NULL && !opening_is_nameless(payment->wallet)) {
        json_object_set_new(details, "debtor", wallet_as_party(payment->wallet));
    }
    if (payment->other_wallet != NULL && !opening_is_nameless(payment->other_wallet)) {
        json_object_set_new(details, "creditor", wallet_as_party(payment->other_wallet));
    }
    if (payment->kind == PAYMENT_ADJUSTMENT) {
        json_object_set_new(details, "system_reconstitution", json_true());
    }
    for (uint32_t i = 0; state == PAYMENT_CAPTURED && i < payment->leg_count; i++) {
        if (payment->legs[i].code == CODE_ESCROW_CAPTURE) {
            json_object_set_new(details, "captured_amount",
                                listing_json_amount(payment->legs[i].amount));
        }
    }
    return details;
}

static const char *adopt(struct desk *desk, struct payment *payment,
                         const struct stored_chain *chain)
{
    bool opens = stored_chain_opens(chain);
    if (payment == NULL && !opens) {
        return "it resolves a payment that the records do not have";
    }
    payment = payment != NULL ? payment : draft(desk, chain);
    if (payment_is_in_flight(payment)) {
        return "its payment has another chain in flight; try again in a few seconds";
    }
    if (!fits(payment, chain)) {
        return "it does not match its payment's holds";
    }
    if (!stored_chain_adopt(desk, chain, payment)) {
        return "it has a code that is not in the chart, or an account that no wallet has; if that "
               "account was adopted by an import, run the import again";
    }
    enum payment_state state =
        find_state(payment, stored_chain_mode(adoption_main_leg(chain)), opens);
    payment->reason = state == PAYMENT_SUSPENDED ? "found_in_suspense"
                      : state == PAYMENT_FAILED  ? "found_released"
                      : state == PAYMENT_REVIEW  ? "found_held"
                                                 : NULL;
    payment->due_ns = state == PAYMENT_REVIEW ? desk->now_ns : 0;
    desk_add_details(desk, payment, describe(payment, state));
    if (state == PAYMENT_FAILED) {
        block_note_rejected(desk, payment);
    }
    posting_book(desk, payment, chain->transfers[0].timestamp);
    desk_place(desk, payment, state);
    if (opens && payment->kind <= PAYMENT_INTERNAL && !payment->inbound && payment->origin == 0 &&
        payment->wallet != NULL) {
        limits_count(desk, payment, NULL); /* As of now, which errs on the safe side. */
    }
    sequel_follow(desk, payment);
    return NULL;
}

static bool is_as_planned(const struct desk *desk, const struct payment *payment,
                          const struct stored_chain *chain)
{
    struct ledger_transfer planned[POSTING_LEGS_MAX];
    posting_write_transfers(desk->money->ledger, payment, planned);
    bool is_same = posting_count_transfers(payment) == chain->count;
    for (uint32_t i = 0; is_same && i < chain->count; i++) {
        is_same = memcmp(&planned[i], &chain->transfers[i],
                         offsetof(struct ledger_transfer, pending_id)) == 0;
    }
    return is_same;
}

/* The records planned to end its holds one way, and the ledger has ended them another under the
 * same id, so that plan can never apply. The holds are open again, for the chain to be adopted. */
static void drop_plan(struct desk *desk, struct payment *payment)
{
    uint32_t count = 0;
    posting_withdraw(payment);
    for (uint32_t i = 0; i < payment->leg_count; i++) {
        struct leg leg = payment->legs[i];
        if (leg.mode == LEG_POST || leg.mode == LEG_VOID) {
            payment->legs[count++] = (struct leg){leg.debit, leg.credit, leg.amount,
                                                  leg.code,  LEG_HOLD,   .slot = leg.hold_slot};
        }
    }
    payment->leg_count = count;
    payment->other_wallet = NULL;
    payment->due_ns = goes_by_rail(payment) ? desk->now_ns : 0;
    desk_keep(desk, payment);
}

/* Whether the chain in flight under this one's id has been booked as it. */
static bool finish(struct desk *desk, struct payment *payment, const struct stored_chain *chain)
{
    if (payment == NULL || !payment_is_in_flight(payment) ||
        (payment->id | payment->legs[0].slot) != chain->first_id) {
        return false;
    }
    if (is_as_planned(desk, payment, chain)) {
        sequel_applied(desk, payment, chain->transfers[0].timestamp);
    } else {
        sequel_found_another(desk, payment, chain);
    }
    if (!payment_is_in_flight(payment)) {
        return true;
    }
    /* A refund's void has already given its claim back to the block. */
    bool ends_holds = payment->legs[0].mode == LEG_POST || payment->legs[0].mode == LEG_VOID;
    if (ends_holds && strstr(payment->details, "\"block_id\":") == NULL) {
        drop_plan(desk, payment);
    }
    return false;
}

static struct adoptee *adoptee_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct adoptee, errand);
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct stored_chain *chain = &adoptee_of(errand)->unbooked->chain;
    desk_want(desk, DESK_PAYMENT_ID, stored_chain_payment_id(chain));
    desk_want(desk, DESK_PAYMENT_KEY, chain->transfers[0].user_data_128);
    stored_chain_want_wallets(desk, chain);
}

/* A replay may have booked some since the page was read. */
static void study(struct desk *desk, struct errand **errands, uint32_t count)
{
    struct db_array ids = {0};
    struct db_rows rows;
    struct map booked = {0};
    for (uint32_t i = 0; i < count; i++) {
        db_array_add_id(&ids, adoptee_of(errands[i])->unbooked->chain.first_id);
    }
    DB_QUERY(desk->transaction, &rows, "SELECT id FROM lastro.postings WHERE id = ANY ($1)",
             DB_UUIDS(&ids));
    db_array_release(&ids);
    for (uint32_t row = 0; row < rows.count; row++) {
        map_put(&booked, desk->arena, db_id(&rows, row, 0), desk);
    }
    for (uint32_t i = 0; i < count; i++) {
        errands[i]->is_repeat =
            map_find(&booked, adoptee_of(errands[i])->unbooked->chain.first_id) != NULL;
    }
}

static void decide(struct desk *desk, struct errand *errand)
{
    struct adoptee *adoptee = adoptee_of(errand);
    const struct adoption *adoption = adoptee->adoption;
    const struct stored_chain *chain = &adoptee->unbooked->chain;
    struct payment *payment = desk_payment(desk, DESK_PAYMENT_ID, stored_chain_payment_id(chain));
    adoptee->is_adopted = false;
    adoptee->obstacle = adoptee->previous != NULL ? adoptee->previous->obstacle : NULL;
    if (adoptee->obstacle != NULL || errand->is_repeat) {
        return;
    }
    if (chain->first_id == adoption->skipped) {
        char id[UUID_TEXT_BYTES];
        id_to_text(chain->first_id, id);
        action_record(desk->transaction, &adoption->action, desk->now_ns, "restore.skip", id);
    } else if (finish(desk, payment, chain)) {
        return;
    } else if (chain->transfers[0].timestamp > adoption->shown_through) {
        adoptee->obstacle = "it has not been shown and adopted; run lastro restore show";
    } else {
        adoptee->obstacle = adopt(desk, payment, chain);
        adoptee->is_adopted = adoptee->obstacle == NULL;
    }
}

static bool find_strange_accounts(struct workplace *workplace, const struct difference *page,
                                  struct db_rows *strange)
{
    struct db_array ids = {0};
    for (uint32_t i = 0; i < page->count; i++) {
        const struct stored_chain *chain = &page->chains[i].chain;
        for (uint32_t side = 0; side < 2 * chain->count; side++) {
            const struct ledger_transfer *transfer = &chain->transfers[side / 2];
            u128 id = side % 2 == 0 ? transfer->debit_account_id : transfer->credit_account_id;
            if (id_is_ours(id)) {
                db_array_add_id(&ids, id);
            }
        }
    }
    bool read = DB_READ(workplace->db, strange, sql_money_restore_strange_accounts, DB_UUIDS(&ids));
    db_array_release(&ids);
    return read;
}

static bool open_nameless_wallets(struct workplace *workplace, const struct difference *page,
                                  struct adoption *adoption, struct denial *denial)
{
    struct arena *arena = &workplace->arena;
    struct db_rows strange;
    if (!find_strange_accounts(workplace, page, &strange)) {
        return deny_for_database(denial, workplace->db);
    }
    u128 *ids = arena_allocate(arena, strange.count * sizeof *ids);
    struct ledger_account *accounts = arena_allocate(arena, strange.count * sizeof *accounts);
    for (uint32_t row = 0; row < strange.count; row++) {
        ids[row] = db_id(&strange, row, 0);
    }
    if (!bridge_lookup(workplace->money->bridge, LEDGER_LOOKUP_ACCOUNTS, ids, strange.count,
                       accounts, money_terms(workplace->db))) {
        return deny_for_ledger(denial);
    }
    struct opening *openings = arena_allocate(arena, strange.count * sizeof *openings);
    struct errand **errands = arena_allocate(arena, strange.count * sizeof(struct errand *));
    uint32_t count = 0;
    for (uint32_t i = 0; i < strange.count; i++) {
        if (accounts[i].id == id_of_ledger_account(accounts[i].user_data_128)) {
            openings[count] = (struct opening){.id = accounts[i].user_data_128, .name = ""};
            errands[count] = &openings[count].errand;
            count++;
        }
    }
    opening_run(workplace, errands, count);
    adoption->wallet_count = count;
    return flow_all_passed(errands, count, 0, denial);
}

static bool adopt_chains(struct workplace *workplace, struct difference *page,
                         struct adoption *adoption, struct denial *denial)
{
    static const struct flow flow = {.ask = ask, .study = study, .decide = decide};
    struct adoptee *adoptees = arena_allocate(&workplace->arena, page->count * sizeof *adoptees);
    struct errand **errands =
        arena_allocate(&workplace->arena, page->count * sizeof(struct errand *));
    for (uint32_t i = 0; i < page->count; i++) {
        adoptees[i] = (struct adoptee){.adoption = adoption,
                                       .unbooked = &page->chains[i],
                                       .previous = i > 0 ? &adoptees[i - 1] : NULL};
        errands[i] = &adoptees[i].errand;
    }
    flow_transact(workplace, &flow, errands, page->count);
    for (uint32_t i = 0; i < page->count && adoption->obstacle == NULL; i++) {
        adoption->chain_count += adoptees[i].is_adopted;
        adoption->obstacle = adoptees[i].obstacle;
        if (adoption->obstacle != NULL) {
            adoption->blocked = page->chains[i].chain.first_id;
            page->through = page->chains[i].chain.transfers[0].timestamp - 1;
            page->has_more = false;
        }
    }
    return flow_all_passed(errands, page->count, 0, denial);
}

static bool take_page(struct workplace *workplace, struct adoption *adoption,
                      struct watch_state *state, struct denial *denial)
{
    struct db *db = workplace->db;
    struct difference page;
    if (!watch_read(db, state, denial)) {
        return false;
    }
    if (state->halted == NULL) {
        return deny(denial, 409, "books_not_halted", "the books are not halted");
    }
    if (!difference_read(workplace->money, db, &workplace->arena, state->checked_through, &page,
                         denial)) {
        return false;
    }
    if (page.first_forgotten != 0 && page.first_forgotten <= adoption->shown_through) {
        char subject[48];
        snprintf(subject, sizeof subject, "after %llu", (unsigned long long)state->checked_through);
        if (!action_commit(db, &adoption->action, money_now_ns(workplace->money), "restore.adopt",
                           subject, denial)) {
            return false;
        }
    }
    bool taken = open_nameless_wallets(workplace, &page, adoption, denial) &&
                 adopt_chains(workplace, &page, adoption, denial) &&
                 watch_advance(db, state, page.through, denial);
    adoption->has_more = page.has_more;
    return taken;
}

bool adoption_run(struct workplace *workplace, struct adoption *adoption, struct denial *denial)
{
    struct watch_state state;
    return take_page(workplace, adoption, &state, denial);
}

bool adoption_resume(struct workplace *workplace, struct adoption *adoption, struct denial *denial)
{
    struct watch_state state;
    if (!take_page(workplace, adoption, &state, denial)) {
        return false;
    }
    if (adoption->has_more || adoption->obstacle != NULL) {
        return true;
    }
    struct db_rows resumed;
    struct db_transaction *transaction = db_begin(workplace->db);
    DB_QUERY(transaction, &resumed, sql_money_restore_resume, DB_TEXT(state.lineage),
             DB_INTEGER(state.checked_through));
    adoption->has_more = resumed.count == 0;
    if (!adoption->has_more) {
        action_record(transaction, &adoption->action, money_now_ns(workplace->money),
                      "restore.resume", NULL);
    }
    return db_commit(transaction) || deny_for_database(denial, workplace->db);
}

void adoption_complete(struct desk *desk, struct payment *payment, const char *rail_id, u128 digest)
{
    payment->rail_id = rail_id;
    desk_keep(desk, payment);
    if (digest != 0) {
        payment->digest = digest;
        DB_QUEUE(desk->transaction, NULL, "UPDATE lastro.payments SET digest = $2 WHERE id = $1",
                 DB_ID(payment->id), DB_ID(digest));
    }
}

bool adoption_is_bare(const struct payment *payment)
{
    return payment->rail_id == NULL && strstr(payment->details, "\"recovered\":") != NULL;
}
