#include "api/decoding.h"

#include "base/assert.h"

void decoding_run(struct decoding *decoding,
                  bool (*decode)(struct codec_input *, const uint8_t *, size_t),
                  enum ledger_operation operation, const uint8_t *body, size_t size)
{
    *decoding = (struct decoding){.call.operation = operation};
    struct codec_input input = {
        .call = &decoding->call, .arena = &decoding->arena, .error = &decoding->error};
    decoding->accepted = decode(&input, body, size);
    ASSERT(decoding->accepted || input.too_many || strstr(decoding->error.message, ": ") != NULL);
    ASSERT(!input.too_many || size > codec_events_max(operation));
}

uint8_t *decoding_events(struct decoding *decoding, size_t count)
{
    size_t size = count * ledger_operations[decoding->call.operation].event_size;
    uint8_t *events = memset(arena_allocate(&decoding->arena, size), 0, size);
    decoding->call.events = events;
    decoding->call.event_count = (uint32_t)count;
    return events;
}

bool decoding_needs_amount(enum ledger_operation operation, const void *event)
{
    return operation == LEDGER_CREATE_TRANSFERS &&
           (((const struct ledger_transfer *)event)->flags & TRANSFER_POST_PENDING_TRANSFER) != 0;
}

void decoding_assert_same(const struct decoding *ours, const struct decoding *reference)
{
    const struct gateway_call *call = &ours->call;
    ASSERT(call->event_count == reference->call.event_count);
    ASSERT(call->bulk == reference->call.bulk);
    ASSERT(call->allow_chunks == reference->call.allow_chunks);
    size_t size = call->event_count * ledger_operations[call->operation].event_size;
    ASSERT(memcmp(call->events, reference->call.events, size) == 0);
}

/* Up to `bits` wide; often zero or all ones. */
static u128 random_number(struct random *random, unsigned bits)
{
    u128 value = (u128)random_next(random) << 64 | random_next(random);
    switch (random_below(random, 4)) {
    case 0:
        return 0;
    case 1:
        return U128_MAX >> (128 - bits);
    default:
        return value >> (127 - random_below(random, bits));
    }
}

static void fill_record(struct random *random, const struct ledger_record *table, void *record)
{
    memset(record, 0, LEDGER_RECORD_BYTES);
    for (size_t i = 0; i < table->field_count; i++) {
        const struct ledger_field *field = &table->fields[i];
        ASSERT(ledger_field_set(field, record, random_number(random, 8U * field->size)));
    }
}

static void fill_create_result(struct random *random, struct gateway_create_result *result)
{
    /* Wraps round to LEDGER_CREATED, and runs past the statuses that have names. */
    result->status = (uint32_t)random_below(random, 80) - 1;
    result->outcome = (enum gateway_outcome)random_below(random, GATEWAY_OUTCOME_COUNT);
    result->timestamp = (uint64_t)random_number(random, 64);
    result->reason =
        random_below(random, 2)
            ? ledger_status_name(LEDGER_CREATE_TRANSFERS, (uint32_t)random_below(random, 70))
            : NULL;
}

struct gateway_call decoding_random_answer(struct random *random, enum ledger_operation operation,
                                           struct arena *arena)
{
    const struct ledger_operation_schema *schema = &ledger_operations[operation];
    uint32_t count = (uint32_t)random_below(random, 12);
    u128 *ids = arena_allocate(arena, count * sizeof *ids);
    void *results = arena_allocate(arena, count * LEDGER_RECORD_BYTES);
    for (size_t i = 0; i < count; i++) {
        ids[i] = random_number(random, 128);
        if (schema->kind == LEDGER_CREATE) {
            fill_create_result(random, (struct gateway_create_result *)results + i);
        } else {
            fill_record(random, schema->result, (uint8_t *)results + i * LEDGER_RECORD_BYTES);
        }
    }
    return (struct gateway_call){.operation = operation,
                                 .events = ids,
                                 .event_count = count,
                                 .results = results,
                                 .result_count = count,
                                 .resent = random_below(random, 2)};
}
