#include "net/connection.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/metrics.h"
#include "net/networks.h"
#include "net/tls.h"

enum {
    READ_BYTES = 256 * 1024, /* Also one connection's share of a turn. */
    LINGER_QUIET_MS = 2000,
};

/* A connection only moves down this list. */
enum phase {
    PHASE_OPEN,
    PHASE_FINISHING, /* Writing the last output. */
    PHASE_LINGERING, /* Our side is shut; waiting for the peer to have it all. */
    PHASE_CLOSING,   /* `closed` runs at the end of the turn. */
};

struct connection {
    struct list link;
    struct connection_group *group;
    void *state;
    enum phase phase;
    int descriptor;
    int events; /* What the poll handle waits for. */
    size_t read_bytes;
    bool paused;
    bool held_back; /* The protocol may have more to write, but others get their turn first. */
    bool peer_ended;
    bool peer_is_sending;
    uint64_t active_ms;
    uint64_t deadline_ms; /* For a blocked write or for lingering; 0 without either. */
    struct loop_task turn_end;
    struct tls_session *tls;
    struct buffer output; /* What the protocol appends to. */
    struct buffer wire;   /* Earlier output, encrypted if need be, on its way to the kernel. */
    size_t wire_sent;
    uv_poll_t poll;
};

static _Thread_local struct buffer shared_input;
static _Thread_local struct buffer shared_plain_text;
static _Thread_local size_t connections_in_thread;

static void on_poll(uv_poll_t *poll, int status, int events);
static void read_in(struct connection *connection);

static uint64_t now_ms(const struct connection *connection)
{
    return uv_now(&connection->group->loop->uv);
}

static void watch(struct connection *connection)
{
    if (connection->phase == PHASE_CLOSING) {
        return;
    }
    bool reading =
        !connection->peer_ended && !(connection->paused && connection->phase == PHASE_OPEN);
    bool writing = connection->wire_sent < connection->wire.size || connection->held_back;
    /* Urgent data is asked for only so that the set is never empty, and errors are reported. */
    int events = (reading ? UV_READABLE : UV_PRIORITIZED) | (writing ? UV_WRITABLE : 0);
    if (events != connection->events) {
        connection->events = events;
        ASSERT(uv_poll_start(&connection->poll, events, on_poll) == 0);
    }
}

static void on_handle_closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct connection, poll));
}

/* The kernel goes on offering what it has not delivered, up to megabytes, which no limit of ours
 * counts any more. A peer that takes none of it would keep that for minutes, and see no end. */
static void close_socket(const struct connection *connection)
{
    unsigned timeout_ms = (unsigned)connection->group->write_timeout_ms;
    setsockopt(connection->descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms,
               sizeof timeout_ms);
    close(connection->descriptor);
}

static void destroy(struct connection *connection)
{
    struct connection_group *group = connection->group;
    connection->phase = PHASE_CLOSING;
    list_remove(&connection->link);
    group->count--;
    metric_add(group->open, -1);
    group->handlers->closed(connection->state);

    loop_task_cancel(&connection->turn_end);
    uv_close((uv_handle_t *)&connection->poll, on_handle_closed);
    close_socket(connection);
    tls_session_destroy(connection->tls);
    buffer_release(&connection->output);
    buffer_release(&connection->wire);
    if (--connections_in_thread == 0) {
        buffer_release(&shared_input);
        buffer_release(&shared_plain_text);
    }
}

/* Whether closing now could not cost the peer any of our output. */
static bool linger_is_over(const struct connection *connection)
{
    int unacknowledged = 0;
    if (connection->peer_ended) {
        return true;
    }
    if (connection->peer_is_sending &&
        now_ms(connection) - connection->active_ms < LINGER_QUIET_MS) {
        return false;
    }
    /* The count includes our FIN, whose acknowledgement a peer may delay. */
    return ioctl(connection->descriptor, SIOCOUTQ, &unacknowledged) != 0 || unacknowledged <= 1;
}

/* Moves the output to the wire, which has been sent. False if there is nothing to send. */
static bool load_wire(struct connection *connection)
{
    buffer_release(&connection->wire);
    connection->wire_sent = 0;
    if (connection->tls == NULL) {
        connection->wire = connection->output;
        connection->output = (struct buffer){0};
    } else {
        tls_session_encrypt(connection->tls, &connection->output, connection->phase != PHASE_OPEN,
                            &connection->wire);
        buffer_release(&connection->output);
    }
    return connection->wire.size > 0;
}

