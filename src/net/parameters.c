#include "net/parameters.h"

#include <sodium.h>

#include "net/router.h"

/* NULL unless it decodes to UTF-8 without NUL. */
static json_t *decode(const char *text, size_t length, char plus)
{
    struct buffer decoded = {0};
    uint8_t *next = buffer_reserve(&decoded, length);
    bool valid = true;
    for (size_t i = 0; valid && i < length; i++, next++) {
        *next = (uint8_t)(text[i] == '+' ? plus : text[i]);
        if (text[i] == '%') {
            valid = length - i > 2 &&
                    sodium_hex2bin(next, 1, text + i + 1, 2, NULL, NULL, NULL) == 0 && *next != 0;
            i += 2;
        }
    }
    json_t *value =
        valid ? json_stringn((char *)decoded.data, (size_t)(next - decoded.data)) : NULL;
    buffer_release(&decoded);
    return value;
}

static bool add(json_t *parameters, const char *name, size_t length, json_t *value,
                struct error *error)
{
    if (json_object_getn(parameters, name, length) != NULL) {
        json_decref(value);
        return error_set(error, "%.*s is given twice", (int)length, name);
    }
    return json_object_setn_new(parameters, name, length, value) == 0 ||
           error_set(error, "%.*s must be percent-encoded UTF-8, without NUL", (int)length, name);
}

static bool is_listed(const char *names, const char *name, size_t length)
{
    for (; *names != '\0'; names += strspn(names, " ")) {
        size_t listed_length = strcspn(names, " ");
        if (listed_length == length && memcmp(names, name, length) == 0) {
            return true;
        }
        names += listed_length;
    }
    return false;
}

static bool read_path(json_t *parameters, const char *pattern, const char *path,
                      struct error *error)
{
    while (*pattern++ == '/' && *path++ == '/') {
        size_t pattern_length = strcspn(pattern, "/");
        size_t length = strcspn(path, "/");
        if (*pattern == '{' &&
            !add(parameters, pattern + 1, pattern_length - 2, decode(path, length, '+'), error)) {
            return false;
        }
        pattern += pattern_length;
        path += length;
    }
    return true;
}

static bool read_query(json_t *parameters, const char *query, const char *names,
                       struct error *error)
{
    while (*(query += strspn(query, "&")) != '\0') {
        size_t length = strcspn(query, "&=");
        const char *value = query + length + (query[length] == '=');
        size_t value_length = strcspn(value, "&");
        if (!is_listed(names, query, length)) {
            return error_set(error, "unknown query parameter \"%.*s\"; this route takes: %s",
                             length < 64 ? (int)length : 64, query, *names ? names : "none");
        }
        if (!add(parameters, query, length, decode(value, value_length, ' '), error)) {
            return false;
        }
        query = value + value_length;
    }
    return true;
}

json_t *exchange_parameters(const struct exchange *exchange, const char *query_names,
                            struct error *error)
{
    json_t *parameters = json_object();
    if (read_path(parameters, exchange->route->path, exchange->path, error) &&
        (exchange->query == NULL ||
         read_query(parameters, exchange->query, query_names != NULL ? query_names : "", error))) {
        return parameters;
    }
    json_decref(parameters);
    return NULL;
}
