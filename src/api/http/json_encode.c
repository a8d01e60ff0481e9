/* Writes an answer. Every string in one is a number or a snake_case word of ours, so nothing
 * needs escaping. The writers take where to write and return where they ended. */
#include "api/http/json.h"

#include "base/assert.h"

/* Room for any one result. */
enum { RESULT_BYTES_MAX = 1024, WORD_BYTES_MAX = 200 };

static inline char *write_text(char *out, const char *text)
{
    return mempcpy(out, text, strlen(text));
}

static char *write_word(char *out, const char *word)
{
    size_t length = strlen(word);
    ASSERT(length <= WORD_BYTES_MAX);
    *out++ = '"';
    out = mempcpy(out, word, length);
    *out++ = '"';
    return out;
}

static inline char *write_digits(char *out, u128 value)
{
    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
    return out + u128_format(value, out);
}

static inline char *write_decimal_string(char *out, u128 value)
{
    *out++ = '"';
    out = write_digits(out, value);
    *out++ = '"';
    return out;
}

static char *write_flags(char *out, const char *const *names, uint32_t flags)
{
    char *first = write_text(out, "[");
    out = first;
    for (unsigned bit = 0; flags >> bit != 0; bit++) {
        if ((flags >> bit & 1) == 0) {
            continue;
        }
        out = out != first ? write_text(out, ",") : out;
        size_t known = 0;
        while (known < bit && names[known] != NULL) {
            known++;
        }
        /* A newer ledger may store a flag that has no name here. */
        out = names[known] != NULL ? write_word(out, names[bit])
                                   : write_text(write_digits(write_text(out, "\"bit_"), bit), "\"");
    }
    return write_text(out, "]");
}

static char *write_record(char *out, const struct ledger_record *table, const void *record)
{
    const struct ledger_field *fields = table->fields;
    for (size_t place = 0, count = table->field_count; place < count; place++) {
        const struct ledger_field *field = &fields[place];
        *out++ = place == 0 ? '{' : ',';
        *out++ = '"';
        out = write_text(mempcpy(out, field->name, field->name_length), "\":");
        u128 value = ledger_field_get(field, record);
        if (field->flag_names != NULL) {
            out = write_flags(out, field->flag_names, (uint32_t)value);
        } else if (field->size >= sizeof(uint64_t)) {
            out = write_decimal_string(out, value);
        } else {
            out = write_digits(out, value);
        }
    }
    return write_text(out, "}");
}

static char *write_create_result(char *out, enum ledger_operation operation,
                                 const struct gateway_create_result *result)
{
    char spare[CODEC_STATUS_BYTES];
    const char *status = codec_status(operation, result->status, spare);
    out = write_word(write_text(out, "{\"outcome\":"), gateway_outcome_name(result->outcome));
    out = write_text(out, ",\"status\":");
    out = status != NULL ? write_word(out, status) : write_text(out, "null");
    out = write_decimal_string(write_text(out, ",\"timestamp\":"), result->timestamp);
    if (result->reason != NULL) {
        out = write_word(write_text(out, ",\"reason\":"), result->reason);
    }
    return write_text(out, "}");
}

static char *write_lookup(char *out, const struct ledger_record *table, u128 id, const void *record)
{
    out = write_decimal_string(write_text(out, "{\"id\":"), id);
    if (!codec_found(record)) {
        return write_text(out, ",\"found\":false}");
    }
    out = write_word(write_text(out, ",\"found\":true,"), table->name);
    return write_text(write_record(write_text(out, ":"), table, record), "}");
}

static char *write_result(char *out, const struct gateway_call *call, size_t index)
{
    const struct ledger_operation_schema *schema = &ledger_operations[call->operation];
    const void *result = codec_result(call, index);
    if (schema->kind == LEDGER_CREATE) {
        return write_create_result(out, call->operation, result);
    }
    return schema->kind == LEDGER_LOOKUP
               ? write_lookup(out, schema->result, ((const u128 *)call->events)[index], result)
               : write_record(out, schema->result, result);
}

void json_encode_record(const struct ledger_record *table, const void *record, struct buffer *out)
{
    char *begin = (char *)buffer_reserve(out, RESULT_BYTES_MAX);
    out->size += (size_t)(write_record(begin, table, record) - begin);
}

void json_encode_answer(const struct gateway_call *call, struct buffer *out)
{
    buffer_append_text(out, "{\"results\":[");
    for (size_t i = 0; i < call->result_count; i++) {
        char *begin = (char *)buffer_reserve(out, RESULT_BYTES_MAX);
        char *end = write_result(i > 0 ? write_text(begin, ",") : begin, call, i);
        out->size += (size_t)(end - begin);
    }
    buffer_append_text(out, codec_resent(call) ? "],\"resent\":true}\n" : "]}\n");
}
