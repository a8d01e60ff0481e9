#include "ledger/tigerbeetle/replicas.h"

#include <string.h>

#include "base/memory.h"
#include "support/unit.h"

TEST(every_form_becomes_numeric_and_keeps_its_place)
{
    static const char *const cases[][2] = {
        {"3002,3000,3001", "127.0.0.1:3002,127.0.0.1:3000,127.0.0.1:3001"},
        {"10.0.0.9:1, 10.0.0.1:65535\r\n", "10.0.0.9:1,10.0.0.1:65535"},
        {"10.0.0.9", "10.0.0.9:3001"},
        {"localhost:3000,localhost", "127.0.0.1:3000,127.0.0.1:3001"},
        {"[::1]:3000,[2001:db8::7]", "[::1]:3000,[2001:db8::7]:3001"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct replicas replicas;
        struct error error;
        char list[512];
        assert_true(replicas_parse(cases[i][0], &replicas, &error));
        assert_true(replicas_resolve(&replicas, list, sizeof list, &error));
        assert_string_equal(list, cases[i][1]);
    }
}

TEST(a_name_that_stops_resolving_keeps_its_last_address)
{
    static const char no_name[] = "empty..label"; /* The resolver refuses it without a query. */
    struct replicas replicas;
    struct error error;
    char list[512];
    assert_true(replicas_parse("10.0.0.9:1,localhost:2", &replicas, &error));
    assert_true(replicas_resolve(&replicas, list, sizeof list, &error));
    memcpy(replicas.each[1].host, no_name, sizeof no_name);
    assert_true(replicas_resolve(&replicas, list, sizeof list, &error));
    assert_string_equal(list, "10.0.0.9:1,127.0.0.1:2");

    assert_true(replicas_parse(no_name, &replicas, &error));
    assert_false(replicas_resolve(&replicas, list, sizeof list, &error));
    assert_non_null(strstr(error.message, "cannot resolve empty..label"));
}

TEST(a_bad_entry_is_named)
{
    static const char *const cases[][2] = {
        {"3000,,3002", "entry 2, \"\""},
        {"3000,", "entry 2, \"\""},
        {"0", "entry 1, \"0\""},
        {"3000,65536", "entry 2, \"65536\""},
        {"host:", "\"host:\""},
        {":3000", "\":3000\""},
        {"::1", "\"::1\""},
        {"[::1", "\"[::1\""},
        {"[::1]3000", "\"[::1]3000\""},
        {"tcp://host:3000", "\"tcp://host:3000\""},
        {"3000 3001", "\"3000 3001\""},
        {"3000;3001", "\"3000;3001\""},
        {"3000.3001", "\"3000.3001\""},
        {"10.0.1:3000", "\"10.0.1:3000\""},
        {"010.0.0.1:3000", "\"010.0.0.1:3000\""},
        {"1,2,3,4,5,6,7", "more than 6 replicas"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct replicas replicas;
        struct error error;
        assert_false(replicas_parse(cases[i][0], &replicas, &error));
        assert_non_null(strstr(error.message, cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_becomes_numeric_and_keeps_its_place),
        cmocka_unit_test(a_name_that_stops_resolving_keeps_its_last_address),
        cmocka_unit_test(a_bad_entry_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
