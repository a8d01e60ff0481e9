#include "base/settings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "support/unit.h"

enum { GROUPS = SETTINGS_COMMON | SETTINGS_CLUSTER | SETTINGS_SERVER };

/* `flags` are separated by spaces, and live until the next call. */
static bool load(struct settings *settings, const char *flags, const char *file,
                 struct error *error)
{
    static char text[256];
    char *words[16];
    int count = 0;
    snprintf(text, sizeof text, "%s", flags);
    for (char *word = strtok(text, " "); word != NULL; word = strtok(NULL, " ")) {
        words[count++] = word;
    }
    char *path = unit_write_file(file);
    setenv("LASTRO_CONFIG", path, true);
    bool loaded = settings_load(settings, GROUPS, count, words, error);
    clearenv();
    unlink(path);
    free(path);
    return loaded;
}

static void expect_refusal(const char *flags, const char *file, const char *cause)
{
    struct settings settings;
    struct error error = {0};
    if (load(&settings, flags, file, &error) || strstr(error.message, cause) == NULL) {
        fail_msg("expected \"%s\", not \"%s\"", cause, error.message);
    }
    assert_null(strstr(error.message, "secret"));
    settings_release(&settings);
}

TEST(a_flag_overrides_the_environment_which_overrides_the_file)
{
    setenv("WRITE_DEADLINE_MS", "2", true);
    setenv("READ_DEADLINE_MS", "2", true);
    setenv("LOOKUP_CHUNK", "", true);
    struct settings settings;
    assert_true(load(&settings, "--write-deadline-ms 1 --holds-monitor=off",
                     "WRITE_DEADLINE_MS=3\nREAD_DEADLINE_MS=3\nLOOKUP_CHUNK=3\nHOLDS_MONITOR=yes\n"
                     "MAX_CONNECTIONS=\"\"\n",
                     &(struct error){0}));
    assert_int_equal(settings.write_deadline_ms, 1);
    assert_int_equal(settings.read_deadline_ms, 2);
    assert_int_equal(settings.lookup_chunk, 3);
    assert_int_equal(settings.max_connections, 16384);
    assert_false(settings.holds_monitor);
    assert_null(settings.tb_addresses);
    settings_release(&settings);
}

TEST(a_file_reads_the_same_however_it_was_saved)
{
    static const char *const files[] = {
        "LASTRO_TOKEN=a#b=\nTB_CLUSTER_ID=7",
        "\xef\xbb\xbfLASTRO_TOKEN = a#b=\r\n\r\nTB_CLUSTER_ID = 7\r\n",
        "# note\n[main]\n  token = 'a#b=' ; note\n\ttb-cluster-id: 7 # note\n",
        "export LASTRO_TOKEN=\"a#b=\"\nexport \t TB_CLUSTER_ID=7  \n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct settings settings;
        assert_true(load(&settings, "", files[i], &(struct error){0}));
        assert_string_equal(settings.token, "a#b=");
        assert_true(settings.tb_cluster_id == 7);
        settings_release(&settings);
    }
}

TEST(a_bad_flag_or_variable_is_named)
{
    static const char *const cases[][2] = {
        {"--tokn=secret", "unknown option --tokn; did you mean --token?"},
        {"--tb-address 1", "did you mean --tb-addresses?"},
        {"--lastro-tkoen secret", "did you mean --token?"},
        {"--instance 2", "unknown option --instance; see --help"},
        {"-data secret", "argument 1 is not an option; did you mean --data?"},
        {"--", "unknown option --; see --help"},
        {"--instances 2", "unknown option --instances, which is another command's"},
        {"--holds-monitor secret", "argument 2 is not an option"},
        {"--data", "--data needs a value"},
        {"--data=", "--data needs a value"},
        {"--token --holds-monitor", "--token needs a value"},
        {"--lookup-chunk 0", "--lookup-chunk must be a whole number from 1 to 8189, not \"0\""},
        {"--tb-cluster-id=-1", "--tb-cluster-id must be a decimal number"},
        {"--holds-monitor=maybe", "--holds-monitor must be true or false"},
        {"--config /no/such/file", "cannot read /no/such/file: No such file"},
        {"--config /", "cannot read /: Is a directory"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_refusal(cases[i][0], "", cases[i][1]);
    }
    setenv("WRITE_DEADLINE_MS", "10s", true);
    expect_refusal("", "", "WRITE_DEADLINE_MS must be a whole number from 1 to 3600000");
}

TEST(a_bad_line_is_named)
{
    static const char *const cases[][2] = {
        {"\nTB_ADRESSES=3000\n", "line 2: unknown setting TB_ADRESSES; did you mean TB_ADDRESSES?"},
        {"database-uri=secret\n", "did you mean DATABASE_URL?"},
        {"LASTRO_DATA =\xc2\xa0/var/lib/lastro\n", "line 1: it has a no-break space"},
        {"COLOUR=blue\n", "line 1: unknown setting COLOUR"},
        {"LASTRO_TOKEN secret==\n", "line 1: expected NAME = value"},
        {"secret+7w==\n", "line 1: expected NAME = value"},
        {"instances=2\n", "instances cannot be set in a file; give --instances"},
        {"LASTRO_CONFIG=/etc/other\n", "LASTRO_CONFIG cannot be set in a file"},
        {"token=secret\nLASTRO_TOKEN=secret\n", "line 2: LASTRO_TOKEN is set twice"},
        {"secret\nTB_CLUSTER_ID=1\n", "line 1: expected NAME = value"},
        {"LASTRO_TOKEN=\"secret #1\"\n", "line 1: LASTRO_TOKEN has no closing quote"},
        {"LOOKUP_CHUNK=1,000\n", "line 1: LOOKUP_CHUNK must be a whole number"},
        {"# note\rTB_CLUSTER_ID=1\r", "line 1: lines must end in LF or CRLF"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_refusal("", cases[i][0], cases[i][1]);
    }
    char long_line[5000];
    snprintf(long_line, sizeof long_line, "LASTRO_TOKEN=%04900d\n", 1);
    expect_refusal("", long_line, "line 1: the line is longer than 4 KiB");
}

int main(void)
{
    clearenv();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flag_overrides_the_environment_which_overrides_the_file),
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_bad_flag_or_variable_is_named),
        cmocka_unit_test(a_bad_line_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
