#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

bool progress_is_due(struct progress *progress)
{
    uint64_t now_ns = clock_monotonic_ns();
    bool is_due = progress->shown_ns != 0 && now_ns - progress->shown_ns >= NS_PER_S;
    if (is_due || progress->shown_ns == 0) {
        progress->shown_ns = now_ns;
    }
    return is_due;
}

void progress_show(struct progress *progress, const char *what, uint64_t done, uint64_t total)
{
    if (!progress_is_due(progress)) {
        return;
    }
    if (total != 0) {
        fprintf(stderr, "%" PRIu64 " of %" PRIu64 " %s\n", done, total, what);
    } else {
        fprintf(stderr, "%" PRIu64 " %s\n", done, what);
    }
}
