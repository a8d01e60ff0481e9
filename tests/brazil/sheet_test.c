#include "brazil/sheet.h"

#include "base/memory.h"
#include "brazil/expect.h"

static const struct sheet_column columns[] = {
    {"name|nome|razão social", true},
    {"balance|saldo", true},
    {"agência", false},
};

/* Notes each row as "line:name/balance/branch ", and refuses the name "bad". */
static bool note_row(void *context, const struct sheet_row *row, struct error *error)
{
    buffer_format(context, "%zu:%s/%s/%s ", row->line, row->cells[0], row->cells[1],
                  row->cells[2] != NULL ? row->cells[2] : "none");
    return strcmp(row->cells[0], "bad") != 0 || error_set(error, "the name is bad");
}

static bool note_bad_row(void *context, size_t line, __attribute__((unused)) const char *cause)
{
    buffer_format(context, "%zu:misaligned ", line);
    return true;
}

static const struct sheet_reader plain_reader = {columns, COUNT_OF(columns), .on_row = note_row};

/* Returns the notes, or else the error. */
static const char *read_with(struct sheet_reader reader, const void *bytes, size_t size)
{
    static struct error result;
    struct buffer notes = {0};
    reader.context = &notes;
    if (sheet_read(bytes, size, &reader, &result)) {
        error_set(&result, "%s", notes.size > 0 ? (const char *)notes.data : "");
    }
    buffer_release(&notes);
    return result.message;
}

static const char *read_text(const char *text)
{
    return read_with(plain_reader, text, strlen(text));
}

TEST(every_way_of_saving_gives_the_same_row)
{
    const char *files[] = {
        "nome;saldo\nJoão;1,50\n",
        "nome;saldo\r\nJoão;1,50\r\n\r\n;\r\n",
        "nome;saldo\rJoão;1,50",
        "nome,saldo\nJoão,\"1,50\"\n",
        "nome\tsaldo\nJoão\t1,50\n",
        "nome|saldo\nJoão|1,50\n",
        "\xEF\xBB\xBF\"nome\";\"saldo\"\n\"João\";\"1,50\"",
        "Raz\xE3o Social;saldo\nJo\xE3o;1,50\n",
        " RAZAO_SOCIAL ; Saldo: \n João\u00A0;\u200B1,50 \n",
        "nome;saldo\nJoa\u0303o;1,50\n",
        " ;saldo;cor;nome;;\n1;1,50;azul;João;;\n",
        "nome;saldo;;\nJoão;1,50\n",
        "nome;saldo; \nJoão;1,50;17\n",
        "nome;saldo\n=\"João\";\"=\"\"1,50\"\"\"\n",
        "nome;saldo\nJoão;'1,50\n",
    };
    for (size_t index = 0; index < COUNT_OF(files); index++) {
        assert_string_equal(read_text(files[index]), "2:João/1,50/none ");
    }
}

TEST(utf16_is_read_in_both_byte_orders)
{
    uint16_t text[] = u"\uFEFFnome\tsaldo\r\nJoão\t1\r\n";
    assert_string_equal(read_with(plain_reader, text, sizeof text - 2), "2:João/1/none ");
    for (size_t index = 0; index < COUNT_OF(text); index++) {
        text[index] = __builtin_bswap16(text[index]);
    }
    assert_string_equal(read_with(plain_reader, text, sizeof text - 2), "2:João/1/none ");
    expect_refused("no mark", read_with(plain_reader, text + 1, 20), "zero byte");
    expect_refused("cut", read_with(plain_reader, text, 7), "UTF-16");
}

TEST(lines_are_counted_through_titles_gaps_and_quoted_breaks)
{
    assert_string_equal(read_text("sep=:\r\nnome:saldo\r\na:1\r\n"), "3:a/1/none ");
    assert_string_equal(
        read_text("\"Contas\" de hoje, todas\r\n\r\nSaldo;;\r\nnome;saldo;agencia\r\n"
                  "\"a\r\n\r\nb\";1;\r\n;;\r\n\r\nc;2;7\r\n"),
        "5:a\r\n\r\nb/1/ 10:c/2/7 ");
}

TEST(quotes_and_separators_in_a_cell_are_kept)
{
    assert_string_equal(read_text("nome;saldo\n\"a;\"\"b\"\"\";1\nBar \"do\" Porto;2\n"),
                        "2:a;\"b\"/1/none 3:Bar \"do\" Porto/2/none ");
}

TEST(the_joiner_inside_an_emoji_is_kept)
{
    assert_string_equal(read_text("nome;saldo\n👩\u200D🎨;1\n"), "2:👩\u200D🎨/1/none ");
}

TEST(joined_files_skip_their_repeated_header)
{
    assert_string_equal(read_text("nome;saldo\na;1\n\xEF\xBB\xBFnome;saldo\nb;2\n"),
                        "2:a/1/none 4:b/2/none ");
}

TEST(a_title_can_end_the_table)
{
    struct sheet_reader reader = plain_reader;
    reader.end_title = "contas encerradas";
    const char file[] = "nome;saldo\ncontas encerradas;1\nLista de CONTAS ENCERRADAS;;x\nb;2\n";
    assert_string_equal(read_with(reader, file, strlen(file)), "2:contas encerradas/1/none ");
}

