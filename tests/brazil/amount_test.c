#include "brazil/amount.h"

#include "base/memory.h"
#include "base/random.h"
#include "support/unit.h"

TEST(a_centavo_is_a_hundred_units_however_it_arrives)
{
    int64_t parsed = 0, converted = 0;
    assert_true(amount_parse("0.01", &parsed));
    assert_true(amount_from_centavos((struct centavos){1}, &converted));
    assert_int_equal(parsed, 100);
    assert_int_equal(converted, 100);
}

TEST(only_reais_with_two_decimals_parse)
{
    const char *bad[] = {"",    "1",     "1.",    ".50",   "1.5",   "1.005", "1,00",
                         "1e2", "-1.00", "+1.00", " 1.00", "1.00 ", "1.0x",  "1.000.00"};
    for (size_t index = 0; index < COUNT_OF(bad); index++) {
        int64_t units;
        assert_false(amount_parse(bad[index], &units));
    }
}

TEST(amounts_end_at_the_most_that_pix_carries)
{
    int64_t units = 0;
    assert_true(amount_parse("9999999999.99", &units));
    assert_int_equal(units, AMOUNT_UNITS_MAX);
    assert_false(amount_parse("10000000000.00", &units));
    assert_false(amount_parse("18446744073709551617.00", &units));
    assert_false(amount_from_centavos((struct centavos){1000000000000}, &units));
    assert_false(amount_from_centavos((struct centavos){INT64_MAX}, &units));
    assert_false(amount_from_centavos((struct centavos){-1}, &units));
}

TEST(any_value_formats_without_rounding)
{
    const struct {
        int64_t units;
        const char *text;
    } cases[] = {
        {0, "0.00"},
        {105000, "10.50"},
        {-100, "-0.01"},
        {10010, "1.0010"},
        {INT64_MAX, "922337203685477.5807"},
        {INT64_MIN, "-922337203685477.5808"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        char text[AMOUNT_TEXT_BYTES];
        size_t length = amount_format(cases[index].units, text);
        assert_string_equal(text, cases[index].text);
        assert_int_equal(text[length], '\0');
    }
}

TEST(whole_centavos_survive_text)
{
    struct random random = {1};
    for (int round = 0; round < 10000; round++) {
        int64_t units = (int64_t)(random_below(&random, 1000000000000) >> round % 40) * 100, again;
        char text[AMOUNT_TEXT_BYTES];
        amount_format(units, text);
        assert_true(amount_parse(text, &again));
        assert_int_equal(again, units);
    }
}

TEST(a_share_is_rounded_down_to_a_centavo)
{
    assert_int_equal(amount_share(10000, 3333), 3300);
    assert_int_equal(amount_share(100, 9999), 0);
    assert_int_equal(amount_share(AMOUNT_UNITS_MAX, 10000), AMOUNT_UNITS_MAX);
    assert_int_equal(amount_share(AMOUNT_UNITS_MAX, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_centavo_is_a_hundred_units_however_it_arrives),
        cmocka_unit_test(only_reais_with_two_decimals_parse),
        cmocka_unit_test(amounts_end_at_the_most_that_pix_carries),
        cmocka_unit_test(any_value_formats_without_rounding),
        cmocka_unit_test(whole_centavos_survive_text),
        cmocka_unit_test(a_share_is_rounded_down_to_a_centavo),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
