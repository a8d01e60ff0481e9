#include "brazil/sheet.h"

#include "base/memory.h"
#include "brazil/calendar.h"
#include "brazil/expect.h"
#include "brazil/samples.h"

TEST(amounts_are_read_as_spreadsheets_show_them)
{
    const struct {
        const char *cell;
        int64_t centavos;
    } cases[] = {
        {"1234,56", 123456},
        {"1.234,56", 123456},
        {"R$ 1.234,56", 123456},
        {"R$1234.56", 123456},
        {"1,234.56", 123456},
        {"1 234,56", 123456},
        {"1234,56 R$", 123456},
        {"+1234,5600", 123456},
        {"10", 1000},
        {"10,5", 1050},
        {",5", 50},
        {"0,01", 1},
        {"0,500", 50},
        {"1.234.567", 123456700},
        {"1 234", 123400},
        {"R$ -", 0},
        {"-0,00", 0},
        {"9.999.999.999,99", 999999999999},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        int64_t units = 0;
        expect_accepted(cases[index].cell, sheet_read_amount(cases[index].cell, &units));
        assert_int_equal(units, cases[index].centavos * 100);
    }
}

TEST(a_doubtful_amount_is_refused_with_its_cause)
{
    const char *cases[][2] = {
        {"1.234", "ambiguous"},
        {"1,000", "ambiguous"},
        {"R$ 10.500", "ambiguous"},
        {"1,23457E+11", "scientific"},
        {"1e-2", "scientific"},
        {"0,005", "fraction"},
        {"1.234,567", "fraction"},
        {"-1,00", "negative"},
        {"-R$ 1,00", "negative"},
        {"R$ -1,00", "negative"},
        {"(R$ 1,00)", "negative"},
        {"R$ (1,00)", "negative"},
        {"1,00-", "negative"},
        {"\u22121,00", "negative"},
        {"", "empty"},
        {"10000000000,00", "more than"},
        {"12.34,56", "not an amount"},
        {"1.234.56", "not an amount"},
        {"1,2,3", "not an amount"},
        {"1 2", "not an amount"},
        {"1,", "not an amount"},
        {".", "not an amount"},
        {"-", "not an amount"},
        {"--1", "not an amount"},
        {"-1-", "not an amount"},
        {"(1", "not an amount"},
        {"US$ 1,00", "not an amount"},
        {"10%", "not an amount"},
        {"#####", "not an amount"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        int64_t units;
        expect_refused(cases[index][0], sheet_read_amount(cases[index][0], &units),
                       cases[index][1]);
    }
}

TEST(dates_put_the_year_or_the_day_first_and_times_are_sao_paulos)
{
    const char *cells[] = {"2027-02-02T01:30:00Z", "2027-02-01T22:30:00", "2027/2/1 22:30:00,000",
                           "01/02/2027 22:30",     "1/2/2027 22:30",      "01.02.2027 22:30",
                           "01-02-2027 22:30"};
    for (size_t index = 0; index < COUNT_OF(cells); index++) {
        uint64_t wall_ns = 0;
        char text[INSTANT_TEXT_BYTES];
        expect_accepted(cells[index], sheet_read_instant(cells[index], &wall_ns));
        instant_format(wall_ns, text);
        assert_string_equal(text, "2027-02-02T01:30:00.000Z");
    }
}

TEST(a_doubtful_instant_is_refused_with_its_cause)
{
    const char *cases[][2] = {
        {"", "empty"},
        {"01/02/27 10:00", "four digits"},
        {"12/31/2026 10:00", "month before the day"},
        {"30/02/2027 10:00", "does not exist"},
        {"2027-13-01 10:00", "does not exist"},
        {"01/02/1969 10:00", "1970"},
        {"46419", "not a date"},
        {"01/02-2027 10:00", "not a date"},
        {"04/01/2027", "needs a time"},
        {"04/01/2027 10:30 PM", "24 hours"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        uint64_t wall_ns;
        expect_refused(cases[index][0], sheet_read_instant(cases[index][0], &wall_ns),
                       cases[index][1]);
    }
}

TEST(tax_ids_get_their_zeros_back)
{
    expect_id(sheet_read_tax_id, "390.533.447-05", "39053344705");
    expect_id(sheet_read_tax_id, "39053344705.0", "39053344705");
    expect_id(sheet_read_tax_id, "987.654.321.00", "98765432100");
    expect_id(sheet_read_tax_id, "1234567890", "01234567890");
    expect_id(sheet_read_tax_id, "123456797", "00123456797");
    expect_id(sheet_read_tax_id, "360305000104", "00360305000104");
    expect_id(sheet_read_tax_id, "38166000105", "00038166000105");
    expect_id(sheet_read_tax_id, "12.ABC.345/01DE-35", "12ABC34501DE35");
    expect_no_id(sheet_read_tax_id, "191", "a CPF or a CNPJ");
    expect_no_id(sheet_read_tax_id, "39053344706", "check digits");
    expect_no_id(sheet_read_tax_id, "4,13486E+13", "scientific");
    expect_no_id(sheet_read_tax_id, "", "empty");
}

TEST(no_banks_cnpj_is_misread_once_its_zeros_are_lost)
{
    struct buffer file = sample_read("bancos-2026-08.csv");
    char *cursor = (char *)file.data, *line, whole[TAX_ID_BYTES], restored[TAX_ID_BYTES];
    size_t read = 0;
    sample_next_line(&cursor, &line, 1);
    while (sample_next_line(&cursor, &line, 1) > 0) {
        strsep(&line, ",");
        strsep(&line, ",");
        assert_null(tax_id_read(strsep(&line, ","), whole));
        const char *problem = sheet_read_tax_id(whole + strspn(whole, "0"), restored);
        if (problem == NULL) {
            assert_string_equal(restored, whole);
            read++;
        } else {
            expect_refused(whole, problem, "a CPF or a CNPJ");
        }
    }
    assert_true(read > 500);
    buffer_release(&file);
}

TEST(other_ids_survive_being_taken_for_numbers_or_are_refused)
{
    expect_id(sheet_read_ispb, "0", "00000000");
    expect_id(sheet_read_ispb, "360305", "00360305");
    expect_id(sheet_read_ispb, "360305.00", "00360305");
    expect_id(sheet_read_ispb, "360.305,00", "00360305");
    expect_id(sheet_read_ispb, "1234e567", "1234E567");
    expect_no_id(sheet_read_ispb, "1.2345E10", "scientific");
    expect_no_id(sheet_read_ispb, "123456789", "8 digits");
    expect_no_id(sheet_read_ispb, "9A04", "8 digits");
    expect_id(sheet_read_branch, "1.0", "0001");
    expect_id(sheet_read_account_number, "0012345-0", "00123450");
    expect_no_id(sheet_read_account_number, "12345.0", "ambiguous");
    expect_no_id(sheet_read_account_number, "1.23457E+15", "scientific");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_are_read_as_spreadsheets_show_them),
        cmocka_unit_test(a_doubtful_amount_is_refused_with_its_cause),
        cmocka_unit_test(dates_put_the_year_or_the_day_first_and_times_are_sao_paulos),
        cmocka_unit_test(a_doubtful_instant_is_refused_with_its_cause),
        cmocka_unit_test(tax_ids_get_their_zeros_back),
        cmocka_unit_test(no_banks_cnpj_is_misread_once_its_zeros_are_lost),
        cmocka_unit_test(other_ids_survive_being_taken_for_numbers_or_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
