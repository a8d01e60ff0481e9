/* The decoder. It checks the framing, then the CRC, then the meaning, so that each fault is called
 * by its own name. */
#include "brazil/brcode.h"

#include "base/memory.h"
#include "brazil/amount.h"
#include "brazil/ascii.h"
#include "brazil/brcode_fields.h"
#include "brazil/identity.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistr.h>

#define MALFORMED "brcode_malformed"
#define WRONG_LENGTH "brcode_wrong_length"
#define DUPLICATE_FIELD "brcode_duplicate_field"

enum { URL_MAX = 77, AMOUNT_LENGTH_MAX = 13 };

struct span {
    const char *start;
    size_t size; /* Zero for a field that is absent. */
};

struct decoder {
    bool counts_bytes; /* Makers disagree on whether "ã" has a length of one or two. */
    struct error *error;
    struct span fields[TAG_COUNT];
    struct span account[TAG_COUNT];
    struct span extension[TAG_COUNT];
    struct span additional[TAG_COUNT];
};

uint16_t brcode_crc(const char *bytes, size_t size)
{
    uint16_t crc = 0xFFFF;
    for (size_t index = 0; index < size; index++) {
        crc ^= (uint16_t)((uint8_t)bytes[index] << 8);
        for (int bit = 0; bit < 8; bit++) {
            crc = (uint16_t)(crc << 1 ^ (crc & 0x8000 ? 0x1021 : 0));
        }
    }
    return crc;
}

const char *brcode_kind_name(enum brcode_kind kind)
{
    static const char *const names[] = {[BRCODE_STATIC] = "static",
                                        [BRCODE_DYNAMIC] = "dynamic",
                                        [BRCODE_RECURRENCE] = "recurrence"};
    return names[kind];
}

static bool span_is(struct span span, const char *text)
{
    return span.size == strlen(text) && strncasecmp(span.start, text, span.size) == 0;
}

static size_t span_characters(struct span span)
{
    return u8_mbsnlen((const uint8_t *)span.start, span.size);
}

/* Where a value of that length ends, or NULL if it is past `end` or inside a character. */
static const char *skip_value(const struct decoder *decoder, const char *cursor, const char *end,
                              int32_t length)
{
    while (length > 0 && cursor < end) {
        int size = u8_mblen((const uint8_t *)cursor, (size_t)(end - cursor));
        cursor += size;
        length -= decoder->counts_bytes ? size : 1;
    }
    return length == 0 ? cursor : NULL;
}

static const char *split(const struct decoder *decoder, struct span text, const char *place,
                         struct span fields[static TAG_COUNT])
{
    memset(fields, 0, TAG_COUNT * sizeof *fields);
    int32_t tag = 0, length;
    for (const char *cursor = text.start; text.size > 0 && cursor < text.start + text.size;) {
        const char *end = text.start + text.size;
        int32_t previous = tag;
        if (end - cursor < FIELD_HEAD_LENGTH || !ascii_take_number(&cursor, 2, &tag) ||
            !ascii_take_number(&cursor, 2, &length)) {
            return REFUSE(decoder->error, WRONG_LENGTH,
                          "no field starts where field %02d%s says that it ends", previous, place);
        }
        const char *value_end = skip_value(decoder, cursor, end, length);
        if (length == 0 || value_end == NULL) {
            return REFUSE(decoder->error, WRONG_LENGTH,
                          "field %02d%s cannot have the length of %d that it states", tag, place,
                          length);
        }
        if (fields[tag].size > 0) {
            return REFUSE(decoder->error, DUPLICATE_FIELD, "field %02d%s appears twice", tag,
                          place);
        }
        fields[tag] = (struct span){cursor, (size_t)(value_end - cursor)};
        cursor = value_end;
    }
    return NULL;
}

/* Splits the one field in a range of tags that belongs to Pix. Other schemes' stay unread. */
static const char *split_pix(struct decoder *decoder, int first, int last, const char *place,
                             struct span fields[static TAG_COUNT])
{
    static const char opening[] = "0014" PIX_SCHEME;
    struct span found = {0};
    for (int tag = first; tag <= last; tag++) {
        struct span field = decoder->fields[tag];
        if (field.size >= strlen(opening) &&
            span_is((struct span){field.start, strlen(opening)}, opening)) {
            if (found.size > 0) {
                return REFUSE(decoder->error, DUPLICATE_FIELD,
                              "more than one of the fields %d to %d is for Pix", first, last);
            }
            found = field;
        }
    }
    return split(decoder, found, place, fields);
}

