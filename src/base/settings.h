/* Reads the settings table from flags, then the environment, then a file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/settings_table.h"
#include "base/u128.h"

#define SETTINGS_TEXT_FIELD(field, ...) const char *field; /* NULL when unset. */
#define SETTINGS_NUMBER_FIELD(field, ...) uint64_t field;
#define SETTINGS_ID_FIELD(field, ...) u128 field;
#define SETTINGS_SWITCH_FIELD(field, ...) bool field;

enum { SETTINGS_WORDS_MAX = 3 };

struct settings {
    SETTINGS_TABLE(SETTINGS_TEXT_FIELD, SETTINGS_NUMBER_FIELD, SETTINGS_ID_FIELD,
                   SETTINGS_SWITCH_FIELD)
    const char *words[SETTINGS_WORDS_MAX]; /* With SETTINGS_CLIENT: what is not an option. */
    int word_count;
    struct arena arena; /* Owns the text that came from the file. */
};

/* Fills `settings`. Rows outside `groups` keep their defaults. `arguments` are the words after
 * the command's name. Call settings_release() afterwards, even on failure. */
bool settings_load(struct settings *settings, unsigned groups, int argument_count,
                   char *const *arguments, struct error *error);

typedef void settings_mistyped_visitor(const void *context, const char *typed, const char *meant);

/* Visits each variable of the environment that looks like a slip for an unset one of `groups`. */
void settings_find_mistyped(unsigned groups, settings_mistyped_visitor *visit, const void *context);

void settings_release(struct settings *settings);

/* Describes the rows of `groups`, for --help. */
void settings_print_help(unsigned groups, FILE *out);
