#include "base/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/ini_syntax.h"
#include "base/memory.h"
#include "base/spelling.h"

enum kind { KIND_TEXT, KIND_NUMBER, KIND_ID, KIND_SWITCH };

struct row {
    enum kind kind;
    unsigned groups;
    const char *field;
    size_t offset;
    const char *variable;
    const char *fallback;
    uint64_t least;
    uint64_t most;
    const char *help;
};

#define ROW(kind, field, variable, groups, fallback, least, most, help)                            \
    {kind, groups, #field, offsetof(struct settings, field), variable, fallback, least, most, help},
#define TEXT_ROW(field, variable, groups, fallback, help)                                          \
    ROW(KIND_TEXT, field, variable, groups, fallback, 0, 0, help)
#define NUMBER_ROW(...) ROW(KIND_NUMBER, __VA_ARGS__)
#define ID_ROW(field, variable, groups, fallback, help)                                            \
    ROW(KIND_ID, field, variable, groups, fallback, 0, 0, help)
#define SWITCH_ROW(field, variable, groups, help)                                                  \
    ROW(KIND_SWITCH, field, variable, groups, NULL, 0, 0, help)

static const struct row rows[] = {SETTINGS_TABLE(TEXT_ROW, NUMBER_ROW, ID_ROW, SWITCH_ROW)};

enum {
    NAME_BYTES = SPELLING_LENGTH_MAX + 1,
    /* The environment is full of other programs' names, so only a close likeness counts. */
    VARIABLE_LETTERS_PER_SLIP = 5,
};

struct loader {
    struct settings *settings;
    unsigned groups;
    struct error *error;
    FILE *file;
    int line;
    bool failed;
    bool given[COUNT_OF(rows)];
    bool in_file[COUNT_OF(rows)];
};

static const struct row *find_row(const char *name)
{
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (spelling_is_same(name, row->field) ||
            (row->variable != NULL && spelling_is_same(name, row->variable))) {
            return row;
        }
    }
    return NULL;
}

/* The row of `groups` that `name` is likeliest to mean, or NULL. */
static const struct row *guess_row(const char *name, unsigned groups, bool with_variable)
{
    struct spelling spelling = {.typed = name};
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if ((row->groups & groups) == 0 || (with_variable && row->variable == NULL)) {
            continue;
        }
        spelling_offer(&spelling, row->field);
        if (row->variable != NULL) {
            spelling_offer(&spelling, row->variable);
        }
    }
    return spelling.meant != NULL ? find_row(spelling.meant) : NULL;
}

static const char *flag_of(const struct row *row, char flag[static NAME_BYTES])
{
    snprintf(flag, NAME_BYTES, "--%s", row->field);
    for (char *mark = strchr(flag, '_'); mark != NULL; mark = strchr(mark, '_')) {
        *mark = '-';
    }
    return flag;
}

/* `position` counts from 1. A misplaced word is not quoted, because it may be a secret. */
static bool refuse_argument(const struct loader *loader, const char *name, int position)
{
    size_t dashes = strspn(name, "-");
    if (dashes == 2 && find_row(name + dashes) != NULL) {
        return error_set(loader->error, "unknown option %s, which is another command's; see --help",
                         name);
    }
    const struct row *meant = guess_row(name + dashes, loader->groups, false);
    char advice[NAME_BYTES + 16] = "see --help";
    char flag[NAME_BYTES];
    if (meant != NULL) {
        snprintf(advice, sizeof advice, "did you mean %s?", flag_of(meant, flag));
    }
    return dashes == 2
               ? error_set(loader->error, "unknown option %s; %s", name, advice)
               : error_set(loader->error, "argument %d is not an option; %s", position, advice);
}

static bool parse_switch(const char *text, bool *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2 == 1;
            return true;
        }
    }
    return false;
}

