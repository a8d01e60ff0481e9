#include "gateway/chains.h"

#include "ledger/replay.h"

/* Accounts and transfers keep these fields in the same place, so a leg of either kind is read as
 * a transfer until the two differ. */
#define SAME_PLACE(field)                                                                          \
    (offsetof(struct ledger_account, field) == offsetof(struct ledger_transfer, field))
_Static_assert(SAME_PLACE(id) && SAME_PLACE(flags) && SAME_PLACE(timestamp), "common fields");
_Static_assert((int)ACCOUNT_LINKED == (int)TRANSFER_LINKED, "common flag");
_Static_assert((int)ACCOUNT_LINKED_EVENT_FAILED == (int)TRANSFER_LINKED_EVENT_FAILED, "status");

union leg {
    struct ledger_account account;
    struct ledger_transfer transfer;
};

/* The events from `first` to just before `end`. */
struct chain {
    uint32_t first;
    uint32_t end;
};

static bool of_accounts(const struct gateway_call *call)
{
    return call->operation == LEDGER_CREATE_ACCOUNTS;
}

static const union leg *leg_at(const struct gateway_call *call, uint32_t index)
{
    return (const union leg *)call->events + index;
}

static bool is_linked(const union leg *leg)
{
    return (leg->transfer.flags & TRANSFER_LINKED) != 0;
}

static bool is_imported(const struct gateway_call *call, const union leg *leg)
{
    return (leg->transfer.flags & (of_accounts(call) ? ACCOUNT_IMPORTED : TRANSFER_IMPORTED)) != 0;
}

static bool resolves_a_hold(const struct gateway_call *call, const union leg *leg)
{
    unsigned resolving = TRANSFER_POST_PENDING_TRANSFER | TRANSFER_VOID_PENDING_TRANSFER;
    return !of_accounts(call) && (leg->transfer.flags & resolving) != 0;
}

static uint32_t exists_status(const struct gateway_call *call)
{
    return of_accounts(call) ? ACCOUNT_EXISTS : TRANSFER_EXISTS;
}

/* Moves to the next chain, starting from a zeroed one. A lone event is a chain of one. */
static bool next_chain(const struct gateway_call *call, struct chain *chain)
{
    chain->first = chain->end;
    if (chain->first == call->event_count) {
        return false;
    }
    while (is_linked(leg_at(call, chain->end++)) && chain->end < call->event_count) {
    }
    return true;
}

bool chains_are_self_contained(const struct gateway_call *call)
{
    for (uint32_t i = 0; i < call->event_count; i++) {
        if (is_imported(call, leg_at(call, i))) {
            return false;
        }
    }
    return call->event_count == 0 || !is_linked(leg_at(call, call->event_count - 1));
}

static bool may_be_replay(const struct gateway_call *call,
                          const struct ledger_create_result *answers, struct chain chain)
{
    return chain.end - chain.first > 1 && answers[chain.first].status == exists_status(call) &&
           !is_linked(leg_at(call, chain.end - 1));
}

/* Whether an earlier attempt at the same events could be why the ledger now refuses them. */
static bool may_follow_from_an_attempt(const struct gateway_call *call, uint32_t status)
{
    const char *name = ledger_status_name(call->operation, status);
    /* An overflow uses up no id and can pass, so a lost attempt that arrives late could apply. */
    if (name == NULL || strstr(name, "exists") == name || strstr(name, "overflows") == name) {
        return true;
    }
    if (of_accounts(call)) {
        return status == ACCOUNT_IMPORTED_EVENT_TIMESTAMP_MUST_NOT_REGRESS;
    }
    return status == TRANSFER_ID_ALREADY_FAILED ||
           status == TRANSFER_PENDING_TRANSFER_ALREADY_POSTED ||
           status == TRANSFER_PENDING_TRANSFER_ALREADY_VOIDED ||
           status == TRANSFER_IMPORTED_EVENT_TIMESTAMP_MUST_NOT_REGRESS;
}

static void give_verdict(const struct ledger_create_result *answers, struct chain chain,
                         enum gateway_outcome outcome, const char *reason,
                         struct gateway_create_result *results)
{
    for (uint32_t i = chain.first; i < chain.end; i++) {
        /* A refused event has a timestamp too, but it identifies no record. */
        uint64_t timestamp = reason == NULL ? answers[i].timestamp : 0;
        results[i] = (struct gateway_create_result){timestamp, answers[i].status, outcome, reason};
    }
}

