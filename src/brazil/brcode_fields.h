/* The layout of a BR Code, which its decoder and encoder share. */
#pragma once

#define PIX_SCHEME "br.gov.bcb.pix"
#define FORMAT_VERSION "01"
#define CURRENCY_REAL "986"
#define COUNTRY_BRAZIL "BR"
#define NO_TXID "***"

#define MISSING_FIELD "brcode_missing_field"
#define FIELD_TOO_LONG "brcode_field_too_long"
#define INVALID_FIELD "brcode_invalid_field"
#define INVALID_AMOUNT "brcode_invalid_amount"

/* Describes a refusal and gives its code. */
#define REFUSE(error, code, ...) (error_set(error, __VA_ARGS__), code)

enum { FIELD_HEAD_LENGTH = 4, FIELD_LENGTH_MAX = 99, CRC_LENGTH = 4 };

enum {
    TAG_FORMAT = 0,
    TAG_INITIATION = 1,
    TAG_ACCOUNT_FIRST = 26,
    TAG_ACCOUNT_LAST = 51,
    TAG_CATEGORY = 52,
    TAG_CURRENCY = 53,
    TAG_AMOUNT = 54,
    TAG_COUNTRY = 58,
    TAG_NAME = 59,
    TAG_CITY = 60,
    TAG_POSTAL_CODE = 61,
    TAG_ADDITIONAL = 62,
    TAG_CRC = 63,
    TAG_EXTENSION_FIRST = 80,
    TAG_EXTENSION_LAST = 99,
    TAG_COUNT = 100,
};

/* Inside an account or an extension. */
enum { TAG_SCHEME = 0, TAG_KEY = 1, TAG_DESCRIPTION = 2, TAG_WITHDRAWAL = 3, TAG_URL = 25 };

/* Inside the additional data. */
enum { TAG_TXID = 5 };
