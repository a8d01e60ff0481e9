/* A user's file, read whole. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends its bytes. Pipes will do. False if it cannot be read, or passes the limit. */
bool file_read(const char *path, unsigned gib_max, struct buffer *bytes, struct error *error);
