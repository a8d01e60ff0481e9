/* Frames from a client: whatever is accepted must be safe to hand to the ledger, and its reply must
 * fit a frame. No fuzzer guesses a checksum, so each input is also tried with the right ones. */
#include <stdlib.h>

#include "api/native/batches.h"
#include "api/native/checksum.h"
#include "api/native/plan.h"
#include "base/assert.h"
#include "base/memory.h"

static void check_plan(const uint8_t *body, uint32_t size, struct native_policy policy,
                       const struct native_plan *plan)
{
    const struct ledger_operation_schema *schema = &ledger_operations[plan->operation];
    uint8_t *rebuilt = memory_allocate_zeroed(1, size);
    native_batches_set_count(rebuilt, size, schema->event_size, plan->batch_count);
    size_t offset = 0;
    size_t reply_size = native_trailer_bytes(schema->result_size, plan->batch_count);
    for (uint32_t i = 0; i < plan->batch_count; i++) {
        uint32_t count = native_batch_length(body, size, i);
        ASSERT(count <= ledger_events_max(plan->operation, policy.batch_max));
        ASSERT(schema->kind != LEDGER_QUERY || count == 1);
        uint32_t results = ledger_results_max(plan->operation, body + offset, count);
        ASSERT(results <= LEDGER_BATCH_MAX);
        reply_size += results * schema->result_size;
        for (uint32_t event = 0; event < count; event++, offset += schema->event_size) {
            bool forbidden = policy.read_only && schema->kind == LEDGER_CREATE;
            ASSERT(!forbidden || ((const struct ledger_transfer *)(body + offset))->id == 0);
        }
        native_batch_set_length(rebuilt, size, i, count);
    }
    ASSERT(reply_size == plan->reply_body_bytes_max && reply_size <= NATIVE_BODY_BYTES_MAX);
    /* There is one way to write these batches, so nothing else may have passed for them. */
    memcpy(rebuilt, body, offset);
    ASSERT(memcmp(rebuilt, body, size) == 0);
    free(rebuilt);
}

static void read_frame(const struct native_header *frame, size_t size, struct native_policy policy)
{
    if (native_header_fault(frame) != NULL) {
        return;
    }
    ASSERT(frame->size >= NATIVE_HEADER_BYTES && frame->size <= NATIVE_FRAME_BYTES_MAX);
    ASSERT(native_header_client(frame) != 0);
    const uint8_t *body = (const uint8_t *)(frame + 1);
    struct native_plan plan;
    if (frame->size <= size && frame->command == NATIVE_REQUEST &&
        native_body_is_intact(frame, body) &&
        native_plan_request(frame, body, policy, &plan) == NATIVE_ACCEPTED &&
        plan.batch_count > 0) {
        check_plan(body, frame->size - NATIVE_HEADER_BYTES, policy, &plan);
    }
}

static void try_as_frame(const uint8_t *data, size_t size, struct native_policy policy)
{
    struct native_header *frame = memcpy(memory_allocate(size), data, size);
    read_frame(frame, size, policy);
    frame->checksum = native_checksum(data + sizeof(u128), NATIVE_HEADER_BYTES - sizeof(u128));
    read_frame(frame, size, policy);
    native_frame_seal(frame, (uint32_t)(size - NATIVE_HEADER_BYTES));
    read_frame(frame, size, policy);
    free(frame);
}

/* What is left over after whole events ends the body, behind the padding that a trailer needs. */
static void try_as_body(const uint8_t *data, size_t size, enum ledger_operation operation,
                        struct native_policy policy)
{
    uint32_t event_size = ledger_operations[operation].event_size;
    size_t body_size = (size + event_size - 1) / event_size * event_size;
    struct native_header *frame = memory_allocate(NATIVE_HEADER_BYTES + body_size);
    *frame = (struct native_header){
        .command = NATIVE_REQUEST,
        .request = {.client = 1, .session = 1, .number = 1},
    };
    frame->request.operation = ledger_operations[operation].code;
    uint8_t *body = (uint8_t *)(frame + 1);
    size_t tail = size % event_size;
    memcpy(body, data, size - tail);
    memset(body + size - tail, 0xff, body_size - size);
    memcpy(body + body_size - tail, data + size - tail, tail);
    native_frame_seal(frame, (uint32_t)body_size);
    read_frame(frame, frame->size, policy);
    free(frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) {
        return 0;
    }
    struct native_policy policy = {.batch_max = (data[0] & 8) != 0 ? 2 : LEDGER_BATCH_MAX,
                                   .read_only = (data[0] & 16) != 0};
    try_as_body(data + 1, size - 1, data[0] % LEDGER_OPERATION_COUNT, policy);
    if (size > NATIVE_HEADER_BYTES) {
        try_as_frame(data + 1, size - 1, policy);
    }
    return 0;
}
