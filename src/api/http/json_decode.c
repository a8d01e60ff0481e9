/* Reads a request by following its schema. Nothing is skipped and nothing recurses, so a body
 * that nests deeper than the schema is refused at the first bracket too many. */
#include "api/http/json.h"

#include <stdio.h>

#include "api/http/scanner.h"

/* Past this, JavaScript and many other writers of JSON round a number. */
#define EXACT_INTEGER_MAX ((UINT64_C(1) << 53) - 1)

struct reader {
    struct scanner scanner;
    const uint8_t *body;
    struct codec_input *input;
    const struct ledger_operation_schema *schema;
};

/* A record that is being filled, and which of its fields have come. */
struct draft {
    uint8_t *record;
    uint32_t given;
    size_t likely_place; /* Callers tend to keep the table's order. */
};

typedef bool member_reader(struct reader *reader, const struct scanner_text *name, void *state);

static bool refuse_syntax(struct reader *reader, const char *field, const char *expected)
{
    if (scanner_peek(&reader->scanner) == SCANNER_END) {
        return codec_refuse(reader->input, field, "expected %s, but the body ends", expected);
    }
    return codec_refuse(reader->input, field, "expected %s at byte %td of the JSON", expected,
                        reader->scanner.next - reader->body + 1);
}

static bool refuse_member(struct reader *reader, const struct scanner_text *name, const char *fault)
{
    char field[SCANNER_TEXT_MAX + 1];
    snprintf(field, sizeof field, "%.*s", (int)name->length, name->bytes);
    return codec_refuse(reader->input, name->length > 0 ? field : "\"\"", "%s", fault);
}

static inline bool expect(struct reader *reader, const char *field, char mark, const char *expected)
{
    return scanner_take(&reader->scanner, mark) || refuse_syntax(reader, field, expected);
}

static bool read_string(struct reader *reader, const char *field, const char *expected,
                        struct scanner_text *text)
{
    if (scanner_peek(&reader->scanner) != '"') {
        refuse_syntax(reader, field, expected);
        return false;
    }
    const char *fault = scanner_string(&reader->scanner, text);
    if (fault != NULL) {
        codec_refuse(reader->input, field, "%s", fault);
    }
    return fault == NULL;
}

static bool is_digits(const struct scanner_text *text)
{
    for (size_t i = 0; i < text->length; i++) {
        if (text->bytes[i] < '0' || text->bytes[i] > '9') {
            return false;
        }
    }
    return text->length > 0;
}

/* Reads a decimal string or a JSON integer that fits in `size` bytes. */
static bool read_number(struct reader *reader, const char *field, size_t size, u128 *value)
{
    struct scanner_text text;
    bool quoted = scanner_peek(&reader->scanner) == '"';
    if (!quoted) {
        scanner_word(&reader->scanner, &text);
    } else if (!read_string(reader, field, "a string", &text)) {
        return false;
    }
    bool parsed = u128_parse(text.bytes, text.length, value);
    if (!parsed && !is_digits(&text)) {
        return codec_refuse(reader->input, field,
                            "must be a whole number in decimal digits, with no sign, fraction, "
                            "exponent or separator");
    }
    if (!parsed || (size < sizeof *value && *value >> (8 * size) != 0)) {
        return codec_refuse_range(reader->input, field, size);
    }
    if (!quoted && text.length > 1 && text.bytes[0] == '0') {
        return codec_refuse(reader->input, field, "a JSON number may not start with a zero");
    }
    return quoted || *value <= EXACT_INTEGER_MAX ||
           codec_refuse(reader->input, field,
                        "a JSON number above 2^53 - 1 may have been rounded; send a string");
}

