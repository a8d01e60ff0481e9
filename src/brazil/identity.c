#include "brazil/identity.h"

#include "base/memory.h"
#include "brazil/ascii.h"

#include <string.h>

enum {
    PHONE_DIGITS_MIN = 3,
    PHONE_DIGITS_MAX = 16,
    DOMAIN_LABEL_MAX = 63,
    RANDOM_KEY_DIGITS = 32,
};

/* Copies the letters, in upper case, and the digits, leaving out the given punctuation. Returns how
 * many: `size` if they do not fit, and 0 if there is any other character. */
static size_t compact(const char *text, const char *punctuation, char *result, size_t size)
{
    size_t length = 0;
    for (; *text != '\0'; text++) {
        if (!isalnum((unsigned char)*text)) {
            if (strchr(punctuation, *text) == NULL) {
                length = 0;
                break;
            }
        } else if (length + 1 < size) {
            result[length++] = (char)toupper((unsigned char)*text);
        } else {
            result[length] = '\0';
            return size;
        }
    }
    result[length] = '\0';
    return length;
}

const char *tax_id_read_shape(const char *text, char tax_id[static TAX_ID_BYTES])
{
    size_t length = compact(text, "./-" ASCII_BLANKS, tax_id, TAX_ID_BYTES);
    if ((length == CPF_LENGTH && ascii_count_digits(tax_id) == CPF_LENGTH) ||
        (length == CNPJ_LENGTH && ascii_count_digits(tax_id + CNPJ_LENGTH - 2) == 2)) {
        return NULL;
    }
    return "is neither a CPF (11 digits) nor a CNPJ (12 digits or letters, then 2 digits)";
}

/* The digit that follows the first `length` characters. */
static char check_digit(const char *tax_id, size_t length, int weight_max)
{
    int sum = 0;
    for (int weight = 2; length > 0; weight = weight == weight_max ? 2 : weight + 1) {
        sum += (tax_id[--length] - '0') * weight;
    }
    return (char)(sum % 11 < 2 ? '0' : '0' + 11 - sum % 11);
}

const char *tax_id_read(const char *text, char tax_id[static TAX_ID_BYTES])
{
    const char *problem = tax_id_read_shape(text, tax_id);
    if (problem != NULL) {
        return problem;
    }
    size_t length = strlen(tax_id);
    int weight_max = length == CPF_LENGTH ? 11 : 9;
    if (tax_id[length - 2] != check_digit(tax_id, length - 2, weight_max) ||
        tax_id[length - 1] != check_digit(tax_id, length - 1, weight_max)) {
        return "has wrong check digits";
    }
    /* These pass the arithmetic, but are never issued. */
    return memcmp(tax_id, tax_id + 1, length - 1) == 0 ? "is one digit repeated" : NULL;
}

bool tax_id_is_individual(const char *tax_id)
{
    return strlen(tax_id) == CPF_LENGTH;
}

const char *ispb_read(const char *text, char ispb[static ISPB_BYTES])
{
    return compact(text, "." ASCII_BLANKS, ispb, ISPB_BYTES) == ISPB_BYTES - 1
               ? NULL
               : "is not 8 digits or letters, leading zeros included";
}

const char *branch_read(const char *text, char branch[static BRANCH_BYTES])
{
    /* No punctuation is dropped: in "123-4" the 4 is a check digit, and no part of the branch. */
    size_t length = ascii_trim(&text);
    int32_t number;
    if (length == 0 || length >= BRANCH_BYTES || !ascii_take_number(&text, length, &number)) {
        return "is not 1 to 4 digits, without a check digit";
    }
    *ascii_put_number(branch, BRANCH_BYTES - 1, number) = '\0';
    return NULL;
}

const char *account_number_read(const char *text, char number[static ACCOUNT_NUMBER_BYTES])
{
    size_t length = compact(text, ".-" ASCII_BLANKS, number, ACCOUNT_NUMBER_BYTES);
    return length > 0 && length < ACCOUNT_NUMBER_BYTES ? NULL : "is not 1 to 20 digits or letters";
}

