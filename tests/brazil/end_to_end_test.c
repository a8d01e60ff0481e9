#include "brazil/end_to_end.h"

#include "base/clock.h"
#include "base/memory.h"
#include "brazil/calendar.h"
#include "support/unit.h"

TEST(a_well_formed_id_gives_its_minute)
{
    uint64_t wall_ns = 0;
    char text[INSTANT_TEXT_BYTES];
    assert_true(end_to_end_parse("E99999A04202701041500abcDEF12345", 'E', &wall_ns));
    instant_format(wall_ns, text);
    assert_string_equal(text, "2027-01-04T15:00:00.000Z");
    assert_true(end_to_end_parse("D12345678196912312359abcDEF12345", 'D', &wall_ns));
    assert_int_equal(wall_ns, 0);
}

TEST(every_part_of_an_id_is_checked)
{
    const char *bad[] = {
        "",
        "E1234",
        "D12345678202701041500abcDEF12345",
        "e12345678202701041500abcDEF12345",
        "E99999a04202701041500abcDEF12345",
        "E12345678202702301500abcDEF12345",
        "E12345678202701042400abcDEF12345",
        "E12345678202701041560abcDEF12345",
        "E12345678999901041500abcDEF12345",
        "E12345678202701041500abc-EF12345",
        "E12345678202701041500abcDEF1234",
        "E12345678202701041500abcDEF123456",
    };
    for (size_t index = 0; index < COUNT_OF(bad); index++) {
        uint64_t wall_ns;
        assert_false(end_to_end_parse(bad[index], END_TO_END_PAYMENT, &wall_ns));
    }
}

TEST(a_new_id_is_stamped_in_utc_and_holds_all_64_bits)
{
    uint64_t sent_ns = 0, stamp_ns = 0;
    assert_true(instant_parse("2027-01-04T22:30:59-03:00", &sent_ns));
    char id[END_TO_END_BYTES];
    end_to_end_make(END_TO_END_PAYMENT, "99999A04", sent_ns, 62 + 61, id);
    assert_string_equal(id, "E99999A042027010501300000000001z");
    end_to_end_make(END_TO_END_RETURN, "00000000", sent_ns, UINT64_MAX, id);
    assert_string_equal(id, "D00000000202701050130LygHa16AHYF");
    assert_true(end_to_end_parse(id, END_TO_END_RETURN, &stamp_ns));
    assert_int_equal(stamp_ns, sent_ns - 59 * NS_PER_S);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_well_formed_id_gives_its_minute),
        cmocka_unit_test(every_part_of_an_id_is_checked),
        cmocka_unit_test(a_new_id_is_stamped_in_utc_and_holds_all_64_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
