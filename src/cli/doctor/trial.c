#include "cli/doctor/trial.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "api/native/frame.h"
#include "base/assert.h"
#include "cli/cluster.h"

struct trial {
    struct ledger *ledger;
    struct ledger_session *session;
    int changed; /* An eventfd: the session has become ready, or has died. */
    int timeout_ms;
};

static void on_wake(void *context)
{
    const struct trial *trial = context;
    eventfd_write(trial->changed, 1);
}

static bool trial_open(struct trial *trial, const struct settings *settings, struct error *error)
{
    trial->ledger = cluster_open(settings, error);
    if (trial->ledger == NULL) {
        return false;
    }
    trial->timeout_ms = (int)settings->connect_timeout_ms;
    trial->changed = eventfd(0, EFD_CLOEXEC);
    ASSERT(trial->changed >= 0);
    trial->session = trial->ledger->methods->session_open(trial->ledger, on_wake, trial);
    return true;
}

/* Waits for the session to change or, unless it is -1, for `other`. True if `other` can be read. */
static bool trial_wait(const struct trial *trial, int other)
{
    struct pollfd watched[] = {{trial->changed, POLLIN, 0}, {other, POLLIN, 0}};
    return poll(watched, 2, trial->timeout_ms) > 0 && watched[1].revents != 0;
}

/* Returns the session's batch limit, or 0 with why it never became ready. */
static uint32_t trial_close(struct trial *trial, struct error *error)
{
    const struct ledger_methods *methods = trial->ledger->methods;
    struct ledger_session_status status = methods->session_status(trial->session);
    if (status.state == LEDGER_SESSION_DEAD) {
        error_set(error, "%s", status.cause);
    } else if (status.state == LEDGER_SESSION_CONNECTING) {
        error_set(error, "no answer in %d ms", trial->timeout_ms);
    }
    methods->session_close(trial->session);
    methods->close(trial->ledger);
    close(trial->changed);
    return status.state == LEDGER_SESSION_READY ? status.batch_max : 0;
}

static uint32_t overhear_release(const struct settings *settings, int listener, struct error *error)
{
    struct trial trial;
    if (!trial_open(&trial, settings, error)) {
        return 0;
    }
    struct native_header header;
    int connection = trial_wait(&trial, listener) ? accept(listener, NULL, NULL) : -1;
    bool heard = connection >= 0 && trial_wait(&trial, connection) &&
                 recv(connection, &header, sizeof header, MSG_WAITALL) == sizeof header;
    trial_close(&trial, error);
    if (connection >= 0) {
        close(connection);
    }
    return heard ? header.release : 0;
}

uint32_t trial_learn_release(const struct settings *settings, struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ASSERT(listener >= 0);
    uint32_t release = 0;
    if (bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        error_set(error, "cannot listen on 127.0.0.1 to try it: %s", strerror(errno));
    } else {
        char port[8];
        snprintf(port, sizeof port, "%" PRIu16, ntohs(address.sin_port));
        struct settings redirected = *settings;
        redirected.tb_addresses = port;
        release = overhear_release(&redirected, listener, error);
    }
    close(listener);
    return release;
}

uint32_t trial_learn_batch_max(const struct settings *settings, struct error *error)
{
    struct trial trial;
    if (!trial_open(&trial, settings, error)) {
        return 0;
    }
    trial_wait(&trial, -1);
    return trial_close(&trial, error);
}
