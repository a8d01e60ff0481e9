#include "cli/doctor/ping.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "api/native/frame.h"
#include "base/assert.h"
#include "base/clock.h"

/* A replica does nothing until it has a whole header. So whatever reacts while the last byte is
 * held back for this long is something else, such as a proxy with nothing behind it. */
enum { HOLD_BACK_MS = 200 };

struct pinger {
    const struct replica *replica;
    u128 cluster_id;
    uint64_t timeout_ms;
    struct sockaddr_storage address;
    struct ping *ping;
    pthread_t thread;
};

/* -1, with errno set, on failure. */
static int dial(const struct pinger *pinger)
{
    int connection = socket(pinger->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0) {
        return -1;
    }
    const struct timeval limit = {(time_t)(pinger->timeout_ms / 1000),
                                  (suseconds_t)(pinger->timeout_ms % 1000 * 1000)};
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(connection, (const struct sockaddr *)&pinger->address, sizeof pinger->address)) {
        int cause = errno == EINPROGRESS ? ETIMEDOUT : errno;
        close(connection);
        errno = cause;
        return -1;
    }
    return connection;
}

static enum ping_verdict read_answer(int connection, struct ping *ping)
{
    uint64_t sent_ns = clock_monotonic_ns();
    struct native_header answer;
    ssize_t size = recv(connection, &answer, sizeof answer, MSG_WAITALL);
    if (size <= 0) {
        return size < 0 && errno == EAGAIN ? PING_SILENT : PING_WRONG_CLUSTER;
    }
    if (size != sizeof answer || !native_header_is_intact(&answer) ||
        (answer.command != NATIVE_PONG && answer.command != NATIVE_EVICTION)) {
        return PING_STRANGER;
    }
    ping->index = answer.replica;
    ping->release = answer.release;
    ping->roundtrip_ns = clock_monotonic_ns() - sent_ns;
    return answer.command == NATIVE_PONG ? PING_ANSWERED : PING_RELEASE_REFUSED;
}

static enum ping_verdict ask(const struct pinger *pinger, int connection, int hold_back_ms,
                             struct ping *ping)
{
    /* The oldest release, whatever the library's: only the primary answers a newer client. */
    struct native_header frame[2] = {{
        .cluster = pinger->cluster_id,
        .release = NATIVE_RELEASE_OLDEST,
        .command = NATIVE_PING,
    }};
    ASSERT(uv_random(NULL, NULL, &frame->ping.client, sizeof frame->ping.client, 0, NULL) == 0);
    native_frame_seal(frame, 0);

    const size_t last = NATIVE_HEADER_BYTES - 1;
    if (send(connection, frame, last, 0) != (ssize_t)last ||
        poll(&(struct pollfd){connection, POLLIN, 0}, 1, hold_back_ms) != 0 ||
        send(connection, (const uint8_t *)frame + last, 1, 0) != 1) {
        return PING_STRANGER;
    }
    return read_answer(connection, ping);
}

static bool has_second_connection(const struct pinger *pinger)
{
    int connection = dial(pinger);
    if (connection < 0) {
        return false;
    }
    bool answered = ask(pinger, connection, 0, &(struct ping){0}) == PING_ANSWERED;
    close(connection);
    return answered;
}

static void *ping_replica(void *argument)
{
    struct pinger *pinger = argument;
    struct ping *ping = pinger->ping;
    *ping = (struct ping){.verdict = PING_UNRESOLVED};
    if (!replica_resolve(pinger->replica, &pinger->address, &ping->cause)) {
        return NULL;
    }
    int connection = dial(pinger);
    if (connection < 0) {
        ping->verdict = PING_DOWN;
        error_set(&ping->cause, "%s", strerror(errno));
        return NULL;
    }
    ping->verdict = ask(pinger, connection, HOLD_BACK_MS, ping);
    if (ping->verdict == PING_ANSWERED && !has_second_connection(pinger)) {
        ping->verdict = PING_LAST_CONNECTION;
    }
    close(connection);
    return NULL;
}

void ping_replicas(const struct replicas *replicas, u128 cluster_id, uint64_t timeout_ms,
                   struct ping pings[static REPLICAS_MAX])
{
    struct pinger pingers[REPLICAS_MAX];
    for (size_t i = 0; i < replicas->count; i++) {
        pingers[i] = (struct pinger){&replicas->each[i], cluster_id, timeout_ms, .ping = &pings[i]};
        ASSERT(pthread_create(&pingers[i].thread, NULL, ping_replica, &pingers[i]) == 0);
    }
    for (size_t i = 0; i < replicas->count; i++) {
        pthread_join(pingers[i].thread, NULL);
    }
}
