#include "cli/bench/latency.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "support/unit.h"

TEST(a_percentile_is_never_low_and_barely_high)
{
    static struct latency latency;
    struct random random = {1};
    for (int i = 0; i < 500; i++) {
        uint64_t duration_ns = random_next(&random) >> (2 + i % 62);
        latency = (struct latency){0};
        latency_add(&latency, duration_ns);
        latency_add(&latency, UINT64_MAX);
        assert_in_range(latency_percentile_ns(&latency, 500), duration_ns,
                        duration_ns + duration_ns / 256);
        assert_int_equal(latency_percentile_ns(&latency, 990), UINT64_MAX);
    }
}

TEST(percentiles_go_by_rank)
{
    static struct latency latency;
    assert_int_equal(latency_percentile_ns(&latency, 500), 0);
    for (uint64_t duration_ns = 200; duration_ns > 0; duration_ns--) {
        latency_add(&latency, duration_ns);
    }
    assert_int_equal(latency_percentile_ns(&latency, 500), 100);
    assert_int_equal(latency_percentile_ns(&latency, 990), 198);
}

TEST(slow_calls_are_counted_exactly)
{
    static struct latency latency;
    const uint64_t durations_ns[] = {600 * NS_PER_MS, 600 * NS_PER_MS + 1, 3000 * NS_PER_MS,
                                     3000 * NS_PER_MS + 1};
    for (size_t i = 0; i < COUNT_OF(durations_ns); i++) {
        latency_add(&latency, durations_ns[i]);
    }
    assert_int_equal(latency.over_600_ms, 3);
    assert_int_equal(latency.over_3000_ms, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_percentile_is_never_low_and_barely_high),
        cmocka_unit_test(percentiles_go_by_rank),
        cmocka_unit_test(slow_calls_are_counted_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
