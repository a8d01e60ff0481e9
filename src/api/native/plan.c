#include "api/native/plan.h"

#include "api/native/batches.h"

const struct native_refusal native_refusals[NATIVE_VERDICT_COUNT] = {
    [NATIVE_REFUSED_OLD_RELEASE] = {NATIVE_RELEASE_TOO_LOW, "release_too_low",
                                    "this lastro serves client releases 0.17.0 to 0.17.9"},
    [NATIVE_REFUSED_NEW_RELEASE] = {NATIVE_RELEASE_TOO_HIGH, "release_too_high",
                                    "this lastro serves client releases 0.17.0 to 0.17.9"},
    [NATIVE_REFUSED_OPERATION] = {NATIVE_INVALID_OPERATION, "unknown_operation",
                                  "the operation is not one of the ledger's eight"},
    [NATIVE_REFUSED_CHANGE_EVENTS] = {NATIVE_INVALID_OPERATION, "change_events",
                                      "get_change_events is not served: point change data "
                                      "capture at the cluster itself"},
    [NATIVE_REFUSED_BODY] = {NATIVE_INVALID_BODY, "invalid_body",
                             "the body is malformed, or asks for more than one reply holds"},
    [NATIVE_REFUSED_IMPORT] =
        {NATIVE_INVALID_BODY, "unsafe_import",
         "an imported transfer posts or voids a hold that has a timeout, which stops TigerBeetle"},
    [NATIVE_REFUSED_BATCH_SIZE] = {NATIVE_INVALID_BODY_SIZE, "batch_too_large",
                                   "a batch is larger than the ledger now takes; a new client "
                                   "will learn the limit"},
    [NATIVE_REFUSED_WRITE] = {NATIVE_INVALID_OPERATION, "read_only",
                              "the client tried to write, and NATIVE_READ_ONLY is set"},
    [NATIVE_REFUSED_FENCED] = {NATIVE_INVALID_OPERATION, "money_path",
                               "the client tried to write to the money path's accounts or holds, "
                               "which needs the admin scope, over HTTP or gRPC"},
    [NATIVE_REFUSED_REPLY_DROPPED] = {NATIVE_NO_SESSION, "reply_dropped",
                                      "the client asked again for a write's reply that is no "
                                      "longer kept: raise NATIVE_REPLY_CACHE_MIB"},
};

enum native_verdict native_judge_release(uint32_t release)
{
    if (release < NATIVE_RELEASE_OLDEST) {
        return NATIVE_REFUSED_OLD_RELEASE;
    }
    return release > NATIVE_RELEASE_NEWEST ? NATIVE_REFUSED_NEW_RELEASE : NATIVE_ACCEPTED;
}

/* The ledger refuses an id of zero, whatever else the event says. That is how a client, such as
 * another lastro, finds the batch limit without writing. */
static bool could_create(const uint8_t *events, uint32_t count)
{
    _Static_assert(offsetof(struct ledger_account, id) == 0, "the id comes first");
    _Static_assert(offsetof(struct ledger_transfer, id) == 0, "the id comes first");
    for (uint32_t i = 0; i < count; i++) {
        u128 id = 0;
        memcpy(&id, events + i * LEDGER_RECORD_BYTES, sizeof id);
        if (id != 0) {
            return true;
        }
    }
    return false;
}

static enum native_verdict plan_batches(const uint8_t *body, uint32_t size,
                                        struct native_policy policy, struct native_plan *plan)
{
    const struct ledger_operation_schema *schema = &ledger_operations[plan->operation];
    plan->batch_count = native_batches_count(body, size, schema->event_size);
    if (plan->batch_count == 0) {
        return NATIVE_REFUSED_BODY;
    }
    uint32_t events_max = ledger_events_max(plan->operation, policy.batch_max);
    uint64_t reply_size = native_trailer_bytes(schema->result_size, plan->batch_count);
    const uint8_t *events = body;
    for (uint32_t i = 0; i < plan->batch_count; i++) {
        uint32_t count = native_batch_length(body, size, i);
        if (schema->kind == LEDGER_QUERY && count != 1) {
            return NATIVE_REFUSED_BODY;
        }
        if (count > events_max) {
            return NATIVE_REFUSED_BATCH_SIZE;
        }
        if (schema->kind == LEDGER_CREATE && policy.read_only && could_create(events, count)) {
            return NATIVE_REFUSED_WRITE;
        }
        reply_size +=
            (uint64_t)ledger_results_max(plan->operation, events, count) * schema->result_size;
        events += count * schema->event_size;
    }
    plan->reply_body_bytes_max = (uint32_t)reply_size;
    return reply_size > NATIVE_BODY_BYTES_MAX ? NATIVE_REFUSED_BODY : NATIVE_ACCEPTED;
}

enum native_verdict native_plan_request(const struct native_header *header, const uint8_t *body,
                                        struct native_policy policy, struct native_plan *plan)
{
    uint32_t size = header->size - NATIVE_HEADER_BYTES;
    *plan = (struct native_plan){0};
    switch (header->request.operation) {
    case NATIVE_REGISTER:
        plan->reply_body_bytes_max = NATIVE_REGISTER_REPLY_BYTES;
        return size == NATIVE_REGISTER_REQUEST_BYTES ? NATIVE_ACCEPTED : NATIVE_REFUSED_BODY;
    case NATIVE_NOOP:
        return size == 0 ? NATIVE_ACCEPTED : NATIVE_REFUSED_BODY;
    case NATIVE_GET_CHANGE_EVENTS:
        return NATIVE_REFUSED_CHANGE_EVENTS;
    default:
        break;
    }
    for (; plan->operation < LEDGER_OPERATION_COUNT; plan->operation++) {
        if (ledger_operations[plan->operation].code == header->request.operation) {
            return plan_batches(body, size, policy, plan);
        }
    }
    return NATIVE_REFUSED_OPERATION;
}
