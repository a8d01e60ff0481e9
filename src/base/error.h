/* An error for a person to read: what failed, why and, where known, what to do about it. */
#pragma once

#include <stdbool.h>

struct error {
    char message[768];
    bool is_usage; /* Nothing clears it, so whoever reads it starts with a zeroed error. */
};

/* Always returns false, so that a failing function can end with `return error_set(...)`. */
__attribute__((format(printf, 2, 3))) bool error_set(struct error *error, const char *format, ...);

/* The same, for a setting that is missing or malformed, with which no later try can succeed. */
#define error_set_usage(error, ...) error_set(error_mark_usage(error), __VA_ARGS__)

static inline struct error *error_mark_usage(struct error *error)
{
    error->is_usage = true;
    return error;
}
