/* libtb_client needs io_uring and aborts the process where it cannot have it. */
#pragma once

#include "base/error.h"

/* Tries io_uring as the library would. On failure `error` says why and how to fix it. Blocks for
 * a few tens of milliseconds. */
bool io_uring_check(struct error *error);
