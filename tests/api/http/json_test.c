/* Holds what we write to what jansson writes from a tree of the same answer. */
#include <jansson.h>
#include <stdlib.h>

#include "api/decoding.h"
#include "api/http/json.h"
#include "support/unit.h"

static json_t *decimal(u128 value)
{
    char digits[U128_TEXT_BYTES] = "";
    char *first = &digits[U128_TEXT_BYTES - 1];
    do {
        *--first = (char)('0' + value % 10);
    } while ((value /= 10) > 0);
    return json_string(first);
}

static json_t *flags_tree(const char *const *names, u128 flags)
{
    json_t *tree = json_array();
    for (unsigned bit = 0; flags >> bit != 0; bit++, names += *names != NULL) {
        if ((flags >> bit & 1) != 0) {
            json_array_append_new(tree, *names != NULL ? json_string(*names)
                                                       : json_sprintf("bit_%u", bit));
        }
    }
    return tree;
}

static json_t *record_tree(const struct ledger_record *table, const void *record)
{
    json_t *tree = json_object();
    for (size_t i = 0; i < table->field_count; i++) {
        const struct ledger_field *field = &table->fields[i];
        u128 value = ledger_field_get(field, record);
        json_object_set_new(tree, field->name,
                            field->flag_names != NULL ? flags_tree(field->flag_names, value)
                            : field->size >= 8        ? decimal(value)
                                                      : json_integer((json_int_t)value));
    }
    return tree;
}

static json_t *result_tree(const struct gateway_call *call, size_t index)
{
    const struct ledger_operation_schema *schema = &ledger_operations[call->operation];
    if (schema->kind == LEDGER_CREATE) {
        const struct gateway_create_result *result =
            (const struct gateway_create_result *)call->results + index;
        char spare[CODEC_STATUS_BYTES];
        return json_pack("{ss ss? so ss*}", "outcome", gateway_outcome_name(result->outcome),
                         "status", codec_status(call->operation, result->status, spare),
                         "timestamp", decimal(result->timestamp), "reason", result->reason);
    }
    const u128 *record = (const u128 *)call->results + index * LEDGER_RECORD_BYTES / sizeof(u128);
    if (schema->kind == LEDGER_QUERY) {
        return record_tree(schema->result, record);
    }
    return json_pack("{so sb so*}", "id", decimal(((const u128 *)call->events)[index]), "found",
                     *record != 0, schema->result->name,
                     *record != 0 ? record_tree(schema->result, record) : NULL);
}

TEST(answers_are_what_the_library_would_write)
{
    struct random random = {1};
    for (unsigned round = 0; round < 2000; round++) {
        struct arena arena = {0};
        enum ledger_operation operation = round % LEDGER_OPERATION_COUNT;
        struct gateway_call call = decoding_random_answer(&random, operation, &arena);
        json_t *results = json_array();
        for (size_t i = 0; i < call.result_count; i++) {
            json_array_append_new(results, result_tree(&call, i));
        }
        bool resent = call.resent && ledger_operations[operation].kind == LEDGER_CREATE;
        json_t *tree =
            json_pack("{so so*}", "results", results, "resent", resent ? json_true() : NULL);
        char *expected = json_dumps(tree, JSON_COMPACT);

        struct buffer out = {0};
        json_encode_answer(&call, &out);
        assert_int_equal(out.data[out.size - 1], '\n');
        out.data[out.size - 1] = '\0';
        assert_string_equal(out.data, expected);
        free(expected);
        json_decref(tree);
        buffer_release(&out);
        arena_release(&arena);
    }
}

TEST(a_status_newer_than_this_release_keeps_its_number)
{
    char spare[CODEC_STATUS_BYTES];
    assert_string_equal(codec_status(LEDGER_CREATE_TRANSFERS, 900, spare), "status_900");
    assert_string_equal(codec_status(LEDGER_CREATE_TRANSFERS, 46, spare), "exists");
    assert_null(codec_status(LEDGER_CREATE_TRANSFERS, LEDGER_NO_STATUS, spare));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_are_what_the_library_would_write),
        cmocka_unit_test(a_status_newer_than_this_release_keeps_its_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
