/* Structured logs: one JSON object a line on standard error, safe to call from any thread.
 *
 *     LOG(LOG_WARNING, "session_died", LOG_TEXT("lane", name), LOG_NUMBER("generation", 3));
 *
 * Values are escaped, so outside text cannot forge a line. Never pass a secret or a tax id. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR, LOG_OFF };

struct log_field {
    const char *key;
    const char *text; /* NULL for a number. */
    uint64_t number;
};

#define LOG_TEXT(name, value) ((struct log_field){.key = (name), .text = (value)})
#define LOG_NUMBER(name, value) ((struct log_field){.key = (name), .number = (uint64_t)(value)})
#define LOG(level, event, ...)                                                                     \
    log_write(level, event, (const struct log_field[]){__VA_ARGS__, {.key = NULL}})

/* `fields` ends with a NULL key, or is NULL. */
void log_write(enum log_level level, const char *event, const struct log_field *fields);

/* Sets the lowest level that is written, before any thread starts. False for an unknown name. */
bool log_set_level(const char *name);
