/* PostgreSQL is given its directory as /proc/self/fd/3. That path is short enough for a socket,
 * and works for a user who may not enter the directories above it. The descriptor also carries a
 * lock, which every process of the server inherits: once it is free, they have all gone. */
#include "db/private.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/log.h"
#include "base/memory.h"

#define INHERITED_PATH "/proc/self/fd/3"

enum { INHERITED = 3, PAUSE_US = 20000, PAUSES_MAX = 3000, RESTART_PAUSE_S = 1 };

/* Defaults, which ALTER SYSTEM can change. The log is kept free of statements and their data. */
static const char configuration[] = "shared_buffers = 256MB\n"
                                    "max_wal_size = 4GB\n"
                                    "jit = off\n" /* The systemd unit forbids making code. */
                                    "log_checkpoints = off\n"
                                    "log_error_verbosity = terse\n"
                                    "log_min_error_statement = panic\n";

struct private_postgres {
    char *directory;
    char programs[PATH_MAX];
    char url[96];
    int parent, lock, log, cluster;
    uid_t user;
    gid_t group;

    pthread_t supervisor;
    bool supervised;
    pthread_mutex_t mutex; /* Guards what follows. */
    pid_t process;
    bool stopping;
};

static bool fail(const struct private_postgres *server, const char *name, struct error *error)
{
    return error_set(error, "cannot use %s/%s: %s", server->directory, name, strerror(errno));
}

/* In the child of a process with threads, so system calls only. */
_Noreturn static void execute(const struct private_postgres *server, int cluster, pid_t parent,
                              const char *const *words)
{
    static const char *const environment[] = {"LC_ALL=C", "PATH=/usr/bin:/bin", NULL};
    bool ready = dup2(server->log, STDOUT_FILENO) >= 0 && dup2(server->log, STDERR_FILENO) >= 0 &&
                 dup2(cluster, INHERITED) >= 0 && fcntl(INHERITED, F_SETFD, 0) == 0 &&
                 chdir("/") == 0 && setsid() >= 0;
    closefrom(INHERITED + 1);
    if (ready && geteuid() == 0) {
        ready = setgroups(0, NULL) == 0 && setgid(server->group) == 0 && setuid(server->user) == 0;
    }
    /* Last, since changing user clears it. SIGINT is a fast shutdown. */
    if (ready && signal(SIGINT, SIG_DFL) != SIG_ERR && prctl(PR_SET_PDEATHSIG, SIGINT) == 0 &&
        getppid() == parent) {
        execve(words[0], (char *const *)words, (char *const *)environment);
    }
    _exit(127);
}

/* Opens a cluster's directory once the last server's processes have left it. */
static int claim(const struct private_postgres *server, const char *name, struct error *error)
{
    int cluster = openat(server->parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cluster < 0) {
        fail(server, name, error);
        return -1;
    }
    for (int pauses = 0; flock(cluster, LOCK_EX | LOCK_NB) != 0; pauses++) {
        if (pauses == PAUSES_MAX) {
            error_set(error, "an earlier PostgreSQL is still running in %s/%s", server->directory,
                      name);
            close(cluster);
            return -1;
        }
        usleep(PAUSE_US);
    }
    return cluster;
}

static pid_t spawn(const struct private_postgres *server, int cluster, const char **words)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/%s", server->programs, words[0]);
    words[0] = path;
    pid_t parent = getpid();
    pid_t process = fork();
    if (process == 0) {
        execute(server, cluster, parent, words);
    }
    words[0] = NULL;
    return process;
}

