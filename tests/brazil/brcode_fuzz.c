/* BR Codes: what decodes is text, and what can then be encoded decodes to the same payment. */
#include <stdlib.h>
#include <unistr.h>

#include "base/assert.h"
#include "brazil/brcode.h"
#include "brazil/identity.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_encoding(const struct brcode *code)
{
    struct brcode_request request = {code->key,      code->name,        code->city,
                                     code->txid,     code->description, code->amount_units,
                                     .shorten = true};
    char text[BRCODE_TEXT_BYTES], key[PIX_KEY_BYTES];
    struct brcode again;
    struct error error;
    if (brcode_encode(&request, text, &error) == NULL) {
        ASSERT(brcode_decode(text, &again, &error) == NULL);
        ASSERT(pix_key_read(code->key, key) == NULL && strcmp(again.key, key) == 0);
        ASSERT(again.amount_units == code->amount_units && strcmp(again.txid, code->txid) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct brcode code;
    struct error error;
    char *raw = strndup((const char *)data, size);
    brcode_decode(raw, &code, &error);

    /* With a right CRC, so that the fuzzer gets past it. */
    struct buffer text = {0};
    buffer_format(&text, "%s6304", raw);
    buffer_format(&text, "%04X", brcode_crc((const char *)text.data, text.size));
    if (brcode_decode((const char *)text.data, &code, &error) == NULL) {
        ASSERT(code.name[0] != '\0' && u8_check((uint8_t *)code.name, strlen(code.name)) == NULL);
        ASSERT(code.amount_units >= 0 && code.amount_units % 100 == 0);
        ASSERT((code.kind == BRCODE_STATIC) == (code.key[0] != '\0'));
        check_encoding(&code);
    }
    buffer_release(&text);
    free(raw);
    return 0;
}
