/* The classifier alone: no test here opens a socket or resolves a name. */
#include "events/webhook/target.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "support/unit.h"

static bool permits(const char *allowed, const char *host, bool encrypted)
{
    struct webhook_targets targets;
    struct error error;
    assert_true(webhook_targets_init(&targets, allowed, &error));
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    bool is_ipv6 = inet_pton(AF_INET6, host, &ipv6.sin6_addr) == 1;
    assert_true(is_ipv6 || inet_pton(AF_INET, host, &ipv4.sin_addr) == 1);
    return webhook_targets_permit(&targets, is_ipv6 ? (void *)&ipv6 : (void *)&ipv4, encrypted);
}

TEST(what_is_not_public_is_refused_in_every_form)
{
    const char *const hosts[] = {
        "0.0.0.0",
        "10.255.255.255",
        "100.64.0.1",
        "127.0.0.1",
        "127.255.0.9",
        "169.254.0.1",
        "172.31.255.255",
        "192.0.0.1",
        "192.168.0.1",
        "198.19.0.1",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "fe80::1",
        "fec0::1",
        "fd00::1",
        "ff02::1",
        "100::1",
        "2001:db8::1",
        "::ffff:127.0.0.1",
        "::ffff:100.64.0.1",
        "::127.0.0.1",
        "::ffff:0:10.0.0.1",
        "64:ff9b::10.0.0.1",
        "64:ff9b:1::10.0.0.1",
        "2002:7f00:1::1",
        "2001:0:1:2::80ff:fffe",
        "2600::5efe:10.0.0.1",
        "2600::200:5efe:127.0.0.1",
    };
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        if (permits(NULL, hosts[i], true)) {
            fail_msg("%s is permitted", hosts[i]);
        }
    }
}

TEST(public_addresses_are_permitted_only_over_https)
{
    const char *const hosts[] = {
        "9.255.255.255", "11.0.0.0",    "100.128.0.0",     "172.32.0.0",        "223.255.255.255",
        "2600::1",       "2001:200::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1", "2002:b00:1::1",
    };
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        assert_true(permits(NULL, hosts[i], true));
        assert_false(permits(NULL, hosts[i], false));
    }
}

TEST(an_allowed_network_opens_itself_alone)
{
    assert_true(permits("10.1.0.0/16", "10.1.2.3", false));
    assert_true(permits("10.1.0.0/16", "64:ff9b::10.1.2.3", false));
    assert_false(permits("10.1.0.0/16", "10.2.0.0", true));
    assert_false(permits("::/0", "64:ff9b::127.0.0.1", true));
    assert_false(permits("::/0", "::ffff:127.0.0.1", true));
}

TEST(a_url_is_refused_early_where_that_can_be_known)
{
    const char *const urls[] = {
        "https://127.0.0.1/",
        "https://2130706433/",
        "https://0x7f.1/",
        "https://0177.0.0.1/",
        "https://[::1]/",
        "https://[::ffff:7f00:1]/",
        "https://hooks.example@127.0.0.1/",
        "http://hooks.example/",
        "ftp://hooks.example/",
        "hooks.example",
        "https://",
        "",
        "https://hooks.example/a b",
        "https://hooks.example/\r\nX: y",
        "https://hooks.example:99999",
    };
    struct webhook_targets targets;
    struct error error;
    assert_true(webhook_targets_init(&targets, NULL, &error));
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        if (webhook_targets_check_url(&targets, urls[i], &error) != NULL) {
            fail_msg("%s is accepted", urls[i]);
        }
    }
    char *shown = webhook_targets_check_url(&targets, "https://a:b@hooks.example/in?x=1", &error);
    assert_string_equal(shown, "https://hooks.example/in?x=1");
    free(shown);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_not_public_is_refused_in_every_form),
        cmocka_unit_test(public_addresses_are_permitted_only_over_https),
        cmocka_unit_test(an_allowed_network_opens_itself_alone),
        cmocka_unit_test(a_url_is_refused_early_where_that_can_be_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
