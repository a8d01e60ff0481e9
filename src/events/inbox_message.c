#include "events/inbox_message.h"

#include "base/json.h"

enum { DIGEST_VERSION = 1 };

bool inbox_fail(struct inbox_message *message, const char *code, const char *format, ...)
{
    /* It stays a retry until its dead letter, if it is to have one, has committed. */
    message->outcome = (struct inbox_outcome){.verdict = INBOX_RETRY, .reason = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message->outcome.detail, sizeof message->outcome.detail, format, arguments);
    va_end(arguments);
    return false;
}

static bool is_identifier(const char *text)
{
    size_t length = 0;
    while (text[length] > ' ' && text[length] <= '~') {
        length++;
    }
    return text[length] == '\0' && length > 0 && length <= INBOX_NAME_BYTES_MAX;
}

static const char *read_identifier(struct inbox_message *message, const char *field,
                                   const char *code_if_missing, const char *code_if_invalid)
{
    const json_t *value = json_object_get(message->json, field);
    if (value == NULL || json_is_null(value)) {
        inbox_fail(message, code_if_missing, "the message has no \"%s\"", field);
        return NULL;
    }
    if (!json_is_string(value) || !is_identifier(json_string_value(value))) {
        inbox_fail(message, code_if_invalid,
                   "\"%s\" must be a string of 1 to %d printable ASCII characters, with no space",
                   field, INBOX_NAME_BYTES_MAX);
        return NULL;
    }
    return json_string_value(value);
}

const char *inbox_identifier(struct inbox_message *message, const char *field)
{
    return read_identifier(message, field, "missing_field", "invalid_field");
}

/* The parser's own text quotes the message. */
static const char *describe(const json_error_t *fault)
{
    switch (json_error_code(fault)) {
    case json_error_invalid_utf8:
        return "it is not UTF-8";
    case json_error_premature_end_of_input:
        return "it ends early";
    case json_error_duplicate_key:
        return "a key is repeated";
    case json_error_numeric_overflow:
        return "a number is too large";
    case json_error_stack_overflow:
        return "it is nested too deeply";
    case json_error_null_character:
    case json_error_null_byte_in_key:
        return "a string holds NUL";
    default:
        return "the syntax is wrong";
    }
}

bool inbox_message_parse(struct inbox_message *message)
{
    if (message->size > INBOX_MESSAGE_BYTES_MAX) {
        return inbox_fail(message, "message_too_large",
                          "the message has %zu bytes, and the limit is %d", message->size,
                          INBOX_MESSAGE_BYTES_MAX);
    }
    if (message->size == 0) {
        return inbox_fail(message, "malformed_json", "the message is empty");
    }
    const char *text = message->bytes;
    size_t mark = message->size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t fault;
    message->json = json_loadb(text + mark, message->size - mark,
                               JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (message->json == NULL) {
        return inbox_fail(message, "malformed_json", "the message is not JSON: %s, at byte %zu",
                          describe(&fault), (size_t)fault.position + mark);
    }
    if (!json_is_object(message->json)) {
        return inbox_fail(message, "malformed_json", "the message must be one JSON object");
    }
    message->event = read_identifier(message, "event", "missing_event", "unknown_event");
    return message->event != NULL;
}

const uint8_t *inbox_message_digest(struct inbox_message *message)
{
    if (message->digest[0] == 0) {
        u128 digest = json_digest(message->json);
        message->digest[0] = DIGEST_VERSION;
        memcpy(message->digest + 1, &digest, sizeof digest);
    }
    return message->digest;
}