static const char *split_all(struct decoder *decoder, struct span text)
{
    const char *refusal = split(decoder, text, "", decoder->fields);
    if (refusal == NULL) {
        refusal = split_pix(decoder, TAG_ACCOUNT_FIRST, TAG_ACCOUNT_LAST, " of the Pix account",
                            decoder->account);
    }
    if (refusal == NULL) {
        refusal = split_pix(decoder, TAG_EXTENSION_FIRST, TAG_EXTENSION_LAST, " of the recurrence",
                            decoder->extension);
    }
    if (refusal == NULL) {
        refusal = split(decoder, decoder->fields[TAG_ADDITIONAL], " of the additional data",
                        decoder->additional);
    }
    return refusal;
}

static const char *check_text(struct span text, struct error *error)
{
    if (text.size > BRCODE_LENGTH_MAX * 4 || span_characters(text) > BRCODE_LENGTH_MAX) {
        return REFUSE(error, "brcode_too_long", "a BR Code has at most %d characters",
                      BRCODE_LENGTH_MAX);
    }
    if (strncmp(text.start, "0002" FORMAT_VERSION, 6) != 0) {
        return REFUSE(error, MALFORMED, "a BR Code starts with 000201");
    }
    if (u8_check((const uint8_t *)text.start, text.size) != NULL) {
        return REFUSE(error, MALFORMED, "the code is not UTF-8 text");
    }
    for (size_t index = 0; index < text.size; index++) {
        if ((uint8_t)text.start[index] < ' ' || text.start[index] == '\x7f') {
            return REFUSE(error, MALFORMED, "the code has a line break or a control character");
        }
    }
    return NULL;
}

static const char *check_crc(struct span text, struct span stated, struct error *error)
{
    if (stated.size == 0 || stated.start + stated.size != text.start + text.size) {
        return REFUSE(error, "brcode_missing_crc", "the code does not end with its CRC, field 63");
    }
    if (stated.size != CRC_LENGTH) {
        return REFUSE(error, WRONG_LENGTH, "the CRC, field 63, must have a length of 4");
    }
    char computed[CRC_LENGTH + 1];
    snprintf(computed, sizeof computed, "%04X", brcode_crc(text.start, text.size - CRC_LENGTH));
    return span_is(stated, computed)
               ? NULL
               : REFUSE(error, "brcode_wrong_crc",
                        "the CRC does not match: the code was changed or badly copied");
}

static const char *copy_texts(const struct decoder *decoder, struct brcode *code)
{
    const struct {
        struct span value;
        char *copy;
        const char *what;
        size_t length_max;
        bool required;
    } texts[] = {
        {decoder->account[TAG_KEY], code->key, "key", PIX_KEY_BYTES - 1, false},
        {decoder->account[TAG_URL], code->url, "URL", URL_MAX, false},
        {decoder->account[TAG_DESCRIPTION], code->description, "description", FIELD_LENGTH_MAX,
         false},
        {decoder->account[TAG_WITHDRAWAL], code->withdrawal_ispb, "facilitator", ISPB_BYTES - 1,
         false},
        {decoder->extension[TAG_URL], code->recurrence_url, "recurrence URL", URL_MAX, false},
        {decoder->fields[TAG_CATEGORY], code->category, "category (field 52)", 4, true},
        {decoder->fields[TAG_CURRENCY], NULL, "currency (field 53)", 3, true},
        {decoder->fields[TAG_COUNTRY], NULL, "country (field 58)", 2, true},
        {decoder->fields[TAG_NAME], code->name, "name (field 59)", BRCODE_NAME_MAX, true},
        {decoder->fields[TAG_CITY], code->city, "city (field 60)", BRCODE_CITY_MAX, true},
        {decoder->fields[TAG_POSTAL_CODE], code->postal_code, "postal code", FIELD_LENGTH_MAX,
         false},
        {decoder->additional[TAG_TXID], code->txid, "txid", BRCODE_TXID_MAX, false},
    };
    for (size_t index = 0; index < COUNT_OF(texts); index++) {
        struct span value = texts[index].value;
        if (value.size == 0 && texts[index].required) {
            return REFUSE(decoder->error, MISSING_FIELD, "the code has no %s", texts[index].what);
        }
        if (span_characters(value) > texts[index].length_max) {
            return REFUSE(decoder->error, FIELD_TOO_LONG, "the %s has more than %zu characters",
                          texts[index].what, texts[index].length_max);
        }
        if (value.size > 0 && texts[index].copy != NULL) {
            memcpy(texts[index].copy, value.start, value.size);
        }
    }
    if (strcmp(code->txid, NO_TXID) == 0) {
        code->txid[0] = '\0';
    }
    return NULL;
}

