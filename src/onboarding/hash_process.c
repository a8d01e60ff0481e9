#include "onboarding/hash_process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sodium.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/assert.h"

/* OWASP's minimum for Argon2id with one lane. */
enum { PASSES = 2, MEMORY_BYTES = 19 * 1024 * 1024 };

enum { SLICE_NS = 100000, YIELD_US = 200 };

_Static_assert(PASSWORD_HASH_BYTES == crypto_pwhash_argon2id_STRBYTES, "a hash fits");

int hash_process_spawn(pid_t *pid, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set(error, "%s", strerror(errno));
        return -1;
    }
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    /* A signal to the whole service must leave it to serve the drain. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGHUP);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    char *const arguments[] = {"lastro", HASH_PROCESS_ARGUMENT, NULL};
    int failure = posix_spawn(pid, "/proc/self/exe", &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    if (failure != 0) {
        close(ends[0]);
        error_set(error, "%s", strerror(failure));
        return -1;
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return ends[0];
}

/* False if it should be tried again: the kernel takes only ten such changes a second. */
static bool lower_priority(void)
{
    /* A task keeps its processor to the end of its slice, whatever wakes in another group. Linux
     * 6.12 and later take a shorter one, which the idle policy then keeps. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {sizeof attributes, SCHED_OTHER, .nice = 19, .slice_ns = SLICE_NS};
    syscall(SYS_sched_setattr, 0, &attributes, 0);
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    int file = open("/proc/self/autogroup", O_WRONLY);
    if (file < 0) {
        return true;
    }
    bool is_settled = write(file, "19", 2) == 2 || errno != EAGAIN;
    close(file);
    return is_settled;
}

static void yield(int signal_number)
{
    (void)signal_number;
    sched_yield();
}

/* The kernel sees that a slice is over only at its tick, which is up to 10 ms away, and a payment
 * needs many wake-ups. So it offers its processor this often, or never for 0. */
static void yield_every(suseconds_t interval_us)
{
    struct timeval interval = {.tv_usec = interval_us};
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
}

static bool make_hash(const char *password, char hash[static PASSWORD_HASH_BYTES])
{
    return crypto_pwhash_argon2id_str(hash, password, strlen(password), PASSES, MEMORY_BYTES) == 0;
}

static enum ending compute(const struct hash_request *request,
                           char hash[static PASSWORD_HASH_BYTES])
{
    const char *password = request->password;
    if (password[0] != '\0' && request->hash[0] == '\0') {
        return make_hash(password, hash) ? ENDING_FAILED : ENDING_UNTRIED;
    }
    if (password[0] != '\0' &&
        crypto_pwhash_argon2id_str_verify(request->hash, password, strlen(password)) != 0) {
        return ENDING_FAILED;
    }
    return request->new_password[0] == '\0' || make_hash(request->new_password, hash)
               ? ENDING_SUCCEEDED
               : ENDING_UNTRIED;
}

int hash_process_main(void)
{
    prctl(PR_SET_NAME, "lastro-hasher");
    ASSERT(sodium_init() >= 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = yield, .sa_flags = SA_RESTART}, NULL);
    bool is_lowered = false;
    struct hash_request request;
    while (recv(STDIN_FILENO, &request, sizeof request, 0) == sizeof request) {
        is_lowered = is_lowered || (request.yields && lower_priority());
        struct hash_reply reply = {0};
        yield_every(request.yields ? YIELD_US : 0);
        reply.ending = compute(&request, reply.hash);
        yield_every(0);
        sodium_memzero(&request, sizeof request);
        send(STDIN_FILENO, &reply, sizeof reply, MSG_NOSIGNAL);
    }
    return 0;
}