static bool read_flags(struct reader *reader, const struct ledger_field *field, u128 *value)
{
    *value = 0;
    if (!expect(reader, field->name, '[', "an array of flag names")) {
        return false;
    }
    if (scanner_take(&reader->scanner, ']')) {
        return true;
    }
    do {
        struct scanner_text name;
        if (!read_string(reader, field->name, "a flag's name in double quotes", &name)) {
            return false;
        }
        unsigned bit = 0;
        while (field->flag_names[bit] != NULL && !scanner_text_is(&name, field->flag_names[bit])) {
            bit++;
        }
        if (field->flag_names[bit] == NULL || (*value >> bit & 1) != 0) {
            return codec_refuse(reader->input, field->name, "%s flag \"%.*s\"",
                                field->flag_names[bit] == NULL ? "unknown" : "repeated",
                                (int)name.length, name.bytes);
        }
        *value |= 1U << bit;
    } while (scanner_take(&reader->scanner, ','));
    return expect(reader, field->name, ']', "',' or ']'");
}

static inline bool read_object(struct reader *reader, member_reader *read_member, void *state)
{
    if (!expect(reader, NULL, '{', "an object")) {
        return false;
    }
    if (scanner_take(&reader->scanner, '}')) {
        return true;
    }
    do {
        struct scanner_text name;
        if (!read_string(reader, NULL, "a field's name in double quotes", &name) ||
            !expect(reader, NULL, ':', "':'") || !read_member(reader, &name, state)) {
            return false;
        }
    } while (scanner_take(&reader->scanner, ','));
    return expect(reader, NULL, '}', "',' or '}'");
}

static bool mark_given(struct reader *reader, const struct scanner_text *name, uint32_t *given,
                       size_t place)
{
    bool repeated = (*given >> place & 1) != 0;
    *given |= 1U << place;
    return !repeated || refuse_member(reader, name, "repeated field");
}

static bool read_field(struct reader *reader, const struct scanner_text *name, void *state)
{
    struct draft *draft = state;
    const struct ledger_record *table = reader->schema->event;
    for (size_t tried = 0, place = draft->likely_place; tried < table->field_count;
         tried++, place++) {
        place = place < table->field_count ? place : 0;
        const struct ledger_field *field = &table->fields[place];
        if (field->name_length != name->length ||
            memcmp(field->name, name->bytes, name->length) != 0) {
            continue;
        }
        draft->likely_place = place + 1;
        u128 value = 0;
        return mark_given(reader, name, &draft->given, place) &&
               (field->flag_names != NULL
                    ? read_flags(reader, field, &value)
                    : read_number(reader, field->name, field->size, &value)) &&
               ledger_field_set(field, draft->record, value);
    }
    return refuse_member(reader, name, "unknown field");
}

bool json_decode_record(struct codec_input *input, struct scanner *scanner, void *record)
{
    struct reader reader = {*scanner, scanner->next, input,
                            &ledger_operations[input->call->operation]};
    bool valid = read_object(&reader, read_field, &(struct draft){.record = record});
    *scanner = reader.scanner;
    return valid;
}

static bool read_event(struct reader *reader, uint8_t *event)
{
    if (reader->schema->kind == LEDGER_LOOKUP) {
        return read_number(reader, NULL, sizeof(u128), (u128 *)event);
    }
    memset(event, 0, LEDGER_RECORD_BYTES);
    struct draft draft = {.record = event};
    return read_object(reader, read_field, &draft) &&
           codec_check_event(reader->input, event, draft.given);
}

/* Room for every event that can start in what is left, up to the most that any ledger takes.
 * Each record opens a brace and each id but the first follows a comma; one more is for the event
 * that turns out to be malformed. */
static uint32_t events_room(const struct reader *reader)
{
    int mark = reader->schema->kind == LEDGER_LOOKUP ? ',' : '{';
    uint32_t most = codec_events_max(reader->input->call->operation);
    const uint8_t *next = reader->scanner.next;
    uint32_t room = 1;
    while (room < most && (next = memchr(next, mark, (size_t)(reader->scanner.end - next)))) {
        next++;
        room++;
    }
    return room;
}

