#include "ledger/tigerbeetle/io_uring.h"

#include <errno.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <uv.h>

/* Room for the rings of both sessions, which may start together. */
enum { RING_ENTRIES = 256, RING_RELEASE_MS = 30 };

const char *io_uring_remedy(int cause)
{
    switch (cause) {
    case ENOMEM:
        return "raise the locked memory limit (ulimit -l, LimitMEMLOCK= under systemd, "
               "--ulimit memlock=-1 under Docker)";
    case EMFILE:
    case ENFILE:
        return "raise the limit on open files (ulimit -n)";
    default:
        return "use Linux 5.11 or later, set the sysctl kernel.io_uring_disabled to 0, and allow "
               "io_uring_setup, io_uring_enter and io_uring_register in the container's seccomp "
               "profile (--security-opt seccomp=unconfined under Docker)";
    }
}

int io_uring_try(void)
{
    struct io_uring_params parameters = {0};
    int ring = (int)syscall(SYS_io_uring_setup, RING_ENTRIES, &parameters);
    if (ring < 0) {
        return errno;
    }
    int cause = 0;
    if ((parameters.features & IORING_FEAT_EXT_ARG) == 0) {
        cause = ENOSYS;
    } else if (syscall(SYS_io_uring_enter, ring, 0, 0, 0, NULL, 0) < 0) {
        cause = errno;
    }
    close(ring);
    /* The kernel gives a ring's locked memory back some time after it is closed. */
    uv_sleep(RING_RELEASE_MS);
    return cause;
}

bool io_uring_check(struct error *error)
{
    int cause = io_uring_try();
    return cause == 0 ||
           error_set(error, "TigerBeetle's client needs io_uring, which is not available (%s): %s",
                     strerror(cause), io_uring_remedy(cause));
}
