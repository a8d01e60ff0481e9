/* Requests leave out what is zero, as clients do. Records in answers are read by the API's own
 * decoders. */
#include "cli/bench/codec.h"

#include "api/grpc/protobuf.h"
#include "api/http/json.h"

/* Room for any one event, or for a request's options. */
enum { EVENT_BYTES_MAX = 1024 };

struct decoder {
    const struct ledger_operation_schema *schema;
    struct buffer *results;
    uint32_t count;
    struct gateway_call create; /* Tells the API's decoders which record to expect. */
    struct codec_input input;
    struct error error;
};

static void start_decoding(struct decoder *decoder, enum ledger_operation operation,
                           struct buffer *results)
{
    decoder->schema = &ledger_operations[operation];
    decoder->results = results;
    decoder->count = 0;
    decoder->create.operation =
        decoder->schema->result == ledger_operations[LEDGER_CREATE_ACCOUNTS].event
            ? LEDGER_CREATE_ACCOUNTS
            : LEDGER_CREATE_TRANSFERS;
    decoder->input = (struct codec_input){.call = &decoder->create, .error = &decoder->error};
    results->size = 0;
    buffer_reserve(results, 0);
}

/* Zeroed. NULL past the most that any answer has. */
static void *add_result(struct decoder *decoder)
{
    size_t size = decoder->schema->kind == LEDGER_CREATE ? sizeof(struct gateway_create_result)
                                                         : LEDGER_RECORD_BYTES;
    if (decoder->count++ == LEDGER_BATCH_MAX) {
        return NULL;
    }
    void *result = memset(buffer_reserve(decoder->results, size), 0, size);
    decoder->results->size += size;
    return result;
}

static struct bench_answer finish_decoding(const struct decoder *decoder, bool valid)
{
    return valid ? (struct bench_answer){.result_count = decoder->count,
                                         .results = decoder->results->data}
                 : (struct bench_answer){.reply = BENCH_GARBLED, .code = "unreadable_answer"};
}

static const uint8_t *event_at(const struct bench_question *question, size_t index)
{
    return (const uint8_t *)question->events +
           index * ledger_operations[question->operation].event_size;
}

static uint8_t *write_protobuf_fields(uint8_t *out, const struct ledger_record *table,
                                      const uint8_t *record)
{
    for (size_t place = 0; place < table->field_count; place++) {
        const struct ledger_field *field = &table->fields[place];
        u128 value = ledger_field_get(field, record);
        out = field->size == sizeof value && value != 0
                  ? wire_write_bytes(out, place + 1, &value, sizeof value)
                  : wire_write_number(out, place + 1, (uint64_t)value);
    }
    return out;
}

void bench_protobuf_encode(const struct bench_question *question, struct buffer *out)
{
    const struct ledger_operation_schema *schema = &ledger_operations[question->operation];
    for (size_t i = 0; i < question->event_count; i++) {
        uint8_t *end = buffer_reserve(out, EVENT_BYTES_MAX);
        if (schema->kind == LEDGER_LOOKUP) {
            end = wire_write_bytes(end, REQUEST_EVENTS, event_at(question, i), sizeof(u128));
        } else if (schema->kind == LEDGER_CREATE) {
            uint8_t *begin = wire_begin_message(end, REQUEST_EVENTS);
            end = wire_end_message(
                begin, write_protobuf_fields(begin, schema->event, event_at(question, i)));
        } else {
            end = write_protobuf_fields(end, schema->event, question->events);
        }
        out->size = (size_t)(end - out->data);
    }
    uint8_t *end =
        wire_write_number(buffer_reserve(out, EVENT_BYTES_MAX), REQUEST_BULK, question->bulk);
    end = wire_write_number(end, REQUEST_ALLOW_CHUNKS, question->allow_chunks);
    out->size = (size_t)(end - out->data);
}

static bool read_protobuf_result(struct decoder *decoder, struct wire wire, void *result)
{
    enum ledger_kind kind = decoder->schema->kind;
    if (kind == LEDGER_QUERY) {
        return protobuf_decode_record(&decoder->input, wire, result);
    }
    bool valid = true;
    bool found = false;
    while (valid && wire.left > 0) {
        struct wire_field field;
        if (!wire_read_field(&wire, &field)) {
            return false;
        }
        if (kind == LEDGER_CREATE && field.number == RESULT_OUTCOME) {
            valid = field.varint < GATEWAY_OUTCOME_COUNT;
            ((struct gateway_create_result *)result)->outcome = (enum gateway_outcome)field.varint;
        } else if (kind == LEDGER_LOOKUP && field.number == LOOKUP_FOUND) {
            found = field.varint != 0;
        } else if (kind == LEDGER_LOOKUP && field.number == LOOKUP_RECORD) {
            valid = protobuf_decode_record(&decoder->input, field.bytes, result);
        }
    }
    return valid && (kind == LEDGER_CREATE || found == codec_found(result));
}

struct bench_answer bench_protobuf_decode(enum ledger_operation operation, const uint8_t *bytes,
                                          size_t size, struct buffer *scratch)
{
    struct decoder decoder;
    start_decoding(&decoder, operation, scratch);
    bool valid = true;
    for (struct wire wire = {bytes, size}; valid && wire.left > 0;) {
        struct wire_field field;
        valid = wire_read_field(&wire, &field);
        if (valid && field.number == RESPONSE_RESULTS) {
            void *result = add_result(&decoder);
            valid = result != NULL && read_protobuf_result(&decoder, field.bytes, result);
        }
    }
    return finish_decoding(&decoder, valid);
}

