#include "money/clearing.h"

#include "base/clock.h"
#include "base/memory.h"
#include "money/binding.h"
#include "money/posting.h"
#include "money/restore/watch.h"
#include "money/sequel.h"
#include "money/stored_chain.h"

/* An outcome may plan another chain, as when a refused credit goes to suspense. */
enum { ROUNDS_MAX = 3 };

/* However near the soonest caller's deadline is, so that it does not cost the others theirs. */
#define LEDGER_PATIENCE_NS (50 * NS_PER_MS)

enum proof { PROVES_NOTHING, APPLIED, NEVER_APPLIES, ANOTHER_IS_STORED };

struct clearing {
    struct errand errand;
    const struct payment *sent;
    enum proof proof;
    uint32_t status;            /* What broke the chain. */
    uint64_t timestamp;         /* Of its first leg. */
    struct stored_chain stored; /* For ANOTHER_IS_STORED. */
};

/* These use up the leg's id or follow from its bytes alone, so no copy of the chain that is still
 * on its way can fare better. An overflow, for one, is not among them. */
static bool is_lasting(uint32_t status)
{
    switch (status) {
    case TRANSFER_EXCEEDS_CREDITS:
    case TRANSFER_EXCEEDS_DEBITS:
    case TRANSFER_DEBIT_ACCOUNT_NOT_FOUND:
    case TRANSFER_CREDIT_ACCOUNT_NOT_FOUND:
    case TRANSFER_DEBIT_ACCOUNT_ALREADY_CLOSED:
    case TRANSFER_CREDIT_ACCOUNT_ALREADY_CLOSED:
    case TRANSFER_ID_ALREADY_FAILED:
    case TRANSFER_ACCOUNTS_MUST_HAVE_THE_SAME_LEDGER:
    case TRANSFER_TRANSFER_MUST_HAVE_THE_SAME_LEDGER_AS_ACCOUNTS:
    case TRANSFER_PENDING_TRANSFER_NOT_FOUND:
    case TRANSFER_PENDING_TRANSFER_ALREADY_POSTED:
    case TRANSFER_PENDING_TRANSFER_ALREADY_VOIDED:
        return true;
    default:
        return false;
    }
}

static void judge(struct clearing *clearing, const struct gateway_create_result *results)
{
    uint32_t count = posting_count_transfers(clearing->sent);
    if (count == 0) {
        clearing->proof = APPLIED;
        return;
    }
    clearing->timestamp = results[0].timestamp;
    if (results[0].outcome != GATEWAY_FAILED) {
        clearing->proof = results[0].outcome == GATEWAY_UNKNOWN ? PROVES_NOTHING : APPLIED;
        return;
    }
    uint32_t broken = 0;
    while (broken + 1 < count && results[broken].status == TRANSFER_LINKED_EVENT_FAILED) {
        broken++;
    }
    clearing->status = results[broken].status;
    const char *name = ledger_status_name(LEDGER_CREATE_TRANSFERS, clearing->status);
    if (broken == 0 && name != NULL && strstr(name, "exists") == name) {
        clearing->proof = ANOTHER_IS_STORED;
    } else if (is_lasting(clearing->status)) {
        clearing->proof = NEVER_APPLIES;
    }
}

static struct bridge_terms terms_of(const struct workplace *workplace)
{
    struct bridge_terms terms = {db_deadline_ns(workplace->db), workplace->bulk};
    uint64_t soonest_ns = clock_monotonic_ns() + LEDGER_PATIENCE_NS;
    soonest_ns = workplace->answer_by_ns > soonest_ns ? workplace->answer_by_ns : soonest_ns;
    if (workplace->answer_by_ns != 0 && soonest_ns < terms.deadline_ns) {
        terms.deadline_ns = soonest_ns;
    }
    return terms;
}

static void send_chains(struct workplace *workplace, struct clearing *clearings, uint32_t count)
{
    uint32_t leg_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        leg_count += posting_count_transfers(clearings[i].sent);
    }
    struct arena *arena = &workplace->arena;
    struct ledger_transfer *transfers = arena_allocate(arena, leg_count * sizeof *transfers);
    struct gateway_create_result *results = arena_allocate(arena, leg_count * sizeof *results);
    for (uint32_t i = 0, at = 0; i < count; at += posting_count_transfers(clearings[i++].sent)) {
        posting_write_transfers(workplace->money->ledger, clearings[i].sent, transfers + at);
    }
    bridge_create(workplace->money->bridge, LEDGER_CREATE_TRANSFERS, transfers, leg_count, results,
                  terms_of(workplace));
    for (uint32_t i = 0, at = 0; i < count; at += posting_count_transfers(clearings[i++].sent)) {
        judge(&clearings[i], results + at);
    }
}

