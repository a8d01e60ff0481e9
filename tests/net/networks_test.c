#include "net/networks.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "support/unit.h"

static bool allows(const char *list, const char *host)
{
    struct networks networks;
    struct error error;
    assert_true(networks_parse(&networks, "ALLOWED", list, &error));
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    if (inet_pton(AF_INET, host, &ipv4.sin_addr) == 1) {
        return networks_contain(&networks, (struct sockaddr *)&ipv4);
    }
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    assert_int_equal(inet_pton(AF_INET6, host, &ipv6.sin6_addr), 1);
    return networks_contain(&networks, (struct sockaddr *)&ipv6);
}

TEST(a_network_ends_where_its_prefix_does)
{
    const char *list = " 10.1.2.0/23,192.0.2.7 , fd00:0:0:80::/57,";
    assert_true(allows(list, "10.1.2.0"));
    assert_true(allows(list, "10.1.3.255"));
    assert_false(allows(list, "10.1.1.255"));
    assert_false(allows(list, "10.1.4.0"));
    assert_true(allows(list, "192.0.2.7"));
    assert_false(allows(list, "192.0.2.6"));
    assert_true(allows(list, "fd00:0:0:ff::1"));
    assert_false(allows(list, "fd00:0:0:7f::1"));
    assert_false(allows(list, "127.0.0.1"));
}

TEST(an_ipv4_host_is_the_same_on_an_ipv6_socket)
{
    assert_true(allows("10.0.0.0/8", "::ffff:10.9.9.9"));
    assert_false(allows("10.0.0.0/8", "::ffff:11.0.0.1"));
    assert_false(allows("10.0.0.0/8", "::10.9.9.9"));
    assert_true(allows("::ffff:10.0.0.0/104", "10.9.9.9"));
}

TEST(all_of_one_family_lets_in_none_of_the_other)
{
    assert_true(allows("0.0.0.0/0", "203.0.113.1"));
    assert_false(allows("0.0.0.0/0", "2001:db8::1"));
    assert_true(allows("::/0", "2001:db8::1"));
    assert_false(allows("::/0", "203.0.113.1"));
    assert_false(allows("::/0", "::ffff:203.0.113.1"));
}

TEST(a_slip_is_named)
{
    const char *const cases[][2] = {
        {"10.0.0.1/8", "\"10.0.0.1/8\" has bits set beyond its prefix"},
        {"::1, 10.0.0.0/33", "\"10.0.0.0/33\" has an invalid prefix length"},
        {"10.0.0.0/", "invalid prefix length"},
        {"::/129", "invalid prefix length"},
        {"10.0.0/8", "is not an IP address"},
        {"localhost", "is not an IP address"},
        {"1111:2222:3333:4444:5555:6666:123.123.123.1234", "is not an IP address"},
        {" , ", "lists no network"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct networks networks;
        struct error error;
        assert_false(networks_parse(&networks, "ALLOWED", cases[i][0], &error));
        assert_non_null(strstr(error.message, cases[i][1]));
    }
}

TEST(the_list_has_a_limit)
{
    struct networks networks;
    struct error error;
    struct buffer list = {0};
    for (int i = 0; i <= NETWORKS_MAX; i++) {
        buffer_format(&list, "::%x,", i);
        assert_int_equal(networks_parse(&networks, "ALLOWED", (char *)list.data, &error),
                         i < NETWORKS_MAX);
    }
    buffer_release(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_network_ends_where_its_prefix_does),
        cmocka_unit_test(an_ipv4_host_is_the_same_on_an_ipv6_socket),
        cmocka_unit_test(all_of_one_family_lets_in_none_of_the_other),
        cmocka_unit_test(a_slip_is_named),
        cmocka_unit_test(the_list_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
