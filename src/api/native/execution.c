#include "api/native/execution.h"

#include <stdlib.h>

#include "api/native/batches.h"
#include "base/assert.h"
#include "base/memory.h"

/* Batches may be answered in any order and with fewer results than they could bring, so each has
 * its own room in the reply, and the gaps are closed at the end. */
struct native_part {
    struct gateway_call call;
    struct native_execution *execution;
    uint8_t *room;
    uint32_t result_count;
    bool outstanding;
};

size_t native_execution_bytes(const struct native_plan *plan)
{
    return NATIVE_HEADER_BYTES + plan->reply_body_bytes_max +
           plan->batch_count * sizeof(struct native_part);
}

static void on_answered(struct gateway_call *call)
{
    struct native_part *part = CONTAINER_OF(call, struct native_part, call);
    struct native_execution *execution = part->execution;
    if (call->error != GATEWAY_OK) {
        execution->error = execution->error != GATEWAY_OK ? execution->error : call->error;
    } else if (call->result_count > 0) {
        ASSERT(call->result_count <=
               ledger_results_max(call->operation, call->events, call->event_count));
        part->result_count = call->result_count;
        memcpy(part->room, call->results,
               call->result_count * ledger_operations[call->operation].result_size);
    }
    part->outstanding = false;
    if (--execution->outstanding == 0) {
        execution->settled(execution);
    }
}

void native_execution_begin(struct native_execution *execution)
{
    const struct native_plan *plan = &execution->plan;
    const struct ledger_operation_schema *schema = &ledger_operations[plan->operation];
    execution->parts = memory_allocate(plan->batch_count * sizeof *execution->parts);
    execution->reply = memory_allocate(NATIVE_HEADER_BYTES + plan->reply_body_bytes_max);

    const uint8_t *body = (const uint8_t *)(execution->request + 1);
    const uint8_t *events = body;
    uint8_t *room = (uint8_t *)(execution->reply + 1);
    for (uint32_t i = 0; i < plan->batch_count; i++) {
        uint32_t count =
            native_batch_length(body, execution->request->size - NATIVE_HEADER_BYTES, i);
        execution->parts[i] = (struct native_part){
            .call = {.operation = plan->operation,
                     .event_count = count,
                     .events = events,
                     .caller = execution->caller,
                     .fenced = true,
                     .raw = true,
                     .done = on_answered},
            .execution = execution,
            .room = room,
        };
        room += ledger_results_max(plan->operation, events, count) * schema->result_size;
        events += count * schema->event_size;
    }
}

void native_execution_submit(struct native_execution *execution, uint64_t now_ns)
{
    for (; execution->submitted < execution->plan.batch_count && execution->error == GATEWAY_OK;
         execution->submitted++) {
        struct native_part *part = &execution->parts[execution->submitted];
        if (part->call.event_count == 0) {
            continue;
        }
        if (!gateway_submit(execution->gateway, &part->call, now_ns)) {
            if (part->call.error != GATEWAY_OVERLOADED) {
                execution->error = part->call.error;
            }
            part->call.error = GATEWAY_OK;
            return;
        }
        part->outstanding = true;
        execution->outstanding++;
        execution->sent = true;
    }
}

struct native_header *native_execution_take_reply(struct native_execution *execution,
                                                  uint64_t timestamp)
{
    ASSERT(native_execution_is_complete(execution));
    uint32_t batch_count = execution->plan.batch_count;
    uint32_t result_size = ledger_operations[execution->plan.operation].result_size;
    struct native_header *reply = execution->reply;
    execution->reply = NULL;

    uint8_t *body = (uint8_t *)(reply + 1);
    uint32_t size = 0;
    for (uint32_t i = 0; i < batch_count; i++) {
        const struct native_part *part = &execution->parts[i];
        memmove(body + size, part->room, part->result_count * result_size);
        size += part->result_count * result_size;
    }
    size += native_trailer_bytes(result_size, batch_count);
    native_batches_set_count(body, size, result_size, batch_count);
    for (uint32_t i = 0; i < batch_count; i++) {
        native_batch_set_length(body, size, i, execution->parts[i].result_count);
    }
    native_frame_reply(reply, execution->request, size, timestamp);
    if (size == execution->plan.reply_body_bytes_max) {
        return reply;
    }
    /* A copy, since shrinking in place would leave a kept reply amid a large hole in the heap. */
    struct native_header *fitted = memcpy(memory_allocate(reply->size), reply, reply->size);
    free(reply);
    return fitted;
}

void native_execution_release(struct native_execution *execution)
{
    for (uint32_t i = 0; i < execution->submitted; i++) {
        if (execution->parts[i].outstanding) {
            gateway_cancel(execution->gateway, &execution->parts[i].call);
        }
    }
    free(execution->parts);
    free(execution->reply);
}
