/* An error for a person to read: what failed, why and, where known, what to do about it. */
#pragma once

#include <stdbool.h>

struct error {
    char message[768];
};

/* Always returns false, so that a failing function can end with `return error_set(...)`. */
__attribute__((format(printf, 2, 3))) bool error_set(struct error *error, const char *format, ...);
