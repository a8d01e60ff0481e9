#include "brazil/sheet_scanner.h"

#include "base/assert.h"
#include "base/memory.h"
#include "brazil/ascii.h"

#include <iconv.h>
#include <stdlib.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

#define SAVE_AGAIN "save it as CSV UTF-8"

static bool starts_with(const struct sheet_text *text, const char *mark)
{
    return text->size >= strlen(mark) && memcmp(text->start, mark, strlen(mark)) == 0;
}

/* Just past the line's ending, if that is before `end`. */
static const char *skip_line(const char *cursor, const char *end)
{
    while (cursor < end && *cursor != '\n' && *cursor != '\r') {
        cursor++;
    }
    if (end - cursor >= 2 && cursor[0] == '\r' && cursor[1] == '\n') {
        return cursor + 2;
    }
    return cursor < end ? cursor + 1 : end;
}

static size_t line_of(const char *start, const char *place)
{
    size_t line = 1;
    while ((start = skip_line(start, place + 1)) <= place) {
        line++;
    }
    return line;
}

static void replace_text(struct sheet_text *text, char *start, size_t size)
{
    free(text->owned);
    text->owned = start;
    text->start = start;
    text->size = size;
}

static bool convert(struct sheet_text *text, const char *encoding, struct error *error)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        return error_set(error, "this system cannot read %s: " SAVE_AGAIN, encoding);
    }
    size_t input_left = text->size, room = 3 * text->size + 1;
    char *input = (char *)text->start, *converted = memory_allocate(room), *end = converted;
    bool complete = iconv(converter, &input, &input_left, &end, &room) != (size_t)-1;
    iconv_close(converter);
    replace_text(text, converted, (size_t)(end - converted));
    *end = '\0';
    return complete || error_set(error, "line %zu: the text is neither UTF-8 nor %s: " SAVE_AGAIN,
                                 line_of(converted, end), encoding);
}

/* Portuguese letters in UTF-8 are pairs of bytes that mean nothing in Windows-1252. */
static bool has_utf8_letter(const struct sheet_text *text)
{
    for (size_t index = 1; index < text->size; index++) {
        if (text->start[index - 1] == '\xC3' && (text->start[index] & 0xC0) == 0x80) {
            return true;
        }
    }
    return false;
}

static bool convert_to_utf8(struct sheet_text *text, struct error *error)
{
    if (starts_with(text, "\xFF\xFE") || starts_with(text, "\xFE\xFF")) {
        return convert(text, "UTF-16", error);
    }
    const uint8_t *invalid = u8_check((const uint8_t *)text->start, text->size);
    if (invalid != NULL && (starts_with(text, "\xEF\xBB\xBF") || has_utf8_letter(text))) {
        return error_set(error, "line %zu: the file mixes UTF-8 with another encoding",
                         line_of(text->start, (const char *)invalid));
    }
    return invalid == NULL || convert(text, "WINDOWS-1252", error);
}

bool sheet_decode(const void *bytes, size_t size, struct sheet_text *text, struct error *error)
{
    *text = (struct sheet_text){.start = size > 0 ? bytes : "", .size = size};
    if (starts_with(text, "PK\3\4") || starts_with(text, "\xD0\xCF\x11\xE0")) {
        return error_set(error, "the file is a workbook or an archive, not CSV: " SAVE_AGAIN);
    }
    if (!convert_to_utf8(text, error)) {
        return false;
    }
    const char *zero = memchr(text->start, '\0', text->size);
    if (zero != NULL) {
        return error_set(error, "line %zu: a zero byte, so the file is not text: " SAVE_AGAIN,
                         line_of(text->start, zero));
    }
    /* Macs may write an accent apart from its letter, and such accents start with this byte. */
    if (memchr(text->start, 0xCC, text->size) != NULL) {
        uint8_t *composed =
            u8_normalize(UNINORM_NFC, (const uint8_t *)text->start, text->size, NULL, &size);
        ASSERT(composed != NULL);
        replace_text(text, (char *)composed, size);
    }
    if (starts_with(text, "\xEF\xBB\xBF")) {
        text->start += 3;
        text->size -= 3;
    }
    return true;
}

/* Copies a cell with plain spaces for no-break ones, and without the invisible marks that come with
 * pasted text. */
static void copy_visible(char *copy, const uint8_t *cell, size_t size)
{
    for (const uint8_t *end = cell + size; cell < end;) {
        if (*cell < 0x80) {
            *copy++ = (char)*cell++;
            continue;
        }
        ucs4_t character;
        size_t length = (size_t)u8_mbtouc(&character, cell, (size_t)(end - cell));
        if (uc_is_property_white_space(character)) {
            *copy++ = ' ';
        } else if (!uc_is_general_category(character, UC_FORMAT) ||
                   uc_is_property_join_control(character)) {
            copy = mempcpy(copy, cell, length);
        }
        cell += length;
    }
    *copy = '\0';
}

