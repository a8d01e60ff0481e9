#include "net/address.h"

#include <string.h>

#include "base/memory.h"
#include "support/unit.h"

static void assert_resolves(const char *text, const char *expected, const char *alternative)
{
    struct address address;
    struct sockaddr_storage resolved;
    struct error error;
    char formatted[ADDRESS_TEXT_BYTES];
    assert_true(address_parse(text, &address, &error));
    assert_true(address_resolve(&address, NULL, &resolved, &error));
    address_format(&resolved, formatted);
    if (alternative == NULL || strcmp(formatted, alternative) != 0) {
        assert_string_equal(formatted, expected);
    }
}

TEST(every_form_resolves)
{
    assert_resolves("127.0.0.1:1", "127.0.0.1:1", NULL);
    assert_resolves("localhost:8080", "127.0.0.1:8080", NULL);
    assert_resolves("[::1]:65535", "[::1]:65535", NULL);
    assert_resolves(":50051", "[::]:50051", "0.0.0.0:50051");
}

TEST(anything_else_is_refused_and_quoted)
{
    static const char *const texts[] = {
        "",       "8080",  "host",  "host:",   "host:0",      "host:65536", "host:-1",
        "::1:80", "[::1]", "[]:80", "[::1:80", "http://a:80", "a b:80",     "host:80/",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct address address;
        struct error error;
        assert_false(address_parse(texts[i], &address, &error));
        assert_non_null(strstr(error.message, texts[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_resolves),
        cmocka_unit_test(anything_else_is_refused_and_quoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