static int wait_for(pid_t process)
{
    int status = -1;
    while (process > 0 && waitpid(process, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    return place->level > 0 ? remove(path) : 0;
}

static bool configure(int cluster)
{
    int file =
        openat(cluster, "postgresql.auto.conf", O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    bool written = file >= 0 && dprintf(file, "%s", configuration) > 0 && fsync(file) == 0;
    close(file);
    return written;
}

/* Under another name until it is whole, so that a crash leaves nothing half made. */
static bool create_cluster(const struct private_postgres *server, struct error *error)
{
    static const char name[] = "postgres.new";
    if (mkdirat(server->parent, name, 0700) != 0 && errno != EEXIST) {
        return fail(server, name, error);
    }
    int cluster = claim(server, name, error);
    if (cluster < 0) {
        return false;
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", server->directory, name);
    const char *words[] = {"initdb",
                           "-D",
                           INHERITED_PATH,
                           "--username=lastro",
                           "--encoding=UTF8",
                           "--auth-local=trust",
                           "--auth-host=reject",
                           "--data-checksums",
                           NULL};
    bool made = (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 &&
                 fchown(cluster, server->user, server->group) == 0) ||
                fail(server, name, error);
    made = made && (wait_for(spawn(server, cluster, words)) == 0 ||
                    error_set(error, "initdb failed: see %s/postgres.log", server->directory));
    made = made && ((configure(cluster) &&
                     renameat(server->parent, name, server->parent, "postgres") == 0 &&
                     fsync(server->parent) == 0) ||
                    fail(server, name, error));
    close(cluster);
    return made;
}

/* PostgreSQL refuses to run as root. */
static bool choose_user(struct private_postgres *server, struct error *error)
{
    server->user = geteuid();
    server->group = getegid();
    struct stat status;
    if (server->user != 0) {
        return true;
    }
    if (fstatat(server->parent, "postgres", &status, 0) == 0) {
        server->user = status.st_uid;
        server->group = status.st_gid;
        return server->user != 0 ||
               error_set(error, "PostgreSQL cannot run as root: chown -R postgres: %s/postgres",
                         server->directory);
    }
    const struct passwd *account = getpwnam("postgres");
    if (account == NULL) {
        return error_set(error, "PostgreSQL cannot run as root, and there is no user postgres");
    }
    server->user = account->pw_uid;
    server->group = account->pw_gid;
    return true;
}

/* The release that made the cluster, or else the newest. */
static bool find_programs(struct private_postgres *server, const char *programs,
                          struct error *error)
{
    char release[8] = "[0-9]*";
    int file = openat(server->parent, "postgres/PG_VERSION", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if (read(file, release, sizeof release - 1) > 0) {
            release[strspn(release, "0123456789")] = '\0';
        }
        close(file);
    }
    char pattern[PATH_MAX];
    if (programs != NULL) {
        snprintf(pattern, sizeof pattern, "%s/postgres", programs);
    } else {
        snprintf(pattern, sizeof pattern, "/usr/lib/postgresql/%s/bin/postgres", release);
    }
    glob_t found;
    bool exists = glob(pattern, 0, NULL, &found) == 0 &&
                  realpath(found.gl_pathv[found.gl_pathc - 1], server->programs) != NULL;
    globfree(&found);
    if (!exists) {
        return error_set(error,
                         "there is no %s to run a private database: install the postgresql "
                         "package, or set POSTGRES_BIN_DIR or DATABASE_URL",
                         pattern);
    }
    *strrchr(server->programs, '/') = '\0';
    return true;
}

static void run_server(struct private_postgres *server)
{
    struct error error;
    int cluster = claim(server, "postgres", &error);
    if (cluster < 0) {
        LOG(LOG_ERROR, "postgres_failed", LOG_TEXT("cause", error.message));
        return;
    }
    /* They are stale, but the process ids in them may since have been given to others. */
    unlinkat(cluster, "postmaster.pid", 0);
    unlinkat(cluster, ".s.PGSQL.5432.lock", 0);
    const char *words[] = {"postgres",
                           "-D",
                           INHERITED_PATH,
                           "-k",
                           INHERITED_PATH,
                           "-p",
                           "5432",
                           "--listen-addresses=",
                           "--unix-socket-permissions=0700",
                           NULL};
    pthread_mutex_lock(&server->mutex);
    pid_t process = server->process = server->stopping ? -1 : spawn(server, cluster, words);
    pthread_mutex_unlock(&server->mutex);
    close(cluster);

    /* It is reaped only once its id is out of the stopper's reach. */
    siginfo_t end;
    while (process > 0 && waitid(P_PID, (id_t)process, &end, WEXITED | WNOWAIT) != 0 &&
           errno == EINTR) {
    }
    pthread_mutex_lock(&server->mutex);
    server->process = -1;
    pthread_mutex_unlock(&server->mutex);
    wait_for(process);
}

static bool is_stopping(struct private_postgres *server)
{
    pthread_mutex_lock(&server->mutex);
    bool stopping = server->stopping;
    pthread_mutex_unlock(&server->mutex);
    return stopping;
}

static void *supervise(void *argument)
{
    struct private_postgres *server = argument;
    for (run_server(server); !is_stopping(server); run_server(server)) {
        LOG(LOG_ERROR, "postgres_died", LOG_TEXT("see", "postgres.log"));
        sleep(RESTART_PAUSE_S);
    }
    return NULL;
}

static bool prepare(struct private_postgres *server, const char *programs, struct error *error)
{
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
    server->parent = open(server->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    server->lock = openat(server->parent, "postgres.lock", flags, 0600);
    server->log = openat(server->parent, "postgres.log", flags, 0600);
    if (server->lock < 0 || server->log < 0) {
        return fail(server, "", error);
    }
    if (flock(server->lock, LOCK_EX | LOCK_NB) != 0) {
        return error_set(error, "another lastro is using %s", server->directory);
    }
    if (!choose_user(server, error) || !find_programs(server, programs, error) ||
        (faccessat(server->parent, "postgres", F_OK, 0) != 0 && !create_cluster(server, error))) {
        return false;
    }
    /* Waits here for a server that is shutting down, so that nothing connects to that one. */
    server->cluster = claim(server, "postgres", error);
    /* PGHOSTADDR would otherwise win over the socket, and lead to somebody else's server. */
    snprintf(server->url, sizeof server->url,
             "host=/proc/self/fd/%d hostaddr='' port=5432 user=lastro dbname=postgres",
             server->cluster);
    return server->cluster >= 0 && flock(server->cluster, LOCK_UN) == 0;
}

struct private_postgres *private_postgres_start(const char *directory, const char *programs,
                                                struct error *error)
{
    struct private_postgres *server = memory_allocate(sizeof *server);
    *server = (struct private_postgres){
        .directory = memory_copy_text(directory),
        .cluster = -1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    if (!prepare(server, programs, error)) {
        private_postgres_stop(server);
        return NULL;
    }
    server->supervised = true;
    ASSERT(pthread_create(&server->supervisor, NULL, supervise, server) == 0);
    return server;
}

const char *private_postgres_url(const struct private_postgres *server)
{
    return server->url;
}

void private_postgres_stop(struct private_postgres *server)
{
    if (server == NULL) {
        return;
    }
    pthread_mutex_lock(&server->mutex);
    server->stopping = true;
    if (server->process > 0) {
        kill(server->process, SIGINT);
    }
    pthread_mutex_unlock(&server->mutex);
    if (server->supervised) {
        pthread_join(server->supervisor, NULL);
    }
    const int descriptors[] = {server->cluster, server->log, server->lock, server->parent};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
        close(descriptors[i]);
    }
    free(server->directory);
    free(server);
}
