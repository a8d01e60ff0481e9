#include "money/fields.h"

#include <unistr.h>

#include "base/assert.h"
#include "brazil/amount.h"
#include "money/ids.h"

enum { KEY_BYTES_MAX = 255, WIRE_CHARACTERS_MAX = 128 };

json_t *fields_get(const struct fields *fields, const char *name)
{
    json_t *value = json_object_get(fields->object, name);
    return json_is_null(value) ? NULL : value;
}

bool fields_refuse(const struct fields *fields, const char *name, const char *complaint)
{
    return deny(fields->denial, 422, "invalid_field", "%s%s %s", fields->prefix, name, complaint);
}

static bool allow_absence(const struct fields *fields, const char *name, enum presence presence)
{
    return presence == OPTIONAL ||
           deny(fields->denial, 422, "missing_field", "%s%s is missing", fields->prefix, name);
}

static bool is_listed(const char *names, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = names; *at != '\0'; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (size == length && memcmp(at, name, size) == 0) {
            return true;
        }
        at += size;
    }
    return false;
}

bool fields_allow(const struct fields *fields, const char *names)
{
    json_t *object = (json_t *)fields->object;
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        if (!is_listed(names, name)) {
            return deny(fields->denial, 422, "invalid_field", "%s%.40s is not one of: %s",
                        fields->prefix, name, names);
        }
    }
    return true;
}

bool fields_object(const struct fields *fields, const char *name, struct fields *inner)
{
    inner->object = fields_get(fields, name);
    inner->denial = fields->denial;
    if (inner->object == NULL) {
        return allow_absence(fields, name, REQUIRED);
    }
    return json_is_object(inner->object) || fields_refuse(fields, name, "must be an object");
}

bool fields_text(const struct fields *fields, const char *name, enum presence presence,
                 size_t characters_max, const char **text)
{
    const json_t *value = fields_get(fields, name);
    *text = json_string_value(value);
    if (*text == NULL) {
        return value == NULL ? allow_absence(fields, name, presence)
                             : fields_refuse(fields, name, "must be a string");
    }
    if ((*text)[strspn(*text, " ")] == '\0') {
        *text = NULL;
        return presence == OPTIONAL || fields_refuse(fields, name, "is blank");
    }
    for (const unsigned char *at = (const unsigned char *)*text; *at != '\0'; at++) {
        if (*at < ' ' || *at == 0x7f) {
            return fields_refuse(fields, name, "has a control character");
        }
    }
    return u8_mbsnlen((const uint8_t *)*text, strlen(*text)) <= characters_max ||
           deny(fields->denial, 422, "invalid_field", "%s%s has more than %zu characters",
                fields->prefix, name, characters_max);
}

bool fields_wire_form(const struct fields *fields, const char *name, enum presence presence,
                      const char *(*read)(const char *text, char *wire), char *wire)
{
    const char *text = NULL;
    wire[0] = '\0';
    if (!fields_text(fields, name, presence, WIRE_CHARACTERS_MAX, &text)) {
        return false;
    }
    const char *complaint = text != NULL ? read(text, wire) : NULL;
    return complaint == NULL || fields_refuse(fields, name, complaint);
}

bool fields_id(const struct fields *fields, const char *name, enum presence presence, u128 *id)
{
    const json_t *value = fields_get(fields, name);
    *id = 0;
    if (value == NULL) {
        return allow_absence(fields, name, presence);
    }
    return (id_parse(json_string_value(value), id) && *id != 0) ||
           fields_refuse(fields, name, "must be an id, which has the form of a UUID");
}

bool fields_amount(const struct fields *fields, const char *name, enum presence presence,
                   int64_t *units)
{
    char other_name[64];
    stpcpy(stpcpy(other_name, name), "_centavos");
    const json_t *reais = fields_get(fields, name);
    const json_t *centavos = fields_get(fields, other_name);
    *units = 0;
    if (reais == NULL && centavos == NULL) {
        return allow_absence(fields, name, presence);
    }
    if (reais != NULL && centavos != NULL) {
        return fields_refuse(fields, other_name, "cannot be given with an amount in reais");
    }
    if (reais != NULL) {
        return (json_is_string(reais) && amount_parse(json_string_value(reais), units) &&
                *units > 0) ||
               fields_refuse(fields, name,
                             "must be a string in reais with two decimals, from \"0.01\" to "
                             "\"9999999999.99\"");
    }
    return (amount_from_centavos((struct centavos){json_integer_value(centavos)}, units) &&
            *units > 0) ||
           fields_refuse(fields, other_name, "must be a whole number from 1 to 999999999999");
}

bool fields_either(const struct fields *fields, const char *name, const char *first,
                   const char *second, bool *is_first)
{
    const char *text = NULL;
    if (!fields_text(fields, name, REQUIRED, WIRE_CHARACTERS_MAX, &text)) {
        return false;
    }
    ASSERT(text != NULL);
    *is_first = strcmp(text, first) == 0;
    return *is_first || strcmp(text, second) == 0 ||
           deny(fields->denial, 422, "invalid_field", "%s%s must be %s or %s", fields->prefix, name,
                first, second);
}

bool fields_boolean(const struct fields *fields, const char *name, bool *value)
{
    const json_t *given = fields_get(fields, name);
    if (json_is_boolean(given)) {
        *value = json_is_true(given);
    }
    return given == NULL || json_is_boolean(given) ||
           fields_refuse(fields, name, "must be true or false");
}

bool fields_idempotency_key(const char *principal, const char *header, u128 *key,
                            struct denial *denial)
{
    if (header == NULL || header[0] == '\0' || strlen(header) > KEY_BYTES_MAX) {
        return deny(denial, 400, "idempotency_key_required",
                    "this call needs an Idempotency-Key header of 1 to %d bytes, which makes it "
                    "safe to repeat",
                    KEY_BYTES_MAX);
    }
    *key = id_hash(principal, header);
    return true;
}