/* Unlike the API's amounts, a code's may leave out decimals: "10", "10." and "10.5". */
static bool read_amount(struct span value, int64_t *units)
{
    if (value.size > AMOUNT_LENGTH_MAX) {
        return false;
    }
    char text[AMOUNT_LENGTH_MAX + sizeof ".00"] = "";
    char *end = mempcpy(text, value.start, value.size);
    const char *point = strchr(text, '.');
    if (point == NULL) {
        point = end;
        *end++ = '.';
    }
    while (end - point < 3) {
        *end++ = '0';
    }
    return amount_parse(text, units);
}

/* A host and a path. The connector will fetch it, so it names no scheme and no user. */
static bool is_location(const char *url)
{
    for (const char *cursor = url; *cursor != '\0'; cursor++) {
        if (!isalnum((unsigned char)*cursor) && strchr("-._~/:%?=&+", *cursor) == NULL) {
            return false;
        }
    }
    return url[0] == '\0' || (isalnum((unsigned char)url[0]) && strstr(url, ":/") == NULL);
}

static const char *read_meaning(const struct decoder *decoder, struct brcode *code)
{
    struct error *error = decoder->error;
    struct span initiation = decoder->fields[TAG_INITIATION], amount = decoder->fields[TAG_AMOUNT];
    if (!span_is(decoder->fields[TAG_CURRENCY], CURRENCY_REAL)) {
        return REFUSE(error, INVALID_FIELD, "the currency is not the real, 986");
    }
    if (!span_is(decoder->fields[TAG_COUNTRY], COUNTRY_BRAZIL)) {
        return REFUSE(error, INVALID_FIELD, "the country is not BR");
    }
    if (ascii_count_digits(code->category) != 4) {
        return REFUSE(error, INVALID_FIELD, "the category is not 4 digits");
    }
    code->single_use = span_is(initiation, "12");
    if (initiation.size > 0 && !code->single_use && !span_is(initiation, "11")) {
        return REFUSE(error, INVALID_FIELD, "field 01 is neither 11 (reusable) nor 12 (one use)");
    }
    if (amount.size > 0 && !read_amount(amount, &code->amount_units)) {
        return REFUSE(error, INVALID_AMOUNT,
                      "the amount is not reais with a point and at most two decimals");
    }
    if (!is_location(code->url) || !is_location(code->recurrence_url)) {
        return REFUSE(error, INVALID_FIELD, "the URL is not a host and a path, without a scheme");
    }
    if (code->key[0] != '\0' && code->url[0] != '\0') {
        return REFUSE(error, INVALID_FIELD, "the code has both a key and a URL");
    }
    if (code->key[0] == '\0' && code->url[0] == '\0' && code->recurrence_url[0] == '\0') {
        return REFUSE(error, MISSING_FIELD, "the code has neither a key nor a URL");
    }
    code->kind = code->key[0] != '\0'   ? BRCODE_STATIC
                 : code->url[0] != '\0' ? BRCODE_DYNAMIC
                                        : BRCODE_RECURRENCE;
    return NULL;
}

const char *brcode_decode(const char *text, struct brcode *code, struct error *error)
{
    *code = (struct brcode){0};
    size_t size = ascii_trim(&text);
    struct span whole = {text, size};
    const char *refusal = check_text(whole, error);
    if (refusal != NULL) {
        return refusal;
    }
    struct decoder decoder = {.error = error};
    refusal = split_all(&decoder, whole);
    if (refusal != NULL || decoder.fields[TAG_CRC].size == 0) {
        decoder.counts_bytes = true;
        refusal = split_all(&decoder, whole);
    }
    if (refusal == NULL) {
        refusal = check_crc(whole, decoder.fields[TAG_CRC], error);
    }
    if (refusal == NULL && decoder.account[TAG_SCHEME].size == 0) {
        refusal = REFUSE(error, "brcode_not_pix", "the code has no account of " PIX_SCHEME);
    }
    if (refusal == NULL) {
        refusal = copy_texts(&decoder, code);
    }
    return refusal != NULL ? refusal : read_meaning(&decoder, code);
}
