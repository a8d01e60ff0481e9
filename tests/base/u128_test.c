#include "base/u128.h"

#include <string.h>

#include "base/random.h"
#include "support/unit.h"

static bool parse(const char *text, u128 *value)
{
    return u128_parse(text, strlen(text), value);
}

TEST(the_largest_value_parses_and_the_next_overflows)
{
    u128 value = 0;
    assert_true(parse("340282366920938463463374607431768211455", &value));
    assert_true(value == U128_MAX);
    assert_false(parse("340282366920938463463374607431768211456", &value));
    assert_false(parse("3402823669209384634633746074317682114550", &value));
}

TEST(only_digits_parse)
{
    const char *bad[] = {"", "-1", "+1", " 1", "1 ", "1.0", "1e3", "0x10", "\xd9\xa1"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        u128 value = 0;
        assert_false(parse(bad[i], &value));
    }
}

TEST(zeros_inside_a_large_value_are_kept)
{
    char text[U128_TEXT_BYTES];
    assert_int_equal(u128_format((u128)10000000000000000000ULL * 100 + 7, text), 22);
    assert_string_equal(text, "1000000000000000000007");
    u128_format(0, text);
    assert_string_equal(text, "0");
}

TEST(values_of_every_width_survive_text)
{
    struct random random = {1};
    for (unsigned i = 0; i < 12800; i++) {
        u128 value = random_next(&random);
        value = (value << 64 | random_next(&random)) >> (i % 128);
        char text[U128_TEXT_BYTES];
        u128 parsed = 0;
        assert_true(u128_parse(text, u128_format(value, text), &parsed));
        assert_true(parsed == value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_largest_value_parses_and_the_next_overflows),
        cmocka_unit_test(only_digits_parse),
        cmocka_unit_test(zeros_inside_a_large_value_are_kept),
        cmocka_unit_test(values_of_every_width_survive_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