static char *write_json_value(char *out, const struct ledger_field *field, u128 value)
{
    if (field != NULL && field->flag_names != NULL) {
        const char *before = "[\"";
        for (unsigned bit = 0; value >> bit != 0; bit++) {
            if ((value >> bit & 1) != 0) {
                out = stpcpy(stpcpy(out, before), field->flag_names[bit]);
                before = "\",\"";
            }
        }
        return stpcpy(out, "\"]");
    }
    const char *quote = field == NULL || field->size >= sizeof(uint64_t) ? "\"" : "";
    out = stpcpy(out, quote);
    return stpcpy(out + u128_format(value, out), quote);
}

/* Every record that is sent has a field that is not zero. */
static char *write_json_record(char *out, const struct ledger_record *table, const uint8_t *record)
{
    const char *before = "{\"";
    for (size_t place = 0; place < table->field_count; place++) {
        const struct ledger_field *field = &table->fields[place];
        u128 value = ledger_field_get(field, record);
        if (value != 0) {
            out = stpcpy(stpcpy(stpcpy(out, before), field->name), "\":");
            out = write_json_value(out, field, value);
            before = ",\"";
        }
    }
    return stpcpy(out, "}");
}

void bench_json_encode(const struct bench_question *question, struct buffer *out)
{
    const struct ledger_operation_schema *schema = &ledger_operations[question->operation];
    if (schema->kind != LEDGER_QUERY) {
        buffer_append_text(out, "{\"");
        buffer_append_text(out, codec_list_name(question->operation));
        buffer_append_text(out, "\":[");
    }
    for (size_t i = 0; i < question->event_count; i++) {
        char *begin = (char *)buffer_reserve(out, EVENT_BYTES_MAX);
        char *end = i > 0 ? stpcpy(begin, ",") : begin;
        end = schema->kind == LEDGER_LOOKUP
                  ? write_json_value(end, NULL, ((const u128 *)question->events)[i])
                  : write_json_record(end, schema->event, event_at(question, i));
        out->size += (size_t)(end - begin);
    }
    if (schema->kind != LEDGER_QUERY) {
        buffer_append_text(out, question->bulk ? "],\"bulk\":true" : "]");
        buffer_append_text(out, question->allow_chunks ? ",\"allow_chunks\":true}" : "}");
    }
}

static bool read_json_scalar(struct scanner *scanner, struct scanner_text *text)
{
    if (scanner_peek(scanner) == '"') {
        return scanner_string(scanner, text) == NULL;
    }
    scanner_word(scanner, text);
    return text->length > 0;
}

static bool read_json_name(struct scanner *scanner, struct scanner_text *name)
{
    return read_json_scalar(scanner, name) && scanner_take(scanner, ':');
}

static bool read_outcome(const struct scanner_text *text, struct gateway_create_result *result)
{
    while (!scanner_text_is(text, gateway_outcome_name(result->outcome))) {
        if (++result->outcome == GATEWAY_OUTCOME_COUNT) {
            return false;
        }
    }
    return true;
}

static bool read_json_result(struct decoder *decoder, struct scanner *scanner, void *result)
{
    enum ledger_kind kind = decoder->schema->kind;
    if (kind == LEDGER_QUERY) {
        return json_decode_record(&decoder->input, scanner, result);
    }
    bool valid = scanner_take(scanner, '{');
    bool found = false;
    for (bool more = true; valid && more; more = scanner_take(scanner, ',')) {
        struct scanner_text name;
        struct scanner_text value;
        if (!read_json_name(scanner, &name)) {
            return false;
        }
        if (kind == LEDGER_LOOKUP && scanner_text_is(&name, decoder->schema->result->name)) {
            valid = json_decode_record(&decoder->input, scanner, result);
        } else if (!read_json_scalar(scanner, &value)) {
            return false;
        } else if (kind == LEDGER_CREATE && scanner_text_is(&name, "outcome")) {
            valid = read_outcome(&value, result);
        } else if (scanner_text_is(&name, "found")) {
            found = scanner_text_is(&value, "true");
        }
    }
    return valid && scanner_take(scanner, '}') &&
           (kind == LEDGER_CREATE || found == codec_found(result));
}

static bool read_json_results(struct decoder *decoder, struct scanner *scanner)
{
    bool valid = scanner_take(scanner, '[');
    for (bool more = scanner_peek(scanner) != ']'; valid && more;
         more = scanner_take(scanner, ',')) {
        void *result = add_result(decoder);
        valid = result != NULL && read_json_result(decoder, scanner, result);
    }
    return valid && scanner_take(scanner, ']');
}

struct bench_answer bench_json_decode(enum ledger_operation operation, const uint8_t *bytes,
                                      size_t size, struct buffer *scratch)
{
    struct decoder decoder;
    start_decoding(&decoder, operation, scratch);
    struct scanner scanner = {bytes, size > 0 ? bytes + size : bytes};
    bool valid = scanner_take(&scanner, '{');
    for (bool more = true; valid && more; more = scanner_take(&scanner, ',')) {
        struct scanner_text text;
        valid = read_json_name(&scanner, &text) &&
                (scanner_text_is(&text, "results") ? read_json_results(&decoder, &scanner)
                                                   : read_json_scalar(&scanner, &text));
    }
    return finish_decoding(&decoder, valid && scanner_take(&scanner, '}') &&
                                         scanner_peek(&scanner) == SCANNER_END);
}
