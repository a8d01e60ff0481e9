/* Decodes each input as every operation, and holds the result to a plain reading of the tree that
 * jansson makes of it. */
#include <jansson.h>

#include "api/decoding.h"
#include "api/http/json.h"
#include "api/http/scanner.h"
#include "base/assert.h"

static bool copy_number(const json_t *json, u128 *value)
{
    if (json_is_string(json)) {
        size_t length = json_string_length(json);
        return length <= SCANNER_TEXT_MAX && u128_parse(json_string_value(json), length, value);
    }
    *value = (uint64_t)json_integer_value(json);
    return json_is_integer(json) && *value >> 53 == 0;
}

static bool copy_flags(const json_t *json, const char *const *names, u128 *value)
{
    size_t known = 0;
    for (unsigned bit = 0; names[bit] != NULL; bit++) {
        for (size_t i = 0; i < json_array_size(json); i++) {
            const char *name = json_string_value(json_array_get(json, i));
            if (name != NULL && strcmp(name, names[bit]) == 0) {
                *value |= 1U << bit;
                known++;
                break;
            }
        }
    }
    return json_is_array(json) && known == json_array_size(json);
}

static bool copy_record(enum ledger_operation operation, const json_t *json, void *record)
{
    const struct ledger_record *table = ledger_operations[operation].event;
    size_t known = 0;
    for (size_t i = 0; i < table->field_count; i++) {
        const struct ledger_field *field = &table->fields[i];
        const json_t *member = json_object_get(json, field->name);
        u128 value = 0;
        known += member != NULL &&
                 (field->flag_names != NULL ? copy_flags(member, field->flag_names, &value)
                                            : copy_number(member, &value)) &&
                 ledger_field_set(field, record, value);
    }
    return json_is_object(json) && known == json_object_size(json) &&
           !(decoding_needs_amount(operation, record) && json_object_get(json, "amount") == NULL);
}

static bool copy_request(struct decoding *decoding, const json_t *json)
{
    enum ledger_operation operation = decoding->call.operation;
    const struct ledger_operation_schema *schema = &ledger_operations[operation];
    if (schema->kind == LEDGER_QUERY) {
        const json_t *wrapped =
            json_object_size(json) == 1 ? json_object_get(json, "filter") : NULL;
        return copy_record(operation, wrapped != NULL ? wrapped : json,
                           decoding_events(decoding, 1));
    }
    const json_t *list = json_object_get(json, codec_list_name(operation));
    const json_t *bulk = json_object_get(json, "bulk");
    const json_t *chunks =
        schema->kind == LEDGER_LOOKUP ? json_object_get(json, "allow_chunks") : NULL;
    decoding->call.bulk = json_is_true(bulk);
    decoding->call.allow_chunks = json_is_true(chunks);
    size_t count = json_array_size(list);
    bool valid = json_is_array(list) && count <= codec_events_max(operation) &&
                 json_object_size(json) == 1U + json_is_boolean(bulk) + json_is_boolean(chunks);
    uint8_t *event = decoding_events(decoding, count);
    for (size_t i = 0; i < count; i++, event += schema->event_size) {
        valid &= schema->kind == LEDGER_LOOKUP
                     ? copy_number(json_array_get(list, i), (u128 *)event)
                     : copy_record(operation, json_array_get(list, i), event);
    }
    return valid;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t mark_size = size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_t *json =
        json_loadb((const char *)data + mark_size, size - mark_size, JSON_REJECT_DUPLICATES, NULL);
    /* jansson reads -0 as zero, and passes over a NUL after a number or a word. */
    bool stricter = memchr(data, '-', size) != NULL || memchr(data, '\0', size) != NULL;

    for (enum ledger_operation operation = 0; operation < LEDGER_OPERATION_COUNT; operation++) {
        struct decoding ours;
        struct decoding reference = {.call.operation = operation};
        decoding_run(&ours, json_decode_call, operation, data, size);
        ASSERT(ours.accepted == (!stricter && copy_request(&reference, json)));
        if (ours.accepted) {
            decoding_assert_same(&ours, &reference);
        }
        arena_release(&ours.arena);
        arena_release(&reference.arena);
    }
    json_decref(json);
    return 0;
}
