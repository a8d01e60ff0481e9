#include "brazil/sheet.h"

#include "base/clock.h"
#include "base/memory.h"
#include "support/unit.h"

static void expect_written(struct buffer *output, const char *expected)
{
    buffer_append(output, "", 1);
    assert_string_equal((const char *)output->data, expected);
    buffer_release(output);
}

TEST(a_file_has_a_mark_semicolons_decimal_commas_and_local_times)
{
    struct buffer output = {0};
    struct sheet_writer writer = sheet_write_header(&output, "a;b;c;d;e");
    sheet_write_text(&writer, NULL);
    sheet_write_number(&writer, -7);
    sheet_write_amount(&writer, -12345600);
    sheet_write_date(&writer, 31);
    sheet_write_instant(&writer, (86400 + 61) * NS_PER_S);
    sheet_end_row(&writer);
    sheet_write_amount(&writer, 1);
    expect_written(&output, "\xEF\xBB\xBF"
                            "a;b;c;d;e\r\n;-7;-1234,56;1970-02-01;1970-01-01 21:01:01\r\n0,0001");
}

TEST(text_stays_text)
{
    const char *cases[][2] = {
        {"São João", "São João"},
        {"", ""},
        {"a;\"b\"\n", "\"a;\"\"b\"\"\n\""},
        {"00360305", "\"=\"\"00360305\"\"\""},
        {"1234E567", "\"=\"\"1234E567\"\"\""},
        {"1/2", "\"=\"\"1/2\"\"\""},
        {"=1+1", "\"'=1+1\""},
        {"\t =A1", "\"'=A1\""},
        {"+5561988887777", "\"'+5561988887777\""},
        {"-2+3", "\"'-2+3\""},
        {"@SUM(A1)", "\"'@SUM(A1)\""},
        {"1\"&A1&\"", "\"1\"\"&A1&\"\"\""},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        struct buffer output = {0};
        sheet_write_text(&(struct sheet_writer){.output = &output}, cases[index][0]);
        expect_written(&output, cases[index][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_has_a_mark_semicolons_decimal_commas_and_local_times),
        cmocka_unit_test(text_stays_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