static void fetch_stored_chains(struct workplace *workplace, struct clearing *clearings,
                                uint32_t count)
{
    struct stored_chain **chains =
        arena_allocate(&workplace->arena, count * sizeof(struct stored_chain *));
    uint32_t chain_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct payment *sent = clearings[i].sent;
        if (clearings[i].proof == ANOTHER_IS_STORED) {
            clearings[i].stored.first_id = sent->id | sent->legs[0].slot;
            chains[chain_count++] = &clearings[i].stored;
        }
    }
    stored_chains_fetch(workplace->money, &workplace->arena, chains, chain_count,
                        terms_of(workplace));
    for (uint32_t i = 0; i < count; i++) {
        if (clearings[i].proof == ANOTHER_IS_STORED && clearings[i].stored.count == 0) {
            clearings[i].proof = PROVES_NOTHING;
        }
    }
}

/* A refusal proves something only if it comes from the ledger that has the books. */
static void confirm_refusals(struct workplace *workplace, struct clearing *clearings,
                             uint32_t count)
{
    uint32_t first = 0;
    while (first < count && clearings[first].proof != NEVER_APPLIES) {
        first++;
    }
    if (first == count || binding_still_holds(workplace->money, terms_of(workplace))) {
        return;
    }
    for (uint32_t i = first; i < count; i++) {
        if (clearings[i].proof == NEVER_APPLIES) {
            clearings[i].proof = PROVES_NOTHING;
        }
    }
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct clearing *clearing = CONTAINER_OF(errand, struct clearing, errand);
    if (clearing->proof == APPLIED) {
        desk_recall(desk, clearing->sent);
    } else {
        desk_want(desk, DESK_PAYMENT_ID, clearing->sent->id);
    }
    stored_chain_want_wallets(desk, &clearing->stored);
}

/* Whether nobody else has dealt with the chain meanwhile. A second try differs in its last slot. */
static bool is_still_in_flight(const struct payment *payment, const struct payment *sent)
{
    return payment_is_in_flight(payment) && payment->leg_count == sent->leg_count &&
           payment->legs[sent->leg_count - 1].slot == sent->legs[sent->leg_count - 1].slot;
}

static void record(struct desk *desk, struct errand *errand)
{
    const struct clearing *clearing = CONTAINER_OF(errand, struct clearing, errand);
    struct payment *payment = desk_payment(desk, DESK_PAYMENT_ID, clearing->sent->id);
    if (payment == NULL || payment->version < clearing->sent->version) {
        watch_halt(desk, clearing->timestamp); /* Its intent had committed, and is gone. */
        return;
    }
    errand->payment = payment;
    if (!is_still_in_flight(payment, clearing->sent)) {
        return;
    }
    if (clearing->proof == APPLIED) {
        sequel_applied(desk, payment, clearing->timestamp);
    } else if (clearing->proof == NEVER_APPLIES) {
        sequel_refused(desk, payment, clearing->status);
    } else {
        sequel_found_another(desk, payment, &clearing->stored);
    }
}

/* Returns whether some outcome has planned a new chain. */
static bool run_round(struct workplace *workplace, struct errand **errands, uint32_t count)
{
    static const struct flow outcomes = {.ask = ask, .decide = record, .is_unordered = true};
    struct arena *arena = &workplace->arena;
    struct clearing *clearings = arena_allocate(arena, count * sizeof *clearings);
    struct errand **proven = arena_allocate(arena, count * sizeof(struct errand *));
    struct map by_id = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct payment *payment = errands[i]->payment;
        if (payment != NULL && payment_is_in_flight(payment) && !map_find(&by_id, payment->id)) {
            clearings[by_id.count] = (struct clearing){.sent = payment};
            map_put(&by_id, arena, payment->id, &clearings[by_id.count]);
        }
    }
    send_chains(workplace, clearings, by_id.count);
    confirm_refusals(workplace, clearings, by_id.count);
    fetch_stored_chains(workplace, clearings, by_id.count);

    uint32_t proven_count = 0;
    for (uint32_t i = 0; i < by_id.count; i++) {
        if (clearings[i].proof != PROVES_NOTHING) {
            proven[proven_count++] = &clearings[i].errand;
        }
    }
    flow_transact(workplace, &outcomes, proven, proven_count);

    bool has_more = false;
    for (uint32_t i = 0; i < count; i++) {
        const struct payment *before = errands[i]->payment;
        const struct clearing *clearing = before != NULL ? map_find(&by_id, before->id) : NULL;
        struct payment *after = clearing != NULL ? clearing->errand.payment : NULL;
        if (after != NULL) {
            has_more |= payment_is_in_flight(after) && !is_still_in_flight(after, clearing->sent);
            errands[i]->payment = after;
        }
    }
    return has_more;
}

void clearing_run(struct workplace *workplace, struct errand **errands, uint32_t count)
{
    for (int round = 0; round < ROUNDS_MAX && run_round(workplace, errands, count); round++) {
    }
}
