/* Finds a sheet's header, and hands over the rows under it by the caller's columns. The delimiter
 * is never guessed from counts: it is the one under which the headings appear. */
#include "brazil/sheet.h"

#include "base/assert.h"
#include "base/memory.h"
#include "brazil/accents.h"
#include "brazil/ascii.h"
#include "brazil/sheet_scanner.h"

#include <stdlib.h>
#include <strings.h>

#define ABSENT SIZE_MAX

enum { HEADING_BYTES_MAX = 256 };

struct header {
    char delimiter;
    size_t line;
    size_t width;   /* Its cells, up to the last heading. */
    size_t count;   /* With the empty ones after that. */
    size_t found;   /* How many of the reader's columns it has. */
    size_t missing; /* The first required column that it lacks, or ABSENT. */
    size_t doubled; /* A column that it has twice, or ABSENT; then `double_place` is the second. */
    size_t double_place;
    size_t places[SHEET_COLUMNS_MAX]; /* Of each column among the cells, or ABSENT. */
};

struct reading {
    const struct sheet_reader *reader;
    struct sheet_text text;
    char *headings[SHEET_COLUMNS_MAX]; /* Of each column, folded, as "|taxid|cpf|". */
    char *end_title;                   /* Folded. */
    struct header header;
    struct sheet_scanner header_row;
};

/* Keeps the letters, in lower case without accents, the digits and the `kept` character. */
static char *fold(const char *text, char kept)
{
    bool complete;
    char *folded = accents_remove(text, &complete), *end = folded;
    for (const char *cursor = folded; *cursor != '\0'; cursor++) {
        if (isalnum((unsigned char)*cursor) || *cursor == kept) {
            *end++ = (char)tolower((unsigned char)*cursor);
        }
    }
    *end = '\0';
    return folded;
}

static char *fold_between_bars(const char *text, char kept)
{
    char *folded = fold(text, kept);
    struct buffer result = {0};
    buffer_format(&result, "|%s|", folded);
    free(folded);
    return (char *)result.data;
}

static size_t find_column(const struct reading *reading, const char *cell)
{
    size_t found = ABSENT;
    if (cell[0] != '\0' && strlen(cell) < HEADING_BYTES_MAX) {
        char *heading = fold_between_bars(cell, '\0');
        for (size_t column = 0; column < reading->reader->column_count; column++) {
            if (found == ABSENT && strstr(reading->headings[column], heading) != NULL) {
                found = column;
            }
        }
        free(heading);
    }
    return found;
}

/* Takes the scanner's row for the header, to see how well it does. */
static void match_header(const struct reading *reading, const struct sheet_scanner *scanner,
                         struct header *header)
{
    const struct sheet_reader *reader = reading->reader;
    *header = (struct header){.line = scanner->line,
                              .width = scanner->width,
                              .count = scanner->count,
                              .missing = ABSENT,
                              .doubled = ABSENT};
    for (size_t column = 0; column < reader->column_count; column++) {
        header->places[column] = ABSENT;
    }
    for (size_t place = 0; place < scanner->width && scanner->problem == NULL; place++) {
        size_t column = find_column(reading, sheet_scanner_cell(scanner, place));
        if (column != ABSENT && header->places[column] != ABSENT) {
            header->doubled = column;
            header->double_place = place;
        } else if (column != ABSENT) {
            header->places[column] = place;
            header->found++;
        }
    }
    for (size_t column = reader->column_count; column-- > 0;) {
        if (reader->columns[column].required && header->places[column] == ABSENT) {
            header->missing = column;
        }
    }
}

static bool is_better(const struct header *header, const struct header *best)
{
    if (best->line == 0 || (header->missing == ABSENT) != (best->missing == ABSENT)) {
        return best->line == 0 || header->missing == ABSENT;
    }
    return header->found > best->found;
}

static void try_delimiter(struct reading *reading, char delimiter)
{
    struct sheet_scanner scanner;
    sheet_scanner_open(&scanner, &reading->text, delimiter);
    for (size_t row = 0; row <= SHEET_TITLE_ROWS_MAX && sheet_scanner_next(&scanner); row++) {
        struct header header;
        match_header(reading, &scanner, &header);
        header.delimiter = delimiter;
        if (is_better(&header, &reading->header)) {
            reading->header = header;
        }
        if (header.missing == ABSENT) {
            break;
        }
    }
    sheet_scanner_close(&scanner);
}

/* Names a column for a message: "balance" (or saldo, saldo inicial). */
static bool refuse_column(const struct reading *reading, size_t column, const char *before,
                          struct error *error)
{
    const char *headings = reading->reader->columns[column].headings;
    size_t length = strcspn(headings, "|");
    struct buffer others = {0};
    for (const char *cursor = headings + length; *cursor != '\0'; cursor++) {
        if (*cursor == '|') {
            buffer_append_text(&others, others.size == 0 ? " (or " : ", ");
        } else {
            buffer_append(&others, cursor, 1);
        }
    }
    buffer_format(&others, "%s", others.size > 0 ? ")" : "");
    error_set(error, "line %zu: %s \"%.*s\"%s", reading->header.line, before, (int)length, headings,
              (const char *)others.data);
    buffer_release(&others);
    return false;
}

