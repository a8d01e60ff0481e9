#include "api/grpc/protobuf.h"

#include <inttypes.h>

#include "api/grpc/wire.h"
#include "base/assert.h"

/* Room for any one result. */
enum { RESULT_BYTES_MAX = 512, WORD_BYTES_MAX = 200 };

static bool refuse_malformed(struct codec_input *input)
{
    return codec_refuse(input, NULL, "is not a whole protobuf message");
}

/* Ignoring it, as protobuf would, could drop a condition that a newer client put on a write. */
static bool refuse_unknown(struct codec_input *input, uint64_t number)
{
    return codec_refuse(input, NULL, "has an unknown field, number %" PRIu64, number);
}

/* Protobuf would let the last value win. No client writes a field twice, and refusing it keeps
 * the work in proportion to the events rather than to the body. */
static inline bool check_once(struct codec_input *input, const char *name, uint64_t number,
                              uint32_t *seen)
{
    bool repeated = (*seen >> number & 1) != 0;
    *seen |= 1U << number;
    return !repeated || codec_refuse(input, name, "repeated field");
}

static inline bool check_type(struct codec_input *input, const char *name, unsigned type,
                              enum wire_type expected)
{
    return type == expected ||
           codec_refuse(input, name, "has wire type %u instead of %u", type, expected);
}

static inline bool read_u128(struct codec_input *input, const char *name, struct wire bytes,
                             void *value)
{
    if (bytes.left == sizeof(u128)) {
        memcpy(value, bytes.next, sizeof(u128));
        return true;
    }
    memset(value, 0, sizeof(u128));
    return bytes.left == 0 ||
           codec_refuse(input, name, "must be 16 little-endian bytes, not %zu", bytes.left);
}

/* Notes in `given` each 128-bit field that is not empty. */
static bool read_record(struct codec_input *input, struct wire wire, uint8_t *record,
                        uint32_t *given)
{
    const struct ledger_record *table = ledger_operations[input->call->operation].event;
    uint32_t seen = 0;
    *given = 0;
    while (wire.left > 0) {
        struct wire_field read;
        if (!wire_read_field(&wire, &read)) {
            return refuse_malformed(input);
        }
        uint64_t place = read.number - 1;
        if (place >= table->field_count) {
            return refuse_unknown(input, read.number);
        }
        const struct ledger_field *field = &table->fields[place];
        if (!check_once(input, field->name, read.number, &seen)) {
            return false;
        }
        if (field->size == sizeof(u128)) {
            if (!check_type(input, field->name, read.type, WIRE_BYTES) ||
                !read_u128(input, field->name, read.bytes, record + field->offset)) {
                return false;
            }
            *given |= (uint32_t)(read.bytes.left > 0) << place;
        } else if (!check_type(input, field->name, read.type, WIRE_VARINT)) {
            return false;
        } else if (!ledger_field_set(field, record, read.varint)) {
            return codec_refuse_range(input, field->name, field->size);
        }
    }
    return true;
}

bool protobuf_decode_record(struct codec_input *input, struct wire wire, void *record)
{
    uint32_t given;
    return read_record(input, wire, record, &given);
}

static bool read_option(struct codec_input *input, const char *name, const struct wire_field *read,
                        uint32_t *seen, bool *option)
{
    *option = read->varint != 0;
    return check_once(input, name, read->number, seen) &&
           check_type(input, name, read->type, WIRE_VARINT);
}

/* The first pass over a create or a lookup: takes its options and counts its events. */
static bool read_outline(struct codec_input *input, struct wire wire)
{
    struct gateway_call *call = input->call;
    bool lookup = ledger_operations[call->operation].kind == LEDGER_LOOKUP;
    uint32_t seen = 0;
    bool valid = true;
    while (valid && wire.left > 0) {
        struct wire_field read;
        if (!wire_read_field(&wire, &read)) {
            valid = refuse_malformed(input);
        } else if (read.number == REQUEST_EVENTS) {
            valid = ++call->event_count <= codec_events_max(call->operation)
                        ? check_type(input, codec_list_name(call->operation), read.type, WIRE_BYTES)
                        : codec_refuse_count(input);
        } else if (read.number == REQUEST_BULK) {
            valid = read_option(input, "bulk", &read, &seen, &call->bulk);
        } else if (read.number == REQUEST_ALLOW_CHUNKS && lookup) {
            valid = read_option(input, "allow_chunks", &read, &seen, &call->allow_chunks);
        } else {
            valid = refuse_unknown(input, read.number);
        }
    }
    return valid;
}

