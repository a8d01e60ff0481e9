#include "base/file.h"

#include <errno.h>
#include <stdio.h>

enum { READ_BYTES = 1 << 20 };

bool file_read(const char *path, unsigned gib_max, struct buffer *bytes, struct error *error)
{
    size_t bytes_max = (size_t)gib_max << 30;
    FILE *stream = fopen(path, "rbe");
    if (stream == NULL) {
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    }
    while (bytes->size <= bytes_max && !feof(stream) && !ferror(stream)) {
        bytes->size += fread(buffer_reserve(bytes, READ_BYTES), 1, READ_BYTES, stream);
    }
    bool loaded = !ferror(stream) || error_set(error, "cannot read %s: %s", path, strerror(errno));
    fclose(stream);
    return loaded && (bytes->size <= bytes_max ||
                      error_set(error, "%s is larger than %u GiB", path, gib_max));
}