static bool find_header(struct reading *reading, struct error *error)
{
    const struct sheet_text *text = &reading->text;
    if (text->size > 4 && strncasecmp(text->start, "sep=", 4) == 0 &&
        (uint8_t)text->start[4] < 0x80 && strchr("\"\r\n", text->start[4]) == NULL) {
        try_delimiter(reading, text->start[4]);
    }
    for (const char *delimiter = ";\t,|"; *delimiter != '\0'; delimiter++) {
        try_delimiter(reading, *delimiter);
    }
    const struct header *header = &reading->header;
    if (header->line == 0) {
        return error_set(error, "the file is empty");
    }
    if (header->missing != ABSENT) {
        return refuse_column(reading, header->missing,
                             header->found > 0 ? "the header has no column"
                                               : "no header was found from here on, with a column",
                             error);
    }
    if (header->doubled != ABSENT) {
        struct error cause;
        error_set(&cause, "keep only one of columns %zu and %zu, since both stand for",
                  header->places[header->doubled] + 1, header->double_place + 1);
        return refuse_column(reading, header->doubled, cause.message, error);
    }
    return header->width <= SHEET_COLUMNS_MAX ||
           error_set(error, "line %zu: the header has more than %d columns", header->line,
                     SHEET_COLUMNS_MAX);
}

static void open_at_header(const struct reading *reading, struct sheet_scanner *scanner)
{
    sheet_scanner_open(scanner, &reading->text, reading->header.delimiter);
    while (scanner->line < reading->header.line) {
        ASSERT(sheet_scanner_next(scanner));
    }
}

static bool lacks_required_cell(const struct reading *reading, const struct sheet_scanner *scanner)
{
    for (size_t column = 0; column < reading->reader->column_count; column++) {
        if (reading->reader->columns[column].required &&
            sheet_scanner_cell(scanner, reading->header.places[column])[0] == '\0') {
            return true;
        }
    }
    return false;
}

static bool is_end_title(const struct reading *reading, const struct sheet_scanner *scanner)
{
    if (reading->end_title == NULL || !lacks_required_cell(reading, scanner)) {
        return false;
    }
    bool found = false;
    for (size_t place = 0; !found && place < scanner->width; place++) {
        char *title = fold(sheet_scanner_cell(scanner, place), '\0');
        found = strstr(title, reading->end_title) != NULL;
        free(title);
    }
    return found;
}

/* As when files were joined, or a report has pages. */
static bool repeats_header(const struct reading *reading, const struct sheet_scanner *scanner)
{
    for (size_t place = 0; place < reading->header.width; place++) {
        if (strcmp(sheet_scanner_cell(scanner, place),
                   sheet_scanner_cell(&reading->header_row, place)) != 0) {
            return false;
        }
    }
    return scanner->width == reading->header.width;
}

/* With a cell more or fewer, nobody can tell which column each of the others belongs to. */
static bool check_alignment(const struct header *header, const struct sheet_scanner *scanner,
                            struct error *cause)
{
    /* A last column may have no heading, unless its cells could be an amount's decimals. */
    size_t room = header->delimiter == ',' ? header->width : header->count;
    if (scanner->width > room) {
        return error_set(cause,
                         "the row has %zu cells but the header has %zu: put quotes around any "
                         "cell with the separator in it",
                         scanner->width, room);
    }
    return scanner->count >= header->width ||
           error_set(cause, "the row has only %zu of the header's %zu cells", scanner->count,
                     header->width);
}

static bool deliver_row(const struct reading *reading, const struct sheet_scanner *scanner,
                        struct error *cause)
{
    const struct sheet_reader *reader = reading->reader;
    if (!check_alignment(&reading->header, scanner, cause)) {
        return reader->on_bad_row != NULL &&
               reader->on_bad_row(reader->context, scanner->line, cause->message);
    }
    const char *cells[SHEET_COLUMNS_MAX];
    for (size_t column = 0; column < reader->column_count; column++) {
        size_t place = reading->header.places[column];
        cells[column] = place == ABSENT ? NULL : sheet_scanner_cell(scanner, place);
    }
    struct sheet_row row = {
        .line = scanner->line,
        .offset = (size_t)(scanner->cursor - reading->text.start),
        .size = reading->text.size,
        .cells = cells,
    };
    return reader->on_row(reader->context, &row, cause);
}

static bool read_rows(struct reading *reading, struct error *error)
{
    struct sheet_scanner scanner;
    open_at_header(reading, &scanner);
    open_at_header(reading, &reading->header_row);
    struct error cause = {0};
    bool going = true;
    while (going && sheet_scanner_next(&scanner)) {
        if (scanner.problem != NULL) {
            going = error_set(&cause, "%s", scanner.problem);
        } else if (is_end_title(reading, &scanner)) {
            break;
        } else if (!repeats_header(reading, &scanner)) {
            going = deliver_row(reading, &scanner, &cause);
        }
    }
    sheet_scanner_close(&reading->header_row);
    sheet_scanner_close(&scanner);
    return going || error_set(error, "line %zu: %s", scanner.line, cause.message);
}

bool sheet_read(const void *bytes, size_t size, const struct sheet_reader *reader,
                struct error *error)
{
    ASSERT(reader->column_count <= SHEET_COLUMNS_MAX);
    struct reading reading = {.reader = reader};
    for (size_t column = 0; column < reader->column_count; column++) {
        reading.headings[column] = fold_between_bars(reader->columns[column].headings, '|');
    }
    reading.end_title = reader->end_title != NULL ? fold(reader->end_title, '\0') : NULL;

    bool done = sheet_decode(bytes, size, &reading.text, error) && find_header(&reading, error) &&
                read_rows(&reading, error);

    for (size_t column = 0; column < reader->column_count; column++) {
        free(reading.headings[column]);
    }
    free(reading.end_title);
    free(reading.text.owned);
    return done;
}
