#include "base/assert.h"

#include <stdio.h>
#include <stdlib.h>

void assert_failed(const char *condition, const char *file, int line)
{
    /* Not through the log, which allocates and may be what failed. */
    fprintf(stderr, "lastro: assertion failed at %s:%d: %s\n", file, line, condition);
    abort();
}
