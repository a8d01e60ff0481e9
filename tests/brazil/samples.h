/* Public data that the rules are held to. It is not ours to ship, so it is looked for in
 * ../shared/data, from the project's root. */
#pragma once

#include "base/buffer.h"

/* Returns the file's bytes with a terminator past them, for the caller to release. Skips the test
 * if the file is not there. */
struct buffer sample_read(const char *name);

/* Cuts the next line off the cursor and splits it at tabs. Returns how many fields it has, up to
 * `count`, or 0 at the end. */
size_t sample_next_line(char **cursor, char **fields, size_t count);
