/* CSV as Brazilian spreadsheets and Banco Central save it: the one reader of users' tables, readers
 * for what a spreadsheet does to their cells, and the one writer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "brazil/identity.h"

enum { SHEET_COLUMNS_MAX = 256, SHEET_ROW_BYTES_MAX = 65536, SHEET_TITLE_ROWS_MAX = 100 };

struct sheet_column {
    /* The headings that it goes by, such as "tax_id|CPF|CNPJ|CPF/CNPJ". Only their letters and
     * digits count, without case or accents. Messages use the first. */
    const char *headings;
    bool required; /* The heading, that is: its cells may still be empty. */
};

/* Valid until the callback returns. */
struct sheet_row {
    size_t line;   /* Where it starts in the file, from 1. */
    size_t offset; /* With `size`, how far the reading has come, for showing progress. */
    size_t size;
    /* One for each of the reader's columns, in their order: trimmed UTF-8, "" for an empty cell,
     * and NULL for a column that the file does not have. */
    const char *const *cells;
};

struct sheet_reader {
    const struct sheet_column *columns; /* At least one is required. */
    size_t column_count;
    /* Optional: a row that has these words and lacks a required cell ends the reading. */
    const char *end_title;
    /* Returns false to stop, having set the error, to which the reader adds the line. */
    bool (*on_row)(void *context, const struct sheet_row *row, struct error *error);
    /* Optional, for reporting every bad row: takes those whose cells do not line up with the
     * header, and returns whether to go on. Without it the first ends the reading. */
    bool (*on_bad_row)(void *context, size_t line, const char *cause);
    void *context;
};

/* Calls back for each row under the header, which is the first row to have every required heading.
 * Takes UTF-8, UTF-16 and Windows-1252; semicolons, tabs, commas, bars or what a "sep=" line names;
 * any line ending; titles above the header, empty rows, a repeated header and columns that nobody
 * asked for. Cells lose the ="..." or apostrophe that kept them text.
 *
 * False with "line 7: cause" in the error, perhaps after some rows were delivered. UTF-8 is read in
 * place; other encodings cost one copy. */
bool sheet_read(const void *bytes, size_t size, const struct sheet_reader *reader,
                struct error *error);

/* Like identity.h's readers, those of cells return NULL, or static text that says what is wrong
 * without quoting the cell, such as "is empty". */

/* Reais: "R$ 1.234,56", "1234,5", "1,234.56", "10". Refuses "1.234" and "1,234", which have two
 * readings, fractions of a centavo, and negatives. */
const char *sheet_read_amount(const char *cell, int64_t *units);

/* RFC 3339, or a date and a time in São Paulo. The date has the year first, or the day first as in
 * Brazil: "2027-01-04 15:30", "4/1/2027 15:30:00". */
const char *sheet_read_instant(const char *cell, uint64_t *wall_ns);

/* Lost leading zeros are put back where the check digits then tell a CPF from a CNPJ. */
const char *sheet_read_tax_id(const char *cell, char tax_id[static TAX_ID_BYTES]);

/* Lost leading zeros are put back. */
const char *sheet_read_ispb(const char *cell, char ispb[static ISPB_BYTES]);

const char *sheet_read_branch(const char *cell, char branch[static BRANCH_BYTES]);
const char *sheet_read_account_number(const char *cell, char number[static ACCOUNT_NUMBER_BYTES]);

/* Appends cells to `output`, which the caller owns and may drain between calls. */
struct sheet_writer {
    struct buffer *output;
    bool inside_row;
};

/* Writes the byte order mark, by which Excel knows UTF-8, and the header: headings joined by ";".
 */
struct sheet_writer sheet_write_header(struct buffer *output, const char *header);

/* Stays text when opened: what would pass for a number or a date, such as a CPF, is written as
 * ="0012", and what would pass for a formula gets an apostrophe. NULL is an empty cell. */
void sheet_write_text(struct sheet_writer *writer, const char *text);

void sheet_write_number(struct sheet_writer *writer, int64_t number);
void sheet_write_amount(struct sheet_writer *writer, int64_t units);     /* -1234,56 */
void sheet_write_date(struct sheet_writer *writer, int32_t day);         /* 2027-01-04 */
void sheet_write_instant(struct sheet_writer *writer, uint64_t wall_ns); /* In São Paulo's time. */
void sheet_end_row(struct sheet_writer *writer);