static void on_cell(void *bytes, size_t size, void *context)
{
    struct sheet_scanner *scanner = context;
    char *copy = (char *)buffer_reserve(&scanner->cells, size + 1);
    copy_visible(copy, bytes, size);
    const char *cell = copy;
    size_t length = ascii_trim(&cell);
    if (length >= 3 && cell[0] == '=' && cell[1] == '"' &&
        strchr(cell + 2, '"') == cell + length - 1) {
        copy[cell + length - 1 - copy] = '\0';
        cell += 2;
        length = ascii_trim(&cell);
    } else if (length >= 2 && cell[0] == '\'' && strchr("=+-@'0123456789", cell[1]) != NULL) {
        cell++;
        length--;
    }
    copy[cell + length - copy] = '\0';

    if (scanner->count < SHEET_COLUMNS_MAX) {
        scanner->offsets[scanner->count] = (uint32_t)(cell - (char *)scanner->cells.data);
        scanner->cells.size += size + 1;
    }
    scanner->count++;
    if (length > 0) {
        scanner->width = scanner->count;
    }
}

static void on_row_end(__attribute__((unused)) int terminator, void *context)
{
    ((struct sheet_scanner *)context)->row_ended = true;
}

enum { STRICT = CSV_STRICT | CSV_STRICT_FINI };

static void start_parser(struct csv_parser *parser, unsigned char delimiter)
{
    csv_init(parser, STRICT);
    csv_set_delim(parser, delimiter);
    csv_set_realloc_func(parser, memory_resize);
    csv_set_blk_size(parser, 4096);
}

void sheet_scanner_open(struct sheet_scanner *scanner, const struct sheet_text *text,
                        char delimiter)
{
    *scanner = (struct sheet_scanner){.cursor = text->start, .end = text->start + text->size};
    start_parser(&scanner->parser, (unsigned char)delimiter);
}

void sheet_scanner_close(struct sheet_scanner *scanner)
{
    csv_free(&scanner->parser);
    buffer_release(&scanner->cells);
}

/* Quotes are strict inside a quoted cell, where a stray one would swallow the rows that follow. In
 * a bare cell, such as ="0012", they are only text. */
static bool parse_line(struct sheet_scanner *scanner, const char *line, const char *end)
{
    struct csv_parser *parser = &scanner->parser;
    while (true) {
        line += csv_parse(parser, line, (size_t)(end - line), on_cell, on_row_end, scanner);
        if (line == end || parser->quoted) {
            return line == end;
        }
        csv_set_opts(parser, 0);
        line += csv_parse(parser, line, 1, on_cell, on_row_end, scanner);
        csv_set_opts(parser, STRICT);
    }
}

/* libcsv gets one line at a time, so that lines can be counted and a row's size bounded. */
static const char *scan_row(struct sheet_scanner *scanner)
{
    const char *start = scanner->cursor;
    do {
        const char *line = scanner->cursor;
        scanner->cursor = skip_line(line, scanner->end);
        scanner->lines_read++;
        if (scanner->cursor - start > SHEET_ROW_BYTES_MAX) {
            return "the row is longer than 64 KiB, or opens a quote that is never closed";
        }
        if (!parse_line(scanner, line, scanner->cursor)) {
            return "a quoted cell is not closed, or has a quote in it that is not doubled";
        }
    } while (scanner->parser.quoted && scanner->cursor < scanner->end);
    if (!scanner->row_ended && csv_fini(&scanner->parser, on_cell, on_row_end, scanner) != 0) {
        return "a quote is opened and never closed";
    }
    return NULL;
}

bool sheet_scanner_next(struct sheet_scanner *scanner)
{
    while (scanner->cursor < scanner->end) {
        scanner->line = scanner->lines_read + 1;
        scanner->count = scanner->width = scanner->cells.size = 0;
        scanner->row_ended = false;
        scanner->problem = scan_row(scanner);
        if (scanner->problem != NULL) {
            csv_free(&scanner->parser);
            start_parser(&scanner->parser, csv_get_delim(&scanner->parser));
        }
        if (scanner->problem != NULL || scanner->width > 0) {
            return true;
        }
    }
    return false;
}

const char *sheet_scanner_cell(const struct sheet_scanner *scanner, size_t index)
{
    return index < scanner->count && index < SHEET_COLUMNS_MAX
               ? (const char *)scanner->cells.data + scanner->offsets[index]
               : "";
}
