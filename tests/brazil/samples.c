#include "brazil/samples.h"

#include <stdio.h>

#include "support/unit.h"

struct buffer sample_read(const char *name)
{
    char path[256];
    snprintf(path, sizeof path, "../shared/data/%s", name);
    struct buffer bytes = {0};
    FILE *file = fopen(path, "rb");
    if (file == NULL) {
        print_message("%s is absent\n", path);
        skip();
        return bytes;
    }
    for (size_t size; (size = fread(buffer_reserve(&bytes, 4096), 1, 4096, file)) > 0;) {
        bytes.size += size;
    }
    fclose(file);
    bytes.data[bytes.size] = '\0';
    return bytes;
}

size_t sample_next_line(char **cursor, char **fields, size_t count)
{
    *cursor += strspn(*cursor, "\r\n");
    if (**cursor == '\0') {
        return 0;
    }
    char *line = *cursor;
    *cursor += strcspn(line, "\r\n");
    if (**cursor != '\0') {
        *(*cursor)++ = '\0';
    }
    size_t found = 0;
    while (found < count && line != NULL) {
        fields[found++] = strsep(&line, "\t");
    }
    return found;
}
