/* What lastro needs of JSON values beyond jansson. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/u128.h"

/* Appends the value in compact form. */
void json_append(struct buffer *out, const json_t *value);

/* A hash of the content, whatever its spacing and key order. Records store it: it cannot change. */
u128 json_digest(const json_t *value);

/* A new string, for a message that may quote anything. If the text is not UTF-8, all that is not
 * ASCII becomes "?". */
json_t *json_message(const char *text);

/* A new string: the bytes in Base64. */
json_t *json_base64(const void *bytes, size_t size);

/* The object's member, or NULL unless that is a string. The object may be NULL. */
static inline const char *json_text_of(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}
