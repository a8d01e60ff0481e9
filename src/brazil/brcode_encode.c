/* Static codes. They are ASCII only, since banks disagree on how to count anything else. */
#include "brazil/brcode.h"

#include "brazil/accents.h"
#include "brazil/amount.h"
#include "brazil/ascii.h"
#include "brazil/brcode_fields.h"
#include "brazil/identity.h"

#include <stdio.h>
#include <stdlib.h>

enum { VALUE_BYTES = FIELD_LENGTH_MAX + 1, INPUT_BYTES_MAX = 1024 };

/* The values, as they will be written. */
struct values {
    char key[PIX_KEY_BYTES];
    char name[VALUE_BYTES];
    char city[VALUE_BYTES];
    char description[VALUE_BYTES];
    char amount[AMOUNT_TEXT_BYTES];
    const char *txid;
};

static const char *read_text(const char *text, const char *what, size_t length_max, bool shorten,
                             char value[static VALUE_BYTES], struct error *error)
{
    if (text == NULL) {
        return NULL;
    }
    if (strnlen(text, INPUT_BYTES_MAX) < INPUT_BYTES_MAX) {
        bool complete;
        char *plain = accents_remove(text, &complete);
        size_t length = strlen(plain);
        if (shorten && length > length_max) {
            length = length_max - (plain[length_max - 1] == ' ');
        }
        snprintf(value, VALUE_BYTES, "%.*s", (int)length, plain);
        free(plain);
        if (!complete) {
            return REFUSE(error, INVALID_FIELD, "the %s has a character with no ASCII form", what);
        }
        if (length <= length_max) {
            return NULL;
        }
    }
    return REFUSE(error, FIELD_TOO_LONG, "the %s has more than the %zu characters that fit", what,
                  length_max);
}

static const char *read_texts(const struct brcode_request *request, struct values *values,
                              struct error *error)
{
    size_t taken = 3 * FIELD_HEAD_LENGTH + strlen(PIX_SCHEME) + strlen(values->key);
    size_t room = taken < FIELD_LENGTH_MAX ? FIELD_LENGTH_MAX - taken : 0;
    const char *refusal = read_text(request->description, "description, beside this key,", room,
                                    false, values->description, error);
    if (refusal == NULL) {
        refusal = read_text(request->name, "name", BRCODE_NAME_MAX, request->shorten, values->name,
                            error);
    }
    if (refusal == NULL) {
        refusal = read_text(request->city, "city", BRCODE_CITY_MAX, request->shorten, values->city,
                            error);
    }
    if (refusal == NULL && (values->name[0] == '\0' || values->city[0] == '\0')) {
        refusal = REFUSE(error, MISSING_FIELD, "the code needs a %s",
                         values->name[0] == '\0' ? "name" : "city");
    }
    return refusal;
}

static const char *read_txid(const char *txid, struct values *values, struct error *error)
{
    if (txid == NULL || txid[0] == '\0' || strcmp(txid, NO_TXID) == 0) {
        values->txid = NO_TXID;
        return NULL;
    }
    for (size_t index = 0; txid[index] != '\0'; index++) {
        if (!isalnum((unsigned char)txid[index])) {
            return REFUSE(error, INVALID_FIELD, "the txid may have only letters and digits");
        }
        if (index == BRCODE_TXID_MAX) {
            return REFUSE(error, FIELD_TOO_LONG, "the txid has more than %d characters",
                          BRCODE_TXID_MAX);
        }
    }
    values->txid = txid;
    return NULL;
}

static const char *read_request(const struct brcode_request *request, struct values *values,
                                struct error *error)
{
    if (request->key == NULL) {
        return REFUSE(error, MISSING_FIELD, "the code needs a key");
    }
    const char *problem = pix_key_read(request->key, values->key);
    if (problem != NULL) {
        return REFUSE(error, INVALID_FIELD, "the key %s", problem);
    }
    if (request->amount_units != 0) {
        int64_t units;
        amount_format(request->amount_units, values->amount);
        if (!amount_parse(values->amount, &units)) {
            return REFUSE(error, INVALID_AMOUNT,
                          "the amount is not whole centavos from 0.01 to 9999999999.99");
        }
    }
    const char *refusal = read_txid(request->txid, values, error);
    return refusal != NULL ? refusal : read_texts(request, values, error);
}

/* Leaves out a field that is empty. */
static char *put_field(char *end, int32_t tag, const char *value)
{
    if (value[0] == '\0') {
        return end;
    }
    end = ascii_put_number(end, 2, tag);
    end = ascii_put_number(end, 2, (int32_t)strlen(value));
    return stpcpy(end, value);
}

const char *brcode_encode(const struct brcode_request *request, char text[static BRCODE_TEXT_BYTES],
                          struct error *error)
{
    struct values values = {0};
    const char *refusal = read_request(request, &values, error);
    if (refusal != NULL) {
        return refusal;
    }
    char account[VALUE_BYTES] = "", additional[VALUE_BYTES] = "";
    char *end = put_field(account, TAG_SCHEME, PIX_SCHEME);
    end = put_field(end, TAG_KEY, values.key);
    put_field(end, TAG_DESCRIPTION, values.description);
    put_field(additional, TAG_TXID, values.txid);

    end = put_field(text, TAG_FORMAT, FORMAT_VERSION);
    end = put_field(end, TAG_ACCOUNT_FIRST, account);
    end = put_field(end, TAG_CATEGORY, "0000");
    end = put_field(end, TAG_CURRENCY, CURRENCY_REAL);
    end = put_field(end, TAG_AMOUNT, values.amount);
    end = put_field(end, TAG_COUNTRY, COUNTRY_BRAZIL);
    end = put_field(end, TAG_NAME, values.name);
    end = put_field(end, TAG_CITY, values.city);
    end = put_field(end, TAG_ADDITIONAL, additional);
    /* The CRC covers its own tag and length. */
    end = put_field(end, TAG_CRC, "0000") - CRC_LENGTH;
    snprintf(end, CRC_LENGTH + 1, "%04X", brcode_crc(text, (size_t)(end - text)));
    return NULL;
}
