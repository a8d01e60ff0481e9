/* Words of HTTP that every version shares. */
#pragma once

#include <string.h>

enum { HTTP_DATE_LENGTH = 29 };

/* The phrase for a status, such as "Not Found". */
const char *http_reason(int status);

/* The present, for a Date header. Valid until the next call; for the loop thread only. */
const char *http_date(void);

/* Whether `length` bytes, such as a field's name, are this string literal. */
#define HTTP_IS(bytes, length, literal)                                                            \
    ((length) == sizeof(literal) - 1 && memcmp(bytes, literal, length) == 0)
