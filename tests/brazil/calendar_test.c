#include "brazil/calendar.h"

#include <time.h>

#include "base/clock.h"
#include "base/memory.h"
#include "brazil/samples.h"
#include "support/unit.h"

static int32_t day_of(const char *text)
{
    int32_t day = 0;
    assert_true(date_parse(text, &day));
    return day;
}

static uint64_t instant_of(const char *text)
{
    uint64_t wall_ns = 0;
    assert_true(instant_parse(text, &wall_ns));
    return wall_ns;
}

static struct tm by_the_c_library(int32_t day)
{
    struct tm fields;
    gmtime_r(&(time_t){(time_t)day * 86400}, &fields);
    return fields;
}

TEST(every_date_agrees_with_the_c_library)
{
    for (int32_t day = 0, last = day_of("2199-12-31"); day <= last; day++) {
        char ours[DATE_TEXT_BYTES], theirs[DATE_TEXT_BYTES];
        struct tm fields = by_the_c_library(day);
        strftime(theirs, sizeof theirs, "%F", &fields);
        date_format(day, ours);
        assert_string_equal(ours, theirs);
        assert_int_equal(day_of(ours), day);
    }
}

TEST(dates_that_do_not_exist_or_are_spelled_otherwise_are_refused)
{
    const char *bad[] = {
        "",           "2027-02-29", "2100-02-29",  "2027-04-31",          "2027-13-01",
        "2027-00-10", "2027-01-00", "2027-12-32",  "1969-12-31",          "2200-01-01",
        "2027-1-4",   "04/01/2027", "2027-01-04 ", "2027-01-04T00:00:00Z"};
    for (size_t index = 0; index < COUNT_OF(bad); index++) {
        int32_t day;
        assert_false(date_parse(bad[index], &day));
    }
}

TEST(instants_take_offsets_and_fractions)
{
    assert_int_equal(instant_of("1970-01-01T00:00:01.5Z"), 1500 * NS_PER_MS);
    assert_int_equal(instant_of("1970-01-01t00:00:00.1234567899z"), 123456789);
    assert_int_equal(instant_of("2027-01-04T22:30:00-03:00"), instant_of("2027-01-05T01:30:00Z"));
    assert_int_equal(instant_of("2027-01-04T05:30:00+05:30"), instant_of("2027-01-04T00:00:00Z"));
    assert_int_equal(instant_of("2016-12-31T23:59:60Z"), instant_of("2017-01-01T00:00:00Z"));
    char text[INSTANT_TEXT_BYTES];
    instant_format(instant_of("2199-12-31T23:58:57.0129Z"), text);
    assert_string_equal(text, "2199-12-31T23:58:57.012Z");
}

TEST(an_instant_needs_every_part_and_a_zone)
{
    const char *bad[] = {"2027-01-04",
                         "2027-01-04T15:00:00",
                         "2027-01-04T15:00Z",
                         "2027-01-04T24:00:00Z",
                         "2027-01-04T15:00:60Z",
                         "2027-01-04T15:00:00.Z",
                         "2027-01-04T15:00:00+24:00",
                         "2027-01-04T15:00:00Z ",
                         "1970-01-01T00:00:00+00:01"};
    for (size_t index = 0; index < COUNT_OF(bad); index++) {
        uint64_t wall_ns;
        assert_false(instant_parse(bad[index], &wall_ns));
    }
}

TEST(a_time_of_day_runs_to_midnight)
{
    int32_t minute = 0;
    assert_true(time_of_day_parse("06:30", &minute));
    assert_int_equal(minute, 390);
    assert_true(time_of_day_parse("24:00", &minute));
    assert_int_equal(minute, MINUTES_PER_DAY);
    assert_false(time_of_day_parse("24:01", &minute));
    assert_false(time_of_day_parse("06:60", &minute));
    assert_false(time_of_day_parse("6:30", &minute));
    assert_false(time_of_day_parse("06:30:00", &minute));
}

TEST(the_day_turns_in_sao_paulo_at_three_utc)
{
    uint64_t midnight = instant_of("2027-01-05T03:00:00Z");
    assert_int_equal(sao_paulo_day(midnight - 1), day_of("2027-01-04"));
    assert_int_equal(sao_paulo_minute(midnight - 1), 1439);
    assert_int_equal(sao_paulo_day(midnight), day_of("2027-01-05"));
    assert_int_equal(sao_paulo_minute(midnight), 0);
    assert_int_equal(sao_paulo_instant(day_of("2027-01-04"), MINUTES_PER_DAY), midnight);
    assert_int_equal(sao_paulo_day(0), -1);
    assert_int_equal(sao_paulo_minute(0), 21 * 60);
}

TEST(the_twentieth_of_november_is_a_holiday_from_2024)
{
    assert_null(calendar_closure(day_of("2023-11-20")));
    assert_string_equal(calendar_closure(day_of("2024-11-20")), "Black Consciousness Day");
    assert_string_equal(calendar_closure(day_of("2028-11-20")), "Black Consciousness Day");
}

TEST(weekends_and_feasts_are_named)
{
    assert_string_equal(calendar_closure(day_of("2027-02-06")), "Saturday");
    assert_string_equal(calendar_closure(day_of("2027-02-07")), "Sunday");
    assert_string_equal(calendar_closure(day_of("2027-02-08")), "Carnival");
    assert_string_equal(calendar_closure(day_of("2027-02-09")), "Carnival");
    assert_string_equal(calendar_closure(day_of("2027-03-26")), "Good Friday");
    assert_string_equal(calendar_closure(day_of("2027-05-27")), "Corpus Christi");
}

TEST(ash_wednesday_and_the_eves_are_business_days)
{
    assert_null(calendar_closure(day_of("2027-02-10")));
    assert_null(calendar_closure(day_of("2027-12-24")));
    assert_null(calendar_closure(day_of("2027-12-31")));
}

TEST(the_calendar_equals_anbimas_on_every_date_to_2099)
{
    struct buffer file = sample_read("ANBIMA.cal");
    static bool listed[UINT16_MAX];
    char *cursor = (char *)file.data, *line;
    while (sample_next_line(&cursor, &line, 1) > 0) {
        if (line[0] != 'S') { /* Saturday and Sunday. */
            listed[day_of(line)] = true;
        }
    }
    for (int32_t day = day_of("2000-01-01"), last = day_of("2099-12-31"); day <= last; day++) {
        bool weekend = by_the_c_library(day).tm_wday % 6 == 0;
        assert_int_equal(calendar_closure(day) != NULL, listed[day] || weekend);
    }
    buffer_release(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_date_agrees_with_the_c_library),
        cmocka_unit_test(dates_that_do_not_exist_or_are_spelled_otherwise_are_refused),
        cmocka_unit_test(instants_take_offsets_and_fractions),
        cmocka_unit_test(an_instant_needs_every_part_and_a_zone),
        cmocka_unit_test(a_time_of_day_runs_to_midnight),
        cmocka_unit_test(the_day_turns_in_sao_paulo_at_three_utc),
        cmocka_unit_test(the_twentieth_of_november_is_a_holiday_from_2024),
        cmocka_unit_test(weekends_and_feasts_are_named),
        cmocka_unit_test(ash_wednesday_and_the_eves_are_business_days),
        cmocka_unit_test(the_calendar_equals_anbimas_on_every_date_to_2099),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
