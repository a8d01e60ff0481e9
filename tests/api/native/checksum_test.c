#include "api/native/checksum.h"

#include <string.h>

#include "base/random.h"
#include "support/unit.h"

static void assert_checksum(const void *bytes, size_t size, const char *tag)
{
    u128 checksum = native_checksum(bytes, size);
    assert_memory_equal(&checksum, tag, sizeof checksum);
}

TEST(it_matches_the_tags_that_tigerbeetle_publishes)
{
    const uint8_t zeros[16] = {0};
    assert_checksum(zeros, 0, "\x83\xcc\x60\x0d\xc4\xe3\xe7\xe6\x2d\x40\x55\x82\x61\x74\xf1\x49");
    assert_checksum(zeros, 16, "\xf7\x2a\xd4\x8d\xd0\x5d\xd1\x65\x61\x33\x10\x1c\xd4\xbe\x3a\x26");
}

TEST(every_byte_counts_at_every_size_and_alignment)
{
    struct random random = {1};
    uint8_t bytes[100];
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (uint8_t)random_next(&random);
    }
    for (size_t size = 1; size <= sizeof bytes; size++) {
        uint8_t moved[sizeof bytes + 16];
        uint8_t *copy = memcpy(moved + size % 16, bytes, size);
        u128 checksum = native_checksum(bytes, size);
        assert_true(native_checksum(copy, size) == checksum);
        for (size_t i = 0; i < size; i++) {
            copy[i] ^= 1;
            assert_true(native_checksum(copy, size) != checksum);
            copy[i] ^= 1;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_matches_the_tags_that_tigerbeetle_publishes),
        cmocka_unit_test(every_byte_counts_at_every_size_and_alignment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
