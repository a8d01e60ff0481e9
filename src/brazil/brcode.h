/* BR Code, the text behind a Pix QR code and "Pix copia e cola": fields of a two-digit tag, a
 * two-digit length and a value, closed by a CRC.
 *
 * Decoding and encoding return NULL, or a stable code for the API, with a sentence in `error` that
 * never quotes the input. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    BRCODE_LENGTH_MAX = 512,
    BRCODE_TEXT_BYTES = BRCODE_LENGTH_MAX + 1,
    BRCODE_NAME_MAX = 25,
    BRCODE_CITY_MAX = 15,
    BRCODE_TXID_MAX = 25,
    BRCODE_VALUE_BYTES = 99 * 4 + 1, /* The longest value, in the widest characters. */
};

enum brcode_kind {
    BRCODE_STATIC,     /* Has a key. */
    BRCODE_DYNAMIC,    /* Has a URL. What is fetched from it overrules the amount and txid here. */
    BRCODE_RECURRENCE, /* Only offers Pix Automático: there is nothing to pay. */
};

/* Texts are UTF-8 without control characters, and empty where the code has none. The key and txid
 * are as the code spells them: whoever pays checks them as for any other payment. */
struct brcode {
    enum brcode_kind kind;
    bool single_use;
    int64_t amount_units; /* Zero when the payer chooses. */
    char key[BRCODE_VALUE_BYTES];
    char url[BRCODE_VALUE_BYTES]; /* Without a scheme, like the next. */
    char recurrence_url[BRCODE_VALUE_BYTES];
    char description[BRCODE_VALUE_BYTES];
    char withdrawal_ispb[BRCODE_VALUE_BYTES]; /* The facilitator of a Pix Saque. */
    char category[BRCODE_VALUE_BYTES];        /* The merchant's; "0000" for none. */
    char name[BRCODE_VALUE_BYTES];
    char city[BRCODE_VALUE_BYTES];
    char postal_code[BRCODE_VALUE_BYTES];
    char txid[BRCODE_VALUE_BYTES]; /* Empty for "***". */
};

/* Blanks around the text are ignored. Refuses with:
 *
 *     brcode_malformed        not a BR Code at all, or not text
 *     brcode_too_long         more than 512 characters
 *     brcode_wrong_length     a field's length does not fit what follows it
 *     brcode_missing_crc      the last field is not the CRC
 *     brcode_wrong_crc
 *     brcode_duplicate_field
 *     brcode_missing_field
 *     brcode_field_too_long   such as a name of more than 25 characters
 *     brcode_invalid_field    such as another currency, or both a key and a URL
 *     brcode_invalid_amount
 *     brcode_not_pix          a code of some other payment scheme */
const char *brcode_decode(const char *text, struct brcode *code, struct error *error);

/* "static", "dynamic" or "recurrence". */
const char *brcode_kind_name(enum brcode_kind kind);

struct brcode_request {
    const char *key; /* As people type it. */
    const char *name;
    const char *city;
    const char *txid;        /* Optional: up to 25 letters or digits. */
    const char *description; /* Optional. It shares 73 characters with the key. */
    int64_t amount_units;    /* Zero lets the payer choose. */
    bool shorten;            /* Cut a long name or city to fit, instead of refusing it. */
};

/* Writes a static code, in ASCII: accents are removed. Refuses with brcode_missing_field,
 * brcode_field_too_long, brcode_invalid_field or brcode_invalid_amount. */
const char *brcode_encode(const struct brcode_request *request, char text[static BRCODE_TEXT_BYTES],
                          struct error *error);

/* CRC-16 with the polynomial 0x1021, from 0xFFFF. */
uint16_t brcode_crc(const char *bytes, size_t size);

/* Each appends the QR code, black on white with its margin, of a text that brcode_encode wrote. */
void brcode_draw_svg(const char *text, struct buffer *image);
void brcode_draw_png(const char *text, struct buffer *image);
