/* Decodes each input as every operation, and holds the result to what protobuf-c makes of it. */
#include <lastro/ledger/v1/ledger.pb-c.h>

#include "api/decoding.h"
#include "api/grpc/protobuf.h"
#include "base/assert.h"

static const void *member(const ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
    return field != NULL ? (const char *)message + field->offset : NULL;
}

static bool option(const ProtobufCMessage *message, const char *name)
{
    const protobuf_c_boolean *value = member(message, name);
    return value != NULL && *value;
}

static bool copy_u128(const ProtobufCBinaryData *bytes, void *value)
{
    if (bytes->len == sizeof(u128)) {
        memcpy(value, bytes->data, sizeof(u128));
    }
    return bytes->len == sizeof(u128) || bytes->len == 0;
}

static bool copy_record(enum ledger_operation operation, const ProtobufCMessage *message,
                        uint8_t *record)
{
    const struct ledger_record *table = ledger_operations[operation].event;
    ASSERT(message->descriptor->n_fields == table->field_count);
    bool valid = message->n_unknown_fields == 0;
    for (size_t i = 0; i < table->field_count; i++) {
        const struct ledger_field *field = &table->fields[i];
        const void *value = member(message, field->name);
        if (field->size == sizeof(u128)) {
            valid &= copy_u128(value, record + field->offset);
        } else {
            valid &= ledger_field_set(field, record,
                                      field->size == sizeof(uint64_t) ? *(const uint64_t *)value
                                                                      : *(const uint32_t *)value);
        }
    }
    return valid && !(decoding_needs_amount(operation, record) &&
                      ((const ProtobufCBinaryData *)member(message, "amount"))->len == 0);
}

static bool copy_request(struct decoding *decoding, const ProtobufCMessage *message)
{
    enum ledger_operation operation = decoding->call.operation;
    const struct ledger_operation_schema *schema = &ledger_operations[operation];
    if (schema->kind == LEDGER_QUERY) {
        return copy_record(operation, message, decoding_events(decoding, 1));
    }
    decoding->call.bulk = option(message, "bulk");
    decoding->call.allow_chunks = option(message, "allow_chunks");
    size_t count =
        *(const size_t *)((const char *)message + message->descriptor->fields[0].quantifier_offset);
    const void *items = *(const void *const *)member(message, codec_list_name(operation));
    uint8_t *event = decoding_events(decoding, count);
    bool valid = message->n_unknown_fields == 0 && count <= codec_events_max(operation);
    for (size_t i = 0; i < count; i++, event += schema->event_size) {
        valid &= schema->kind == LEDGER_LOOKUP
                     ? copy_u128((const ProtobufCBinaryData *)items + i, event)
                     : copy_record(operation, ((ProtobufCMessage *const *)items)[i], event);
    }
    return valid;
}

static void compare(enum ledger_operation operation, const uint8_t *data, size_t size)
{
    struct decoding ours;
    decoding_run(&ours, protobuf_codec.decode, operation, data, size);
    ProtobufCMessage *message = protobuf_c_message_unpack(
        lastro__ledger__v1__ledger__descriptor.methods[operation].input, NULL, size, data);
    if (message != NULL) {
        struct decoding reference = {.call.operation = operation};
        reference.accepted = copy_request(&reference, message);
        if (ours.accepted) {
            ASSERT(reference.accepted);
            decoding_assert_same(&ours, &reference);
        }
        arena_release(&ours.arena);

        /* protobuf-c takes numbers too large and fields repeated, which we refuse, so only what it
         * writes must be accepted whenever it is valid. */
        uint8_t *packed =
            arena_allocate(&reference.arena, protobuf_c_message_get_packed_size(message));
        decoding_run(&ours, protobuf_codec.decode, operation, packed,
                     protobuf_c_message_pack(message, packed));
        ASSERT(ours.accepted == reference.accepted);
        arena_release(&reference.arena);
        protobuf_c_message_free_unpacked(message, NULL);
    }
    arena_release(&ours.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (enum ledger_operation operation = 0; operation < LEDGER_OPERATION_COUNT; operation++) {
        compare(operation, data, size);
    }
    return 0;
}