static bool read_events(struct reader *reader)
{
    struct codec_input *input = reader->input;
    struct gateway_call *call = input->call;
    const char *list_name = codec_list_name(call->operation);
    if (!expect(reader, list_name, '[', "an array")) {
        return false;
    }
    uint32_t room = events_room(reader);
    uint8_t *events = arena_allocate(input->arena, room * reader->schema->event_size);
    call->events = events;
    if (scanner_take(&reader->scanner, ']')) {
        return true;
    }
    input->parent = list_name;
    do {
        if (call->event_count == room) {
            return codec_refuse_count(input);
        }
        input->index = (int32_t)call->event_count;
        if (!read_event(reader, events + call->event_count++ * reader->schema->event_size)) {
            return false;
        }
    } while (scanner_take(&reader->scanner, ','));
    bool closed = expect(reader, NULL, ']', "',' or ']'");
    input->parent = NULL;
    return closed;
}

static bool read_option(struct reader *reader, const char *field, bool *option)
{
    struct scanner_text word;
    scanner_word(&reader->scanner, &word);
    *option = scanner_text_is(&word, "true");
    return *option || scanner_text_is(&word, "false") ||
           codec_refuse(reader->input, field, "must be true or false");
}

enum { GIVEN_EVENTS, GIVEN_BULK, GIVEN_ALLOW_CHUNKS };

static bool read_batch_member(struct reader *reader, const struct scanner_text *name, void *given)
{
    struct gateway_call *call = reader->input->call;
    if (scanner_text_is(name, codec_list_name(call->operation))) {
        return mark_given(reader, name, given, GIVEN_EVENTS) && read_events(reader);
    }
    if (scanner_text_is(name, "bulk")) {
        return mark_given(reader, name, given, GIVEN_BULK) &&
               read_option(reader, "bulk", &call->bulk);
    }
    if (scanner_text_is(name, "allow_chunks") && reader->schema->kind == LEDGER_LOOKUP) {
        return mark_given(reader, name, given, GIVEN_ALLOW_CHUNKS) &&
               read_option(reader, "allow_chunks", &call->allow_chunks);
    }
    return refuse_member(reader, name, "unknown field");
}

static bool read_batch(struct reader *reader)
{
    uint32_t given = 0;
    struct codec_input *input = reader->input;
    return read_object(reader, read_batch_member, &given) &&
           ((given >> GIVEN_EVENTS & 1) != 0 ||
            codec_refuse(input, codec_list_name(input->call->operation), "is required"));
}

/* Past every field of a filter. */
enum { GIVEN_WRAPPER = 31 };

/* A filter's fields are either at the top level or all inside "filter". */
static bool read_filter_member(struct reader *reader, const struct scanner_text *name, void *state)
{
    struct draft *draft = state;
    bool wrapper = scanner_text_is(name, "filter");
    if ((draft->given >> GIVEN_WRAPPER) != 0 || (wrapper && draft->given != 0)) {
        return refuse_member(reader, name, "\"filter\" must be the only field at the top level");
    }
    if (!wrapper) {
        return read_field(reader, name, draft);
    }
    draft->given = 1U << GIVEN_WRAPPER;
    reader->input->parent = "filter";
    reader->input->index = CODEC_NO_INDEX;
    bool valid = read_object(reader, read_field, draft);
    reader->input->parent = NULL;
    return valid;
}

static bool read_filter(struct reader *reader)
{
    struct draft draft = {.record = codec_start_filter(reader->input)};
    return read_object(reader, read_filter_member, &draft);
}

bool json_decode_call(struct codec_input *input, const uint8_t *body, size_t size)
{
    if (size == 0) {
        return codec_refuse(input, NULL, "the body is empty; it must be a JSON object");
    }
    if (memchr(body, '\0', size < 4 ? size : 4) != NULL) {
        return codec_refuse(input, NULL, "the body must be JSON in UTF-8, not UTF-16 or binary");
    }
    /* Windows tools put a byte order mark in front of UTF-8. */
    size_t mark_size = size >= 3 && memcmp(body, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    struct reader reader = {
        .scanner = {body + mark_size, body + size},
        .body = body,
        .input = input,
        .schema = &ledger_operations[input->call->operation],
    };
    return (reader.schema->kind == LEDGER_QUERY ? read_filter(&reader) : read_batch(&reader)) &&
           (scanner_peek(&reader.scanner) == SCANNER_END ||
            refuse_syntax(&reader, NULL, "nothing more"));
}
