/* Reading the members of a request or a rail event. A member that is null counts as absent. Each
 * function is false after denying with missing_field or invalid_field, naming the member. */
#pragma once

#include <jansson.h>

#include "brazil/identity.h"
#include "money/denial.h"

enum { NAME_CHARACTERS_MAX = 140, DESCRIPTION_CHARACTERS_MAX = 140 };

struct fields {
    const json_t *object;
    const char *prefix; /* Such as "creditor.", or "". */
    struct denial *denial;
};

enum presence { OPTIONAL, REQUIRED };

/* The member, or NULL. */
json_t *fields_get(const struct fields *fields, const char *name);

/* Denies with `complaint`, such as "must be a date". */
bool fields_refuse(const struct fields *fields, const char *name, const char *complaint);

/* That it has no members but these, which are separated by spaces. */
bool fields_allow(const struct fields *fields, const char *names);

/* `inner->prefix` is the caller's to set. */
bool fields_object(const struct fields *fields, const char *name, struct fields *inner);

/* Not blank, and with no control characters. NULL if it is optional and absent. */
bool fields_text(const struct fields *fields, const char *name, enum presence presence,
                 size_t characters_max, const char **text);

/* With one of the readers of brazil/identity.h. Empty if it is optional and absent. */
bool fields_wire_form(const struct fields *fields, const char *name, enum presence presence,
                      const char *(*read)(const char *text, char *wire), char *wire);

/* Zero if it is optional and absent. */
bool fields_id(const struct fields *fields, const char *name, enum presence presence, u128 *id);

/* `name` in reais or NAME_centavos, above zero. Zero if it is optional and absent. */
bool fields_amount(const struct fields *fields, const char *name, enum presence presence,
                   int64_t *units);

/* One of two words, which is required. */
bool fields_either(const struct fields *fields, const char *name, const char *first,
                   const char *second, bool *is_first);

/* Leaves `*value` alone if it is absent. */
bool fields_boolean(const struct fields *fields, const char *name, bool *value);

/* Hashes the caller's Idempotency-Key, which may be NULL, within the scope of its principal. */
bool fields_idempotency_key(const char *principal, const char *header, u128 *key,
                            struct denial *denial);

/* For a wire form, or any text that is empty where there is none: NULL for that. */
static inline const char *unless_empty(const char *text)
{
    return text[0] != '\0' ? text : NULL;
}
