/* The lower half of the sheet reader: from bytes to text, and from text to rows of cells that know
 * their line. Private to it. */
#pragma once

#include <csv.h>

#include "brazil/sheet.h"

struct sheet_text {
    const char *start; /* UTF-8 with no NUL in it, nor after it. */
    size_t size;
    char *owned; /* For the caller to free, even after a failure. */
};

bool sheet_decode(const void *bytes, size_t size, struct sheet_text *text, struct error *error);

struct sheet_scanner {
    const char *cursor;
    const char *end;
    size_t lines_read;
    struct csv_parser parser;
    bool row_ended;

    /* The latest row. */
    size_t line;
    const char *problem; /* Why it is not CSV, or NULL. */
    size_t count;        /* Its cells. */
    size_t width;        /* Those up to the last that is not empty. */
    struct buffer cells;
    uint32_t offsets[SHEET_COLUMNS_MAX];
};

void sheet_scanner_open(struct sheet_scanner *scanner, const struct sheet_text *text,
                        char delimiter);
void sheet_scanner_close(struct sheet_scanner *scanner);

/* Moves to the next row that has a problem or is not empty. False at the end. */
bool sheet_scanner_next(struct sheet_scanner *scanner);

/* Empty past the row's end, and past the most columns that a sheet may have. */
const char *sheet_scanner_cell(const struct sheet_scanner *scanner, size_t index);