static void close_broken(struct connection *connection)
{
    if (connection->group->reads_last_words && connection->phase == PHASE_OPEN) {
        read_in(connection);
    }
    connection_close(connection);
}

/* Whether everything has gone to the kernel. */
static bool write_out(struct connection *connection)
{
    while (connection->wire_sent < connection->wire.size || load_wire(connection)) {
        size_t left = connection->wire.size - connection->wire_sent;
        ssize_t sent = send(connection->descriptor, connection->wire.data + connection->wire_sent,
                            left, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN && errno != EINTR) {
            close_broken(connection);
            return false;
        }
        if (sent > 0) {
            connection->wire_sent += (size_t)sent;
            connection->active_ms = now_ms(connection);
        }
        if (sent != (ssize_t)left) {
            if (connection->deadline_ms == 0) {
                connection->deadline_ms = now_ms(connection) + connection->group->write_timeout_ms;
            }
            return false;
        }
        connection->deadline_ms = 0;
    }
    return true;
}

static void start_lingering(struct connection *connection)
{
    shutdown(connection->descriptor, SHUT_WR);
    connection->phase = PHASE_LINGERING;
    connection->deadline_ms = now_ms(connection) + connection->group->write_timeout_ms;
    if (linger_is_over(connection)) {
        connection_close(connection);
    }
}

static void on_turn_end(struct loop_task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, turn_end);
    const struct connection_handlers *handlers = connection->group->handlers;
    if (connection->phase == PHASE_OPEN && handlers->writable != NULL) {
        handlers->writable(connection->state);
        loop_task_cancel(task); /* What it added is written below. */
    }
    if (connection->phase == PHASE_CLOSING) {
        destroy(connection);
        return;
    }
    connection->held_back = connection->phase == PHASE_OPEN &&
                            connection_backlog(connection) >= CONNECTION_BACKLOG_BYTES;
    if (connection->phase != PHASE_LINGERING && write_out(connection)) {
        uint64_t deadline_ms = now_ms(connection) + connection->group->write_timeout_ms;
        connection->deadline_ms = connection->held_back ? deadline_ms : 0;
        if (connection->phase == PHASE_FINISHING) {
            start_lingering(connection);
        }
    }
    watch(connection);
}

static void on_peer_ended(struct connection *connection)
{
    const struct connection_handlers *handlers = connection->group->handlers;
    connection->peer_ended = true;
    watch(connection);
    if (connection->phase == PHASE_OPEN && handlers->ended != NULL) {
        handlers->ended(connection->state);
    } else if (connection->phase != PHASE_FINISHING) {
        connection_close(connection);
    }
}

static void receive_encrypted(struct connection *connection, const uint8_t *bytes, size_t size)
{
    struct error *error = &connection->group->tls_failure;
    shared_plain_text.size = 0;
    enum tls_progress progress =
        tls_session_decrypt(connection->tls, bytes, size, &shared_plain_text, error);
    if (progress == TLS_FAILED) {
        char peer[ADDRESS_TEXT_BYTES];
        connection_peer(connection, peer);
        LOG(LOG_DEBUG, "tls_failed", LOG_TEXT("listener", connection->group->name),
            LOG_TEXT("peer", peer), LOG_TEXT("error", error->message));
        metric_add(connection->group->tls_failed, 1);
        connection_finish(connection, true);
        return;
    }
    if (tls_session_has_output(connection->tls)) {
        connection_wake(connection);
    }
    if (shared_plain_text.size > 0) {
        connection->group->handlers->received(connection->state, shared_plain_text.data,
                                              shared_plain_text.size);
    }
    if (progress == TLS_ENDED) {
        shutdown(connection->descriptor, SHUT_RD); /* The next read then reports the end. */
    }
}

static void read_in(struct connection *connection)
{
    uint8_t *bytes = buffer_reserve(&shared_input, READ_BYTES);
    size_t wanted = connection->phase == PHASE_OPEN ? connection->read_bytes : READ_BYTES;
    ssize_t size = recv(connection->descriptor, bytes, wanted, 0);
    if (size == 0) {
        on_peer_ended(connection);
    } else if (size < 0) {
        if (errno != EAGAIN && errno != EINTR) {
            connection_close(connection);
        }
    } else {
        connection->active_ms = now_ms(connection);
        if (connection->phase != PHASE_OPEN) {
            connection->peer_is_sending = true;
        } else if (connection->tls != NULL) {
            receive_encrypted(connection, bytes, (size_t)size);
        } else {
            connection->group->handlers->received(connection->state, bytes, (size_t)size);
        }
    }
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = CONTAINER_OF(poll, struct connection, poll);
    if (status < 0 || (events & UV_PRIORITIZED) != 0) {
        close_broken(connection);
        return;
    }
    if ((events & UV_WRITABLE) != 0 && write_out(connection)) {
        connection_wake(connection);
    }
    if ((events & UV_READABLE) != 0 && connection->phase != PHASE_CLOSING) {
        read_in(connection);
    }
}