/* `name` is how the user spelt the setting. `text` must outlive the settings. */
static bool assign(struct settings *settings, const struct row *row, const char *name,
                   const char *text, struct error *error)
{
    void *field = (char *)settings + row->offset;
    u128 number = 0;
    switch (row->kind) {
    case KIND_TEXT:
        *(const char **)field = text;
        return true;
    case KIND_NUMBER:
        if (!u128_parse(text, strlen(text), &number) || number < row->least || number > row->most) {
            return error_set(
                error, "%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
                name, row->least, row->most, text);
        }
        *(uint64_t *)field = (uint64_t)number;
        return true;
    case KIND_ID:
        return u128_parse(text, strlen(text), field) ||
               error_set(error, "%s must be a decimal number below 2^128, not \"%s\"", name, text);
    case KIND_SWITCH:
        return parse_switch(text, field) ||
               error_set(error, "%s must be true or false, not \"%s\"", name, text);
    }
    return false;
}

static bool read_flags(struct loader *loader, int count, char *const *arguments)
{
    for (int i = 0; i < count; i++) {
        const char *word = arguments[i];
        struct settings *settings = loader->settings;
        if (word[0] != '-' && (loader->groups & SETTINGS_CLIENT) != 0 &&
            settings->word_count < SETTINGS_WORDS_MAX) {
            settings->words[settings->word_count++] = word;
            continue;
        }
        char name[NAME_BYTES];
        size_t length = strcspn(word, "=");
        snprintf(name, sizeof name, "%.*s", (int)length, word);
        const struct row *row = strncmp(name, "--", 2) == 0 ? find_row(name + 2) : NULL;
        if (row == NULL || (row->groups & loader->groups) == 0) {
            return refuse_argument(loader, name, i + 1);
        }
        const char *text = "true";
        if (word[length] == '=') {
            text = word + length + 1;
        } else if (row->kind != KIND_SWITCH) {
            i++;
            text = i < count && strncmp(arguments[i], "--", 2) != 0 ? arguments[i] : "";
        }
        if (text[0] == '\0') {
            return error_set(loader->error, "%s needs a value", name);
        }
        if (!assign(settings, row, name, text, loader->error)) {
            return false;
        }
        loader->given[row - rows] = true;
    }
    return true;
}

static bool read_environment(struct loader *loader)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct row *row = &rows[i];
        if (loader->given[i] || row->variable == NULL || (row->groups & loader->groups) == 0) {
            continue;
        }
        const char *text = getenv(row->variable);
        if (text != NULL && text[0] != '\0') {
            if (!assign(loader->settings, row, row->variable, text, loader->error)) {
                return false;
            }
            loader->given[i] = true;
        }
    }
    return true;
}

/* Copies a value from the file, without the quotes that an environment file would have. NULL if
 * they are not closed. */
static const char *keep_value(struct settings *settings, const char *value)
{
    size_t length = strlen(value);
    if (value[0] == '"' || value[0] == '\'') {
        if (length < 2 || value[length - 1] != value[0]) {
            return NULL;
        }
        value++;
        length -= 2;
    }
    return arena_copy_text(&settings->arena, value, length);
}

/* What stands before a line's first = or : may be a secret, so only a likely name is quoted. */
static bool refuse_entry(const char *name, struct error *error)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_-";
    if (strpbrk(name, " \t") != NULL) {
        return error_set(error, "expected NAME = value");
    }
    const struct row *meant = guess_row(name, UINT_MAX, true);
    if (meant != NULL) {
        return error_set(error, "unknown setting %s; did you mean %s?", name, meant->variable);
    }
    return name[0] != '\0' && name[strspn(name, letters)] == '\0'
               ? error_set(error, "unknown setting %s", name)
               : error_set(error, "expected NAME = value");
}

static bool read_entry(struct loader *loader, const char *name, const char *value)
{
    static const char shell_word[] = "export";
    if (strncmp(name, shell_word, strlen(shell_word)) == 0) {
        const char *rest = name + strlen(shell_word);
        name = strspn(rest, " \t") > 0 ? rest + strspn(rest, " \t") : name;
    }
    /* Unseen, it would make another path, token or password of the value. */
    static const char no_break_space[] = "\xc2\xa0";
    if (strstr(name, no_break_space) != NULL || strstr(value, no_break_space) != NULL) {
        return error_set(loader->error, "it has a no-break space, as text from a web page may");
    }
    const struct row *row = find_row(name);
    if (row == NULL) {
        return refuse_entry(name, loader->error);
    }
    char flag[NAME_BYTES];
    if (row->variable == NULL || row->offset == offsetof(struct settings, config)) {
        return error_set(loader->error, "%s cannot be set in a file; give %s", name,
                         flag_of(row, flag));
    }
    if (loader->in_file[row - rows]) {
        return error_set(loader->error, "%s is set twice", name);
    }
    loader->in_file[row - rows] = true;
    if (loader->given[row - rows] || (row->groups & loader->groups) == 0) {
        return true;
    }
    const char *text = keep_value(loader->settings, value);
    if (text == NULL) {
        return error_set(loader->error,
                         "%s has no closing quote (a # or ; after a space starts a comment)", name);
    }
    return text[0] == '\0' || assign(loader->settings, row, name, text, loader->error);
}