TEST(what_cannot_be_read_for_certain_is_refused_with_line_and_cause)
{
    const char *cases[][2] = {
        {"", "the file is empty"},
        {"\xEF\xBB\xBF\r\n", "the file is empty"},
        {"PK\3\4", "workbook"},
        {"a;1\nb;2\n", "line 1: no header was found"},
        {"Contas\nnome;valor\n", "line 2: the header has no column \"balance\" (or saldo)"},
        {"nome;saldo;name\n", "line 1: keep only one of columns 1 and 3"},
        {"nome,saldo\na,1,50\n", "line 2: the row has 3 cells but the header has 2"},
        {"nome,saldo,\na,1,50\n", "line 2: the row has 3 cells"},
        {"nome;saldo;agencia\na;1;1\nb;1", "line 3: the row has only 2 of the header's 3"},
        {"nome;saldo\n\"a;1\nb;2\n", "line 2: a quote is opened and never closed"},
        {"nome;saldo\n\"a;1\nb;2\n\"c\";3\n", "line 2: a quoted cell is not closed"},
        {"nome;saldo\r\nJoão;1\r\nJo\xE3o;2\r\n", "line 3: the file mixes UTF-8"},
        {"nome;saldo\na\x81;1\n", "line 2: the text is neither"},
        {"nome;saldo\n\nbad;1\n", "line 3: the name is bad"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        expect_refused(cases[index][0], read_text(cases[index][0]), cases[index][1]);
    }
}

TEST(a_caller_can_hear_of_every_misaligned_row)
{
    struct sheet_reader reader = plain_reader;
    reader.on_bad_row = note_bad_row;
    const char file[] = "nome;saldo\na\nb;2\nc;3;4\n";
    assert_string_equal(read_with(reader, file, strlen(file)),
                        "2:misaligned 3:b/2/none 4:misaligned ");
}

static const char *read_repeated(const char *before, const char *piece, size_t times,
                                 const char *after)
{
    struct buffer file = {0};
    buffer_append_text(&file, before);
    while (times-- > 0) {
        buffer_append_text(&file, piece);
    }
    buffer_append_text(&file, after);
    const char *result = read_with(plain_reader, file.data, file.size);
    buffer_release(&file);
    return result;
}

TEST(rows_titles_and_columns_are_bounded)
{
    expect_refused("row", read_repeated("nome;saldo\n", "x", SHEET_ROW_BYTES_MAX, ";1"), "64 KiB");
    expect_refused("quote", read_repeated("nome;saldo\n\"", "a;1\n", 20000, ""),
                   "line 2: the row is longer");
    assert_string_equal(read_repeated("", "x\n", 100, "nome;saldo\na;1"), "102:a/1/none ");
    expect_refused("titles", read_repeated("", "x\n", 101, "nome;saldo\na;1"), "no header");
    expect_refused("columns", read_repeated("nome;saldo", ";x", 255, "\n"), "256 columns");
    assert_string_equal(read_repeated("nome;saldo\na;1", ";", 16384, "\n"), "2:a/1/none ");
}

static bool add_balance(void *context, const struct sheet_row *row,
                        __attribute__((unused)) struct error *error)
{
    int64_t units = 0;
    assert_null(sheet_read_amount(row->cells[1], &units));
    *(int64_t *)context += units;
    return true;
}

TEST(a_long_file_that_we_wrote_reads_back_whole)
{
    enum { ROWS = 100000 };
    struct buffer file = {0};
    struct sheet_writer writer = sheet_write_header(&file, "nome;saldo");
    for (int64_t row = 1; row <= ROWS; row++) {
        sheet_write_text(&writer, "Padaria; Confeitaria");
        sheet_write_amount(&writer, row * 100);
        sheet_end_row(&writer);
    }
    int64_t total = 0;
    struct sheet_reader reader = {columns, 2, .on_row = add_balance, .context = &total};
    struct error error;
    assert_true(sheet_read(file.data, file.size, &reader, &error));
    assert_int_equal(total, (int64_t)ROWS * (ROWS + 1) / 2 * 100);
    buffer_release(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_gives_the_same_row),
        cmocka_unit_test(utf16_is_read_in_both_byte_orders),
        cmocka_unit_test(lines_are_counted_through_titles_gaps_and_quoted_breaks),
        cmocka_unit_test(quotes_and_separators_in_a_cell_are_kept),
        cmocka_unit_test(the_joiner_inside_an_emoji_is_kept),
        cmocka_unit_test(joined_files_skip_their_repeated_header),
        cmocka_unit_test(a_title_can_end_the_table),
        cmocka_unit_test(what_cannot_be_read_for_certain_is_refused_with_line_and_cause),
        cmocka_unit_test(a_caller_can_hear_of_every_misaligned_row),
        cmocka_unit_test(rows_titles_and_columns_are_bounded),
        cmocka_unit_test(a_long_file_that_we_wrote_reads_back_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
