/* The lookups that the gateway makes on behalf of a create: before it is sent, to keep a fatal
 * import from the ledger and a post or void outside the fence, and after it is answered, to tell a
 * replay from a conflict. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "gateway/chains.h"
#include "gateway/core.h"

/* One allocation. */
struct check {
    struct gateway_call lookup;
    struct gateway *gateway;
    struct gateway_call *create;
    struct ledger_create_result *answers; /* NULL before the create is sent. */
    u128 ids[];
};

static struct check *check_create(struct gateway *gateway, struct gateway_call *call,
                                  size_t extra_bytes)
{
    struct check *check = call->progress.check = memory_allocate(sizeof *check + extra_bytes);
    *check = (struct check){.gateway = gateway, .create = call};
    check->lookup = (struct gateway_call){
        .operation = call->operation == LEDGER_CREATE_ACCOUNTS ? LEDGER_LOOKUP_ACCOUNTS
                                                               : LEDGER_LOOKUP_TRANSFERS,
        .events = check->ids,
        .caller = call->caller,
        .raw = call->raw,
        .allow_chunks = !call->raw, /* What it compares never changes once stored. */
        /* The create's own deadline ends both. */
        .progress = {.lane = call->progress.lane, .deadline_ns = CLOCK_NEVER, .internal = true},
    };
    return check;
}

void check_abandon(struct gateway *gateway, struct gateway_call *call)
{
    struct check *check = call->progress.check;
    if (check != NULL && check->lookup.progress.lane != NULL) {
        answer_forget(gateway, &check->lookup);
    }
    free(check);
    call->progress.check = NULL;
}

/* The first event decides whether a batch is an import. */
static bool is_import(const struct gateway_call *create)
{
    return (((const struct ledger_transfer *)create->events)->flags & TRANSFER_IMPORTED) != 0;
}

/* TigerBeetle 0.17 fails an assertion if an imported transfer ends a hold that has a timeout. Such
 * a hold cannot be imported, so it is not in the same call. Nor is one inside the fence. */
static enum gateway_error judge_hold(struct gateway *gateway, const struct gateway_call *create,
                                     const struct ledger_transfer *hold)
{
    bool is_fenced = gateway_fences(gateway, create) && hold->ledger == gateway->fence.ledger;
    if (!is_fenced && (hold->timeout == 0 || !is_import(create))) {
        return GATEWAY_OK;
    }
    char id[U128_TEXT_BYTES];
    u128_format(hold->id, id);
    error_set(&gateway->detail, "pending_id %s %s", id,
              is_fenced ? "is on the money path's ledger, which needs the admin scope"
                        : "has a timeout, and an imported transfer that posts or voids such a hold "
                          "stops TigerBeetle 0.17; send it without the imported flag");
    return is_fenced ? GATEWAY_FENCED : GATEWAY_UNSAFE_IMPORT;
}

static void on_holds(struct gateway_call *lookup)
{
    struct check *check = CONTAINER_OF(lookup, struct check, lookup);
    struct gateway *gateway = check->gateway;
    struct gateway_call *create = check->create;
    const struct ledger_transfer *holds = lookup->results;
    enum gateway_error error = lookup->error;
    for (uint32_t i = 0; i < lookup->result_count && error == GATEWAY_OK; i++) {
        error = judge_hold(gateway, create, &holds[i]);
    }
    if (error != GATEWAY_OK) {
        answer_give_up(gateway, create, error);
        return;
    }
    check_abandon(gateway, create);
    queue_push_front(&create->progress.lane->queue, create);
}

bool check_holds(struct gateway *gateway, struct gateway_call *call)
{
    if (call->operation != LEDGER_CREATE_TRANSFERS || call->event_count == 0) {
        return false;
    }
    bool imports = is_import(call);
    if (!imports && !gateway_fences(gateway, call)) {
        return false;
    }
    const struct ledger_transfer *transfers = call->events;
    struct check *check = NULL;
    for (uint32_t i = 0; i < call->event_count; i++) {
        /* One that names a ledger can end only a hold on that ledger. */
        if (transfers[i].pending_id != 0 && (imports || transfers[i].ledger == 0)) {
            check = check != NULL ? check
                                  : check_create(gateway, call, call->event_count * sizeof(u128));
            check->ids[check->lookup.event_count++] = transfers[i].pending_id;
        }
    }
    if (check == NULL) {
        return false;
    }
    check->lookup.done = on_holds;
    queue_push_back(&call->progress.lane->queue, &check->lookup);
    return true;
}

/* With `evidence` NULL, the chains that needed it stay unknown. */
static void judge(struct check *check, const void *evidence)
{
    struct gateway *gateway = check->gateway;
    chains_judge(check->create, check->answers, gateway->results);
    if (evidence != NULL) {
        chains_judge_replays(check->create, check->answers, evidence, gateway->results);
    }
    answer_verdicts(gateway, check->create);
}

static void on_evidence(struct gateway_call *lookup)
{
    judge(CONTAINER_OF(lookup, struct check, lookup), lookup->results);
}

void check_replays(struct gateway *gateway, struct gateway_call *call,
                   const struct ledger_create_result *answers)
{
    size_t ids_max = 2 * (size_t)call->event_count;
    size_t answers_size = call->event_count * sizeof *answers;
    struct check *check = check_create(gateway, call, ids_max * sizeof(u128) + answers_size);
    check->answers = memcpy(check->ids + ids_max, answers, answers_size);
    check->lookup.event_count = chains_list_evidence(call, answers, check->ids);
    check->lookup.done = on_evidence;
    /* Apart from the gateway's `results`, where the verdicts are about to go. */
    check->lookup.progress.gathered =
        memory_allocate((size_t)check->lookup.event_count * LEDGER_RECORD_BYTES);
    queue_push_front(&call->progress.lane->queue, &check->lookup);
}

bool check_expire(struct gateway_call *call)
{
    struct check *check = call->progress.check;
    if (check == NULL || check->answers == NULL) {
        return false;
    }
    judge(check, NULL);
    return true;
}