const char *account_number_significant(const char *number)
{
    while (number[0] == '0' && number[1] != '\0') {
        number++;
    }
    return number;
}

const char *account_type_find(const char *text)
{
    static const char *const types[] = {"CACC", "SVGS", "TRAN", "SLRY", "OTHR"};
    char code[sizeof "CACC"];
    if (compact(text, ASCII_BLANKS, code, sizeof code) == sizeof code - 1) {
        for (size_t index = 0; index < COUNT_OF(types); index++) {
            if (strcmp(code, types[index]) == 0) {
                return types[index];
            }
        }
    }
    return NULL;
}

static bool is_domain(const char *text)
{
    do {
        const char *label = text;
        while (isalnum((unsigned char)*text) || *text == '-') {
            text++;
        }
        if (text == label || text - label > DOMAIN_LABEL_MAX || *label == '-' || text[-1] == '-') {
            return false;
        }
    } while (ascii_take(&text, '.'));
    return *text == '\0';
}

static const char *read_email(const char *text, size_t length, char key[static PIX_KEY_BYTES])
{
    if (length >= PIX_KEY_BYTES) {
        return "is an e-mail address of more than 77 characters";
    }
    for (size_t index = 0; index < length; index++) {
        key[index] = (char)tolower((unsigned char)text[index]);
    }
    key[length] = '\0';
    const char *cursor = key + strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789"
                                           ".!#$&'*+/=?^_`{|}~-");
    return cursor > key && ascii_take(&cursor, '@') && is_domain(cursor)
               ? NULL
               : "is not an e-mail address that Pix allows";
}

static const char *read_phone(const char *digits, char key[static PIX_KEY_BYTES])
{
    key[0] = '+';
    size_t length = compact(digits, "().-" ASCII_BLANKS, key + 1, PHONE_DIGITS_MAX + 1);
    return length >= PHONE_DIGITS_MIN && ascii_count_digits(key + 1) == length && key[1] != '0'
               ? NULL
               : "is not a phone number: a +, the country's code, the area's, then the number";
}

static bool read_random_key(const char *text, char key[static PIX_KEY_BYTES])
{
    char digits[RANDOM_KEY_DIGITS + 1];
    if (compact(text, "-" ASCII_BLANKS, digits, sizeof digits) != RANDOM_KEY_DIGITS ||
        strspn(digits, "0123456789ABCDEF") != RANDOM_KEY_DIGITS) {
        return false;
    }
    for (size_t index = 0; index < RANDOM_KEY_DIGITS; index++) {
        if (index == 8 || index == 12 || index == 16 || index == 20) {
            *key++ = '-';
        }
        *key++ = (char)tolower((unsigned char)digits[index]);
    }
    *key = '\0';
    return true;
}

/* One mobile number in a hundred has a CPF's check digits. "61 98888-7777" must never pay whoever
 * holds that CPF, so punctuation has to fall where a CPF's does. */
static bool is_grouped_as_cpf(const char *text, size_t length)
{
    size_t digits = 0;
    for (size_t index = 0; index < length; index++) {
        if (isdigit((unsigned char)text[index])) {
            digits++;
        } else if (digits % 3 != 0) {
            return false;
        }
    }
    return true;
}

const char *pix_key_read(const char *text, char key[static PIX_KEY_BYTES])
{
    size_t length = ascii_trim(&text);
    if (strchr(text, '@') != NULL) {
        return read_email(text, length, key);
    }
    if (text[0] == '+') {
        return read_phone(text + 1, key);
    }
    if (read_random_key(text, key)) {
        return NULL;
    }
    if (tax_id_read_shape(text, key) != NULL) {
        return "is not a CPF, CNPJ, phone number (with its +55), e-mail address or random key";
    }
    const char *problem = tax_id_read(text, key);
    if (tax_id_is_individual(key) && (problem != NULL || !is_grouped_as_cpf(text, length))) {
        return "is not a valid CPF, and a phone number needs its +55";
    }
    return problem;
}
