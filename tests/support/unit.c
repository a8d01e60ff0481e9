#include "support/unit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

char *unit_write_file(const char *text)
{
    char *path = memory_copy_text("/tmp/lastro-test-XXXXXX");
    int file = mkstemp(path);
    assert_true(file >= 0);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
    return path;
}
