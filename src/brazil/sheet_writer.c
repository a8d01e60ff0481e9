/* CSV that a spreadsheet set to Brazilian Portuguese opens correctly with a double click. */
#include "brazil/sheet.h"

#include "base/clock.h"
#include "brazil/amount.h"
#include "brazil/ascii.h"
#include "brazil/calendar.h"

#include <csv.h>
#include <inttypes.h>

enum { FORMULA_TEXT_MAX = 255 }; /* Excel's limit on a string inside a formula. */

struct sheet_writer sheet_write_header(struct buffer *output, const char *header)
{
    buffer_format(output, "\xEF\xBB\xBF%s\r\n", header);
    return (struct sheet_writer){.output = output};
}

static struct buffer *start_cell(struct sheet_writer *writer)
{
    if (writer->inside_row) {
        buffer_append_text(writer->output, ";");
    }
    writer->inside_row = true;
    return writer->output;
}

void sheet_end_row(struct sheet_writer *writer)
{
    buffer_append_text(writer->output, "\r\n");
    writer->inside_row = false;
}

static void append_quoted(struct buffer *output, const void *text, size_t length)
{
    size_t room = 2 * length + 2;
    output->size += csv_write(buffer_reserve(output, room), room, text, length);
}

void sheet_write_text(struct sheet_writer *writer, const char *text)
{
    struct buffer *output = start_cell(writer);
    if (text == NULL) {
        return;
    }
    size_t length = strlen(text);
    const char *first = text + strspn(text, ASCII_BLANKS);
    if (*first != '\0' && strchr("=+-@'", *first) != NULL) {
        struct buffer defused = {0};
        buffer_format(&defused, "'%s", first);
        append_quoted(output, defused.data, defused.size);
        buffer_release(&defused);
    } else if (length <= FORMULA_TEXT_MAX && strspn(text, "0123456789 .,/:%()Ee+-") == length &&
               strpbrk(text, "0123456789") != NULL) {
        buffer_format(output, "\"=\"\"%s\"\"\"", text);
    } else if (strpbrk(text, ";,\"\t\r\n") != NULL) {
        append_quoted(output, text, length);
    } else {
        buffer_append(output, text, length);
    }
}

void sheet_write_number(struct sheet_writer *writer, int64_t number)
{
    buffer_format(start_cell(writer), "%" PRId64, number);
}

void sheet_write_amount(struct sheet_writer *writer, int64_t units)
{
    char text[AMOUNT_TEXT_BYTES];
    size_t length = amount_format(units, text);
    text[strcspn(text, ".")] = ',';
    buffer_append(start_cell(writer), text, length);
}

void sheet_write_date(struct sheet_writer *writer, int32_t day)
{
    char text[DATE_TEXT_BYTES];
    date_format(day, text);
    buffer_append_text(start_cell(writer), text);
}

void sheet_write_instant(struct sheet_writer *writer, uint64_t wall_ns)
{
    int32_t minute = sao_paulo_minute(wall_ns);
    sheet_write_date(writer, sao_paulo_day(wall_ns));
    buffer_format(writer->output, " %02d:%02d:%02d", minute / 60, minute % 60,
                  (int)(wall_ns / NS_PER_S % 60));
}
