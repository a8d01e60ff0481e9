#include "net/edge.h"

#include "base/memory.h"
#include "support/unit.h"

TEST(the_caller_is_the_rightmost_hop_that_is_not_a_proxy)
{
    static const struct {
        const char *lines[2];
        const char *caller;
    } cases[] = {
        {{""}, "10.0.0.1"},
        {{"192.0.2.1"}, "192.0.2.1"},
        {{"203.0.113.9, 192.0.2.1,10.0.0.2 ,\t10.0.0.3"}, "192.0.2.1"},
        {{"203.0.113.9", "192.0.2.1, 10.0.0.2"}, "192.0.2.1"},
        {{"192.0.2.1", "10.0.0.2"}, "192.0.2.1"},
        {{"10.0.0.3, 10.0.0.2"}, "10.0.0.3"},
        {{"192.0.2.1:4711"}, "192.0.2.1"},
        {{"[2001:db8::1]:4711"}, "2001:db8::1"},
        {{"2001:DB8:0::1"}, "2001:db8::1"},
        {{"rubbish, 192.0.2.1"}, "192.0.2.1"},
        {{"203.0.113.9, unknown"}, "10.0.0.1"},
        {{"203.0.113.9, ["}, "10.0.0.1"},
    };
    struct edge edge;
    struct error error;
    u128 peer;
    assert_true(edge_init(&edge, "10.0.0.0/8", NULL, &error));
    assert_true(host_parse("10.0.0.1", 8, &peer));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        u128 host = peer;
        for (size_t j = 0; j < 2 && cases[i].lines[j] != NULL; j++) {
            edge_follow(&edge, peer, cases[i].lines[j], strlen(cases[i].lines[j]), &host);
        }
        char text[HOST_TEXT_BYTES];
        host_format(host, text);
        assert_string_equal(text, cases[i].caller);
    }
    edge_release(&edge);
}

static bool takes(const char *origins)
{
    struct edge edge;
    struct error error;
    bool taken = edge_init(&edge, NULL, origins, &error);
    edge_release(&edge);
    return taken;
}

TEST(an_origin_that_no_browser_would_send_is_refused)
{
    assert_true(takes("https://a.example, http://[::1]:3000,capacitor://localhost *"));
    static const char *const slips[] = {"a.example",
                                        "https://a.example/",
                                        "https://*.example",
                                        "https://",
                                        "https://a.example:443",
                                        "http://a.example:80",
                                        "://example",
                                        "null"};
    for (size_t i = 0; i < COUNT_OF(slips); i++) {
        assert_false(takes(slips[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_caller_is_the_rightmost_hop_that_is_not_a_proxy),
        cmocka_unit_test(an_origin_that_no_browser_would_send_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