static void refuse(const struct gateway_call *call, const struct ledger_create_result *answers,
                   struct chain chain, uint32_t status, const char *reason,
                   struct gateway_create_result *results)
{
    if (call->resent && may_follow_from_an_attempt(call, status)) {
        give_verdict(answers, chain, GATEWAY_UNKNOWN, "refused_after_resend", results);
    } else {
        give_verdict(answers, chain, GATEWAY_FAILED, reason, results);
    }
}

/* The status that broke a chain. An open chain is wrong whatever else was. */
static uint32_t breaking_status(const struct gateway_call *call,
                                const struct ledger_create_result *answers, struct chain chain)
{
    uint32_t i = is_linked(leg_at(call, chain.end - 1)) ? chain.end - 1 : chain.first;
    while (i < chain.end - 1 && answers[i].status == TRANSFER_LINKED_EVENT_FAILED) {
        i++;
    }
    return answers[i].status;
}

bool chains_judge(const struct gateway_call *call, const struct ledger_create_result *answers,
                  struct gateway_create_result *results)
{
    bool needs_evidence = false;
    for (struct chain chain = {0}; next_chain(call, &chain);) {
        uint32_t status = breaking_status(call, answers, chain);
        if (status == LEDGER_CREATED) {
            give_verdict(answers, chain, GATEWAY_CREATED, NULL, results);
        } else if (may_be_replay(call, answers, chain)) {
            give_verdict(answers, chain, GATEWAY_UNKNOWN, "replay_check_unanswered", results);
            needs_evidence = true;
        } else if (status != exists_status(call)) {
            const char *name = ledger_status_name(call->operation, status);
            refuse(call, answers, chain, status, name != NULL ? name : "unrecognized_status",
                   results);
        } else if (chain.end - chain.first == 1) {
            give_verdict(answers, chain, GATEWAY_EXISTS, NULL, results);
        } else {
            refuse(call, answers, chain, status, "leg_id_in_use", results);
        }
    }
    return needs_evidence;
}

uint32_t chains_list_evidence(const struct gateway_call *call,
                              const struct ledger_create_result *answers, u128 *ids)
{
    uint32_t count = 0;
    for (struct chain chain = {0}; next_chain(call, &chain);) {
        if (!may_be_replay(call, answers, chain)) {
            continue;
        }
        for (uint32_t i = chain.first + 1; i < chain.end; i++) {
            const union leg *leg = leg_at(call, i);
            ids[count++] = leg->transfer.id;
            if (resolves_a_hold(call, leg)) {
                ids[count++] = leg->transfer.pending_id;
            }
        }
    }
    return count;
}

/* Why a leg is not stored as submitted, straight after the leg before it; or NULL if it is. */
static const char *leg_fault(const struct gateway_call *call, const union leg *leg,
                             const union leg *stored, const union leg *pending,
                             uint64_t previous_timestamp)
{
    if (stored->transfer.id == 0) {
        return "leg_not_stored";
    }
    bool imported = is_imported(call, leg);
    uint32_t status = of_accounts(call) ? ledger_account_replay(&leg->account, &stored->account)
                                        : ledger_transfer_replay(&leg->transfer, &stored->transfer,
                                                                 &pending->transfer);
    if (status != exists_status(call) || (!imported && leg->transfer.timestamp != 0)) {
        return "leg_differs";
    }
    /* The ledger keeps no chain ids, but it stamps the legs of a chain one nanosecond apart. */
    uint64_t timestamp = stored->transfer.timestamp;
    bool follows = imported ? timestamp > previous_timestamp : timestamp == previous_timestamp + 1;
    return follows ? NULL : "leg_of_another_chain";
}

void chains_judge_replays(const struct gateway_call *call,
                          const struct ledger_create_result *answers, const void *evidence,
                          struct gateway_create_result *results)
{
    const union leg *next = evidence;
    for (struct chain chain = {0}; next_chain(call, &chain);) {
        if (!may_be_replay(call, answers, chain)) {
            continue;
        }
        give_verdict(answers, chain, GATEWAY_EXISTS, NULL, results);
        const char *fault = NULL;
        for (uint32_t i = chain.first + 1; i < chain.end; i++) {
            const union leg *leg = leg_at(call, i);
            const union leg *stored = next++;
            /* Without a pending transfer, a stored post or void already differs in its flags. */
            const union leg *pending = resolves_a_hold(call, leg) ? next++ : stored;
            if (fault == NULL) {
                fault = leg_fault(call, leg, stored, pending, results[i - 1].timestamp);
            }
            results[i].timestamp = stored->transfer.timestamp;
        }
        if (fault != NULL) {
            refuse(call, answers, chain, exists_status(call), fault, results);
        }
    }
}
