/* cmocka with the headers that it needs first, and what unit tests have in common. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* A test that takes no state. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Writes `text` to a new temporary file and returns its path, which the caller unlinks and frees.
 */
char *unit_write_file(const char *text);
