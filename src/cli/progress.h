/* Lines on standard error that say how far long work has come. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zero it first. */
struct progress {
    uint64_t shown_ns;
};

/* True a second after the first call, and each second from then on. */
bool progress_is_due(struct progress *progress);

/* Prints "12000 of 50000 wallets checked", if that is due. A total of zero is not known. */
void progress_show(struct progress *progress, const char *what, uint64_t done, uint64_t total);
