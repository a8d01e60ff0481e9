#include "base/json.h"

#include <sodium.h>

#include "base/assert.h"
#include "base/memory.h"

static int add_to_buffer(const char *text, size_t size, void *out)
{
    buffer_append(out, text, size);
    return 0;
}

void json_append(struct buffer *out, const json_t *value)
{
    ASSERT(json_dump_callback(value, add_to_buffer, out, JSON_COMPACT | JSON_ENCODE_ANY) == 0);
}

u128 json_digest(const json_t *value)
{
    struct buffer text = {0};
    u128 digest = 0;
    ASSERT(json_dump_callback(value, add_to_buffer, &text, JSON_COMPACT | JSON_SORT_KEYS) == 0);
    crypto_generichash((uint8_t *)&digest, sizeof digest, text.data, text.size, NULL, 0);
    buffer_release(&text);
    return digest;
}

json_t *json_message(const char *text)
{
    json_t *string = json_string(text);
    if (string == NULL) {
        char *ascii = memory_copy_text(text);
        for (char *letter = ascii; *letter != '\0'; letter++) {
            *letter = (char)((unsigned char)*letter < 0x80 ? *letter : '?');
        }
        string = json_string(ascii);
        free(ascii);
    }
    return string;
}

json_t *json_base64(const void *bytes, size_t size)
{
    size_t capacity = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
    char *encoded = sodium_bin2base64(memory_allocate(capacity), capacity, bytes, size,
                                      sodium_base64_VARIANT_ORIGINAL);
    json_t *text = json_string_nocheck(encoded);
    free(encoded);
    return text;
}
