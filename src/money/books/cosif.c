#include "money/books/cosif.h"

#include <string.h>

#include "base/assert.h"
#include "money/chart.h"

enum { CODE_LENGTH_MIN = 7, CODE_LENGTH_MAX = 32 };

#define SEPARATORS ", \t\r\n"

static bool is_account(const char *name, size_t length)
{
    for (int64_t account = 0; account > -CHART_ACCOUNTS_MAX; account--) {
        const char *known = chart_book_name(account);
        if (known != NULL && strlen(known) == length && memcmp(known, name, length) == 0) {
            return true;
        }
    }
    return false;
}

static bool read_pair(json_t *map, const char **text, struct error *error)
{
    const char *name = *text;
    int length = (int)strcspn(name, "=" SEPARATORS);
    const char *code = name + length + strspn(name + length, "= ");
    size_t code_length = strcspn(code, SEPARATORS);
    *text = code + code_length;
    if (!is_account(name, (size_t)length)) {
        return error_set(error, "COSIF_ACCOUNTS: \"%.*s\" is not an account of the books", length,
                         name);
    }
    if (json_object_getn(map, name, (size_t)length) != NULL) {
        return error_set(error, "COSIF_ACCOUNTS: %.*s is given twice", length, name);
    }
    if (code_length < CODE_LENGTH_MIN || code_length > CODE_LENGTH_MAX ||
        strspn(code, "0123456789.-") != code_length) {
        return error_set(error,
                         "COSIF_ACCOUNTS: the code of %.*s must be 7 to 32 digits, dots and dashes",
                         length, name);
    }
    json_object_setn_new(map, name, (size_t)length, json_stringn(code, code_length));
    return true;
}

static json_t *read_map(const char *text, struct error *error)
{
    json_t *map = json_object();
    while (text != NULL && *(text += strspn(text, SEPARATORS)) != '\0') {
        if (!read_pair(map, &text, error)) {
            json_decref(map);
            return NULL;
        }
    }
    return map;
}

bool cosif_check(const char *setting, struct error *error)
{
    json_t *map = read_map(setting, error);
    bool is_read = map != NULL;
    json_decref(map);
    return is_read;
}

json_t *cosif_map(const char *setting)
{
    struct error error;
    json_t *map = read_map(setting, &error);
    ASSERT(map != NULL);
    return map;
}

const char *cosif_code(const json_t *map, int64_t account)
{
    return json_string_value(json_object_get(map, chart_book_name(account)));
}