static bool read_events(struct codec_input *input, struct wire wire)
{
    struct gateway_call *call = input->call;
    const struct ledger_operation_schema *schema = &ledger_operations[call->operation];
    uint8_t *event = arena_allocate(input->arena, call->event_count * schema->event_size);
    call->events = event;
    input->parent = codec_list_name(call->operation);
    input->index = 0;
    for (struct wire_field read; wire_read_field(&wire, &read);) {
        if (read.number != REQUEST_EVENTS) {
            continue;
        }
        if (schema->kind == LEDGER_LOOKUP) {
            if (!read_u128(input, NULL, read.bytes, event)) {
                return false;
            }
        } else {
            uint32_t given;
            memset(event, 0, LEDGER_RECORD_BYTES);
            if (!read_record(input, read.bytes, event, &given) ||
                !codec_check_event(input, event, given)) {
                return false;
            }
        }
        event += schema->event_size;
        input->index++;
    }
    return true;
}

static bool decode(struct codec_input *input, const uint8_t *body, size_t size)
{
    struct wire wire = {body, size};
    if (ledger_operations[input->call->operation].kind == LEDGER_QUERY) {
        uint32_t given;
        return read_record(input, wire, codec_start_filter(input), &given);
    }
    return read_outline(input, wire) && read_events(input, wire);
}

/* A 128-bit field is written even when zero, so that a client may count on its 16 bytes. */
static uint8_t *write_record(uint8_t *out, const struct ledger_record *table, const uint8_t *record)
{
    const struct ledger_field *fields = table->fields;
    for (size_t place = 0, count = table->field_count; place < count; place++) {
        const struct ledger_field *field = &fields[place];
        out = field->size == sizeof(u128)
                  ? wire_write_bytes(out, place + 1, record + field->offset, sizeof(u128))
                  : wire_write_number(out, place + 1, (uint64_t)ledger_field_get(field, record));
    }
    return out;
}

static uint8_t *write_word(uint8_t *out, size_t number, const char *word)
{
    if (word == NULL) {
        return out;
    }
    size_t length = strlen(word);
    ASSERT(length <= WORD_BYTES_MAX);
    return wire_write_bytes(out, number, word, length);
}

static uint8_t *write_create_result(uint8_t *out, enum ledger_operation operation,
                                    const struct gateway_create_result *result)
{
    char spare[CODEC_STATUS_BYTES];
    out = wire_write_number(out, RESULT_OUTCOME, result->outcome);
    out = write_word(out, RESULT_STATUS, codec_status(operation, result->status, spare));
    out = wire_write_number(out, RESULT_TIMESTAMP, result->timestamp);
    return write_word(out, RESULT_REASON, result->reason);
}

static uint8_t *write_lookup(uint8_t *out, const struct ledger_record *table, const u128 *id,
                             const uint8_t *record)
{
    out = wire_write_bytes(out, LOOKUP_ID, id, sizeof *id);
    if (!codec_found(record)) {
        return out;
    }
    out = wire_write_number(out, LOOKUP_FOUND, true);
    uint8_t *begin = wire_begin_message(out, LOOKUP_RECORD);
    return wire_end_message(begin, write_record(begin, table, record));
}

static uint8_t *write_result(uint8_t *out, const struct gateway_call *call, size_t index)
{
    const struct ledger_operation_schema *schema = &ledger_operations[call->operation];
    const void *result = codec_result(call, index);
    if (schema->kind == LEDGER_CREATE) {
        return write_create_result(out, call->operation, result);
    }
    return schema->kind == LEDGER_LOOKUP
               ? write_lookup(out, schema->result, (const u128 *)call->events + index, result)
               : write_record(out, schema->result, result);
}

static void encode(const struct gateway_call *call, struct buffer *out)
{
    for (size_t i = 0; i < call->result_count; i++) {
        uint8_t *begin =
            wire_begin_message(buffer_reserve(out, RESULT_BYTES_MAX), RESPONSE_RESULTS);
        out->size = (size_t)(wire_end_message(begin, write_result(begin, call, i)) - out->data);
    }
    if (codec_resent(call)) {
        uint8_t resent[2];
        wire_write_number(resent, RESPONSE_RESENT, true);
        buffer_append(out, resent, sizeof resent);
    }
}

const struct codec protobuf_codec = {decode, encode, "application/grpc"};