void connection_open(struct connection_group *group, int descriptor)
{
    struct connection *connection = memory_allocate_zeroed(1, sizeof *connection);
    if (uv_poll_init_socket(&group->loop->uv, &connection->poll, descriptor) != 0) {
        close(descriptor);
        free(connection);
        return;
    }
    connection->group = group;
    connection->descriptor = descriptor;
    connection->read_bytes = READ_BYTES;
    connection->active_ms = now_ms(connection);
    connection->turn_end.run = on_turn_end;
    connection->tls = group->tls != NULL ? tls_session_create(group->tls) : NULL;
    list_push_back(&group->members, &connection->link);
    group->count++;
    connections_in_thread++;
    metric_add(group->open, 1);
    connection->state = group->handlers->opened(group->context, connection);
    watch(connection);
}

void connection_group_tick(struct connection_group *group)
{
    uint64_t now = uv_now(&group->loop->uv);
    for (struct list *link = group->members.next; link != &group->members; link = link->next) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);
        if (connection->deadline_ms != 0 && now >= connection->deadline_ms) {
            metric_add(group->stalled, connection->phase < PHASE_LINGERING);
            connection_close(connection);
        } else if (connection->phase == PHASE_LINGERING && linger_is_over(connection)) {
            connection_close(connection);
        } else if (connection->phase == PHASE_OPEN && group->handlers->tick != NULL) {
            group->handlers->tick(connection->state, now);
        }
    }
}

void connection_group_close(struct connection_group *group)
{
    struct list *link;
    while ((link = list_pop_front(&group->members)) != NULL) {
        destroy(CONTAINER_OF(link, struct connection, link));
    }
}

struct buffer *connection_output(struct connection *connection)
{
    connection_wake(connection);
    return &connection->output;
}

void connection_wake(struct connection *connection)
{
    loop_defer(connection->group->loop, &connection->turn_end);
}

size_t connection_backlog(const struct connection *connection)
{
    return connection->output.size + connection->wire.size - connection->wire_sent;
}

void connection_pause(struct connection *connection)
{
    connection->paused = true;
    watch(connection);
}

void connection_resume(struct connection *connection)
{
    connection->paused = false;
    watch(connection);
}

void connection_limit_read(struct connection *connection, size_t bytes)
{
    ASSERT(bytes > 0);
    connection->read_bytes = bytes < READ_BYTES ? bytes : READ_BYTES;
}

void connection_finish(struct connection *connection, bool peer_is_sending)
{
    if (connection->phase == PHASE_OPEN) {
        connection->phase = PHASE_FINISHING;
        connection->peer_is_sending = peer_is_sending;
        connection_wake(connection);
    }
}

void connection_close(struct connection *connection)
{
    connection->phase = PHASE_CLOSING;
    uv_poll_stop(&connection->poll);
    connection_wake(connection);
}

static bool find_peer(const struct connection *connection, struct sockaddr_storage *peer)
{
    *peer = (struct sockaddr_storage){0};
    return getpeername(connection->descriptor, (struct sockaddr *)peer,
                       &(socklen_t){sizeof *peer}) == 0;
}

bool connection_is_established(const struct connection *connection)
{
    struct sockaddr_storage peer;
    return connection->phase == PHASE_OPEN &&
           (connection->tls == NULL || tls_session_is_established(connection->tls)) &&
           find_peer(connection, &peer);
}

uint32_t connection_descriptor(const struct connection *connection)
{
    return (uint32_t)connection->descriptor;
}

uint64_t connection_active_ms(const struct connection *connection)
{
    return connection->active_ms;
}

bool connection_peer_host(const struct connection *connection, u128 *host)
{
    struct sockaddr_storage peer;
    bool found = find_peer(connection, &peer);
    *host = host_of((struct sockaddr *)&peer);
    return found;
}

void connection_peer(const struct connection *connection, char text[static ADDRESS_TEXT_BYTES])
{
    struct sockaddr_storage peer;
    find_peer(connection, &peer);
    address_format(&peer, text);
}
