/* libtb_client needs io_uring and aborts the process where it cannot have it. */
#pragma once

#include "base/error.h"

/* Tries io_uring as the library would, and returns zero or the errno that it would meet. Blocks
 * for a few tens of milliseconds. */
int io_uring_try(void);

/* How to fix that errno: a static sentence. */
const char *io_uring_remedy(int cause);

/* Both together. */
bool io_uring_check(struct error *error);