/* Sections only arrange the file for its reader. */
static int on_entry(void *context, const char *section, const char *name, const char *value)
{
    (void)section;
    struct loader *loader = context;
    loader->failed = loader->failed || !read_entry(loader, name, value);
    return !loader->failed;
}

/* Like fgets(), but stops at a line that inih would silently cut short. */
static char *read_line(char *line, int size, void *context)
{
    struct loader *loader = context;
    if (fgets(line, size, loader->file) == NULL) {
        return NULL;
    }
    loader->line++;
    const char *end = line + strcspn(line, "\r\n");
    const char *rest = end + strspn(end, "\r");
    if (*rest == '\n' || (*rest == '\0' && feof(loader->file))) {
        return line;
    }
    loader->failed = true;
    error_set(loader->error, *rest != '\0' ? "lines must end in LF or CRLF, not CR alone"
                             : rest == line + size - 1 ? "the line is longer than 4 KiB"
                                                       : "the file is UTF-16 or binary, not UTF-8");
    return NULL;
}

static bool read_file(struct loader *loader, const char *path)
{
    ini_syntax_set();
    loader->file = fopen(path, "re");
    if (loader->file == NULL) {
        return error_set(loader->error, "cannot read %s: %s", path, strerror(errno));
    }
    bool parsed = ini_parse_stream(read_line, loader, on_entry, loader) == 0 && !loader->failed;
    if (ferror(loader->file)) {
        parsed = error_set(loader->error, "cannot read %s: %s", path, strerror(errno));
    } else if (!parsed) {
        error_set(loader->error, "%s, line %d: %s", path, loader->line,
                  loader->failed ? loader->error->message : "expected NAME = value");
    }
    fclose(loader->file);
    return parsed;
}

bool settings_load(struct settings *settings, unsigned groups, int argument_count,
                   char *const *arguments, struct error *error)
{
    *settings = (struct settings){0};
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        ASSERT(row->fallback == NULL || assign(settings, row, row->field, row->fallback, error));
    }
    struct loader loader = {.settings = settings, .groups = groups, .error = error};
    return read_flags(&loader, argument_count, arguments) && read_environment(&loader) &&
           (settings->config == NULL || read_file(&loader, settings->config));
}

void settings_find_mistyped(unsigned groups, settings_mistyped_visitor *visit, const void *context)
{
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++) {
        char name[NAME_BYTES];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        const struct row *own = find_row(name);
        const struct row *meant = own != NULL ? own : guess_row(name, groups, true);
        if (meant != NULL && meant->variable != NULL && (meant->groups & groups) != 0 &&
            getenv(meant->variable) == NULL &&
            spelling_distance(name, meant->variable) <= strlen(name) / VARIABLE_LETTERS_PER_SLIP) {
            visit(context, name, meant->variable);
        }
    }
}

void settings_release(struct settings *settings)
{
    arena_release(&settings->arena);
}

void settings_print_help(unsigned groups, FILE *out)
{
    static const char *const operands[] = {" TEXT", " N", " N", ""};
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if ((row->groups & groups) == 0) {
            continue;
        }
        char flag[NAME_BYTES];
        fprintf(out, "  %s%s", flag_of(row, flag), operands[row->kind]);
        if (row->variable != NULL) {
            fprintf(out, ", %s", row->variable);
        }
        fprintf(out, "\n        %s", row->help);
        if (row->kind == KIND_NUMBER) {
            fprintf(out, " (default %s; %" PRIu64 " to %" PRIu64 ")", row->fallback, row->least,
                    row->most);
        } else if (row->fallback != NULL) {
            fprintf(out, " (default %s)", row->fallback);
        }
        fputc('\n', out);
    }
}
