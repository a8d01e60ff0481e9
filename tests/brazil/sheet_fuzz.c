/* Sheets: every cell is text that survives being written and read again, and whatever a cell reader
 * accepts is in its wire form. */
#include <unistr.h>

#include "base/assert.h"
#include "base/memory.h"
#include "brazil/amount.h"
#include "brazil/participants_file.h"
#include "brazil/sheet.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct sheet_column columns[] = {{"a", true}, {"b", false}};

static void check_cell_readers(const char *cell)
{
    int64_t units;
    uint64_t wall_ns;
    char id[PIX_KEY_BYTES], again[PIX_KEY_BYTES];
    ASSERT(sheet_read_amount(cell, &units) != NULL ||
           (units >= 0 && units <= AMOUNT_UNITS_MAX && units % 100 == 0));
    ASSERT(sheet_read_instant(cell, &wall_ns) != NULL || wall_ns <= INT64_MAX);
    ASSERT(sheet_read_tax_id(cell, id) != NULL || tax_id_read(id, again) == NULL);
    ASSERT(sheet_read_ispb(cell, id) != NULL || strlen(id) == ISPB_BYTES - 1);
    ASSERT(sheet_read_account_number(cell, id) != NULL || strlen(id) < ACCOUNT_NUMBER_BYTES);
    ASSERT(pix_key_read(cell, id) != NULL ||
           (pix_key_read(id, again) == NULL && strcmp(id, again) == 0));
}

static bool compare_row(void *context, const struct sheet_row *row,
                        __attribute__((unused)) struct error *error)
{
    const char **expected = context;
    /* An accent may join the letter that an invisible mark had kept it from. */
    ASSERT(strchr(*expected, 0xCC) != NULL || strcmp(row->cells[0], *expected) == 0);
    *expected = NULL;
    return true;
}

static bool check_row(void *context, const struct sheet_row *row, struct error *error)
{
    size_t *last_line = context;
    ASSERT(row->line > *last_line && row->offset <= row->size);
    *last_line = row->line;
    const char *cell = row->cells[0];
    ASSERT(u8_check((const uint8_t *)cell, strlen(cell)) == NULL);
    check_cell_readers(cell);

    struct buffer file = {0};
    struct sheet_writer writer = sheet_write_header(&file, "a;b");
    sheet_write_text(&writer, cell);
    sheet_write_number(&writer, 1);
    struct sheet_reader reader = {columns, COUNT_OF(columns), .on_row = compare_row,
                                  .context = &cell};
    ASSERT(sheet_read(file.data, file.size, &reader, error) && cell == NULL);
    buffer_release(&file);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t last_line = 0;
    struct error error;
    struct sheet_reader reader = {columns, COUNT_OF(columns), "fim", check_row,
                                  .context = &last_line};
    sheet_read(data, size, &reader, &error);

    struct participants_file file;
    ASSERT(participants_file_read(data, size, &file, &error) == (file.count > 0));
    participants_file_release(&file);
    return 0;
}
