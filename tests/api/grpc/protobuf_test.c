/* Holds what we write to what protobuf-c reads from it. */
#include <lastro/ledger/v1/ledger.pb-c.h>
#include <stdio.h>

#include "api/decoding.h"
#include "api/grpc/protobuf.h"
#include "support/unit.h"

static void assert_u128(ProtobufCBinaryData bytes, const void *expected)
{
    assert_int_equal(bytes.len, sizeof(u128));
    assert_memory_equal(bytes.data, expected, sizeof(u128));
}

static void assert_record(const ProtobufCMessage *message, const struct ledger_record *table,
                          const void *record)
{
    assert_int_equal(message->descriptor->n_fields, table->field_count);
    for (size_t i = 0; i < table->field_count; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *value = (const char *)message + field->offset;
        u128 expected = ledger_field_get(&table->fields[i], record);
        assert_string_equal(field->name, table->fields[i].name);
        if (field->type == PROTOBUF_C_TYPE_BYTES) {
            assert_u128(*(const ProtobufCBinaryData *)value, &expected);
        } else {
            assert_true(expected == (field->type == PROTOBUF_C_TYPE_UINT64
                                         ? *(const uint64_t *)value
                                         : *(const uint32_t *)value));
        }
    }
}

static void assert_creates(const Lastro__Ledger__V1__CreateResponse *response,
                           const struct gateway_call *call)
{
    const struct gateway_create_result *expected = call->results;
    assert_int_equal(response->resent, call->resent);
    assert_int_equal(response->n_results, call->result_count);
    for (size_t i = 0; i < call->result_count; i++, expected++) {
        const Lastro__Ledger__V1__CreateResult *result = response->results[i];
        char text[CODEC_STATUS_BYTES];
        const char *status = codec_status(call->operation, expected->status, text);
        assert_string_equal(result->status, status != NULL ? status : "");
        assert_string_equal(result->reason, expected->reason != NULL ? expected->reason : "");
        assert_int_equal(result->timestamp, expected->timestamp);
        const ProtobufCEnumValue *outcome = protobuf_c_enum_descriptor_get_value(
            &lastro__ledger__v1__outcome__descriptor, (int)result->outcome);
        snprintf(text, sizeof text, "outcome_%s", gateway_outcome_name(expected->outcome));
        assert_int_equal(strcasecmp(outcome->name, text), 0);
    }
}

/* Every response but a create's is a list at the same place, and both lookups have one shape. */
static void assert_reads(const ProtobufCMessage *response, const struct gateway_call *call)
{
    const struct ledger_operation_schema *schema = &ledger_operations[call->operation];
    const ProtobufCFieldDescriptor *list = &response->descriptor->fields[0];
    const char *base = (const char *)response;
    assert_int_equal(*(const size_t *)(base + list->quantifier_offset), call->result_count);
    for (size_t i = 0; i < call->result_count; i++) {
        const ProtobufCMessage *item = (*(ProtobufCMessage * *const *)(base + list->offset))[i];
        const u128 *record = (const u128 *)call->results + i * LEDGER_RECORD_BYTES / sizeof(u128);
        if (schema->kind == LEDGER_LOOKUP) {
            const Lastro__Ledger__V1__AccountLookup *lookup = (const void *)item;
            assert_u128(lookup->id, (const u128 *)call->events + i);
            assert_int_equal(lookup->found, *record != 0);
            assert_int_equal(lookup->account != NULL, *record != 0);
            item = (const ProtobufCMessage *)lookup->account;
        }
        if (item != NULL) {
            assert_record(item, schema->result, record);
        }
    }
}

TEST(answers_are_what_the_library_would_write)
{
    struct random random = {1};
    for (unsigned round = 0; round < 4000; round++) {
        struct arena arena = {0};
        struct buffer out = {0};
        enum ledger_operation operation = round % LEDGER_OPERATION_COUNT;
        struct gateway_call call = decoding_random_answer(&random, operation, &arena);
        protobuf_codec.encode(&call, &out);
        ProtobufCMessage *response = protobuf_c_message_unpack(
            lastro__ledger__v1__ledger__descriptor.methods[operation].output, NULL, out.size,
            out.data);
        assert_non_null(response);
        assert_int_equal(response->n_unknown_fields, 0);
        if (ledger_operations[operation].kind == LEDGER_CREATE) {
            assert_creates((const void *)response, &call);
        } else {
            assert_reads(response, &call);
        }
        uint8_t *packed = arena_allocate(&arena, protobuf_c_message_get_packed_size(response));
        assert_int_equal(protobuf_c_message_pack(response, packed), out.size);
        assert_memory_equal(packed, out.data, out.size);
        protobuf_c_message_free_unpacked(response, NULL);
        buffer_release(&out);
        arena_release(&arena);
    }
}

TEST(methods_are_in_the_order_of_the_operations)
{
    for (enum ledger_operation operation = 0; operation < LEDGER_OPERATION_COUNT; operation++) {
        char joined[64] = "";
        size_t length = 0;
        for (const char *letter = ledger_operations[operation].name; *letter != '\0'; letter++) {
            if (*letter != '_') {
                joined[length++] = *letter;
            }
        }
        const char *method = lastro__ledger__v1__ledger__descriptor.methods[operation].name;
        assert_int_equal(strcasecmp(method, joined), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_are_what_the_library_would_write),
        cmocka_unit_test(methods_are_in_the_order_of_the_operations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
