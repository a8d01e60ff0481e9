#include "net/tokens.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/router.h"
#include "support/unit.h"

enum { SCOPE_ALL = SCOPE_READ | SCOPE_WRITE | SCOPE_ADMIN | SCOPE_RAIL };

static struct tokens *load(const char *token, const char *text, struct error *error)
{
    char *path = unit_write_file(text);
    struct tokens *tokens = tokens_load(token, path, NULL, error);
    unlink(path);
    free(path);
    return tokens;
}

static unsigned scopes(const struct tokens *tokens, const char *secret)
{
    char name[PRINCIPAL_BYTES];
    return tokens_scopes(tokens, secret, strlen(secret), name);
}

TEST(each_scope_includes_the_ones_below)
{
    struct error error;
    struct tokens *tokens = load(" all\n",
                                 "[a]\ntoken = r\nscope = read\n"
                                 "[b]\ntoken = w\nscope = write\n"
                                 "[c]\ntoken = x\nscope = admin\n",
                                 &error);
    assert_non_null(tokens);
    assert_int_equal(scopes(tokens, "r"), SCOPE_READ);
    assert_int_equal(scopes(tokens, "w"), SCOPE_READ | SCOPE_WRITE);
    assert_int_equal(scopes(tokens, "x"), SCOPE_READ | SCOPE_WRITE | SCOPE_ADMIN);
    assert_int_equal(scopes(tokens, "all"), SCOPE_ALL);
    assert_int_equal(scopes(tokens, ""), SCOPE_NONE);
    tokens_destroy(tokens);
}

TEST(a_file_reads_the_same_however_it_was_saved)
{
    static const char *const texts[] = {
        "\xef\xbb\xbf[a]\r\ntoken = s3cret==\r\nscope = read\r\n",
        "# note\n\n[a]\n  Scope: 'READ' ; note\n\tTOKEN=\"s3cret==\"  ",
        "[opera\xc3\xa7\xc3\xb5"
        "es]\ntoken = s3cret== # note\nscope = read # note\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct error error;
        struct tokens *tokens = load(NULL, texts[i], &error);
        assert_non_null(tokens);
        assert_int_equal(scopes(tokens, "s3cret=="), SCOPE_READ);
        tokens_destroy(tokens);
    }
}

TEST(a_bad_file_names_the_cause_and_never_the_secret)
{
    static const char *const cases[][2] = {
        {"", "holds no token"},
        {"s3cret\n", "line 1: expected [name]"},
        {"token = s3cret\n", "line 1: expected a token's [name]"},
        {"[a]\ns3cret==\n", "line 2: expected token ="},
        {"[a]\ntoken = s3cret\n", "[a] has no scope"},
        {"[a]\nscope = read\n", "[a] has no token"},
        {"[a]\ntoken =\nscope = read\n", "line 2: a token must have"},
        {"[a]\nscope = s3cret\n", "line 2: scope must be"},
        {"[a]\ntoken = s3cret note\n", "character 7 of the token"},
        {"[a]\ntoken = s3cret\ntoken = other\ntoken = third\n", "more than two tokens"},
        {"[a]\ntoken = 1\ntoken = s3cret\n[b]\ntoken = s3cret\n", "[b] has the same token as a"},
        {"[opera\xe7\xf5"
         "es]\ntoken = s3cret\nscope = read\n",
         "line 2: the name is not UTF-8"},
        {"[a]\nscope = read\nscope = admin\n", "two scopes"},
        {"[a]\ntoken = s3cret\n[b]\ntoken = s3cret\n", "[b] has the same token as a"},
        {"[a]\ntoken = 1\n[b]\ntoken = 2\n[a]\ntoken = 3\n", "[a] appears twice"},
        {"[a]\rtoken = s3cret\rscope = read\r", "not CR"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_null(load(NULL, cases[i][0], &error));
        if (strstr(error.message, cases[i][1]) == NULL || strstr(error.message, "s3cret") != NULL) {
            fail_msg("case %zu: %s", i, error.message);
        }
    }
}

TEST(with_no_source_of_tokens_it_refuses)
{
    struct error error;
    assert_null(tokens_load(NULL, NULL, NULL, &error));
    assert_non_null(strstr(error.message, "LASTRO_TOKEN"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_scope_includes_the_ones_below),
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_bad_file_names_the_cause_and_never_the_secret),
        cmocka_unit_test(with_no_source_of_tokens_it_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
