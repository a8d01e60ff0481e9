#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

void progress_show(struct progress *progress, const char *what, uint64_t done, uint64_t total)
{
    uint64_t now_ns = clock_monotonic_ns();
    progress->shown_ns = progress->shown_ns != 0 ? progress->shown_ns : now_ns;
    if (now_ns - progress->shown_ns < NS_PER_S) {
        return;
    }
    progress->shown_ns = now_ns;
    if (total != 0) {
        fprintf(stderr, "%" PRIu64 " of %" PRIu64 " %s\n", done, total, what);
    } else {
        fprintf(stderr, "%" PRIu64 " %s\n", done, what);
    }
}
