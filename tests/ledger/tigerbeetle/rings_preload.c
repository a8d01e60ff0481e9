/* While the file that NO_RINGS_WHILE names exists, io_uring_setup fails as it does when locked
 * memory has run out. Unlike a seccomp filter, that can be undone. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long sysno, ...)
{
    const char *flag = getenv("NO_RINGS_WHILE");
    if (sysno == SYS_io_uring_setup && flag != NULL && access(flag, F_OK) == 0) {
        errno = ENOMEM;
        return -1;
    }
    long words[6];
    va_list arguments;
    va_start(arguments, sysno);
    for (int i = 0; i < 6; i++) {
        words[i] = va_arg(arguments, long);
    }
    va_end(arguments);
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}
