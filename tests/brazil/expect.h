/* Assertions for readers that answer with NULL or with what is wrong. */
#pragma once

#include <string.h>

#include "support/unit.h"

static inline void expect_accepted(const char *input, const char *problem)
{
    if (problem != NULL) {
        fail_msg("\"%s\" was refused: %s", input, problem);
    }
}

static inline void expect_refused(const char *input, const char *problem, const char *words)
{
    if (problem == NULL || strstr(problem, words) == NULL) {
        fail_msg("\"%s\" should be refused with \"%s\", not: %s", input, words,
                 problem != NULL ? problem : "accepted");
    }
}

typedef const char *id_reader(const char *text, char *id);

static inline void expect_id(id_reader *read, const char *input, const char *expected)
{
    char id[128];
    expect_accepted(input, read(input, id));
    assert_string_equal(id, expected);
}

static inline void expect_no_id(id_reader *read, const char *input, const char *words)
{
    char id[128];
    expect_refused(input, read(input, id), words);
}
