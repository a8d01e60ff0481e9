/* Each session is one libtb_client client and a keeper thread. The keeper does all that blocks:
 * it resolves names, starts the client, learns the batch limit, notices replicas that have moved
 * and, at the end, cleans up. */
#include "ledger/tigerbeetle/tigerbeetle.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/log.h"
#include "base/memory.h"
#include "ledger/tigerbeetle/client_library.h"
#include "ledger/tigerbeetle/io_uring.h"
#include "ledger/tigerbeetle/replicas.h"

/* For two clients that start together: a ring, an event and a socket for each replica. */
enum { DESCRIPTORS_NEEDED = 2 * (2 + REPLICAS_MAX) };

/* A session that has waited this long for any answer looks its replicas up again. */
enum { SILENCE_S = 2, ADDRESS_LIST_BYTES = REPLICAS_MAX * 64 };

struct cluster {
    struct ledger ledger;
    struct client_library library;
    u128 id;
    pthread_mutex_t lock; /* Guards what follows. */
    struct replicas replicas;
};

struct session {
    struct ledger_session base;
    struct cluster *cluster;
    ledger_wake *wake;
    void *context;
    pthread_t keeper;
    struct tb_client *client;

    /* The keeper's own. */
    struct ledger_request probe;
    char addresses[ADDRESS_LIST_BYTES];
    bool client_stopped;
    bool client_leaked;

    pthread_mutex_t lock; /* Guards what follows. */
    pthread_cond_t changed;
    struct ledger_session_status status;
    struct error cause;
    struct error eviction; /* What the library logged, which is all that an idle client gets. */
    struct list finished;
    uint64_t submitted;
    uint64_t returned;
    bool probe_finished;
    bool closing;
    bool client_thread_known;
    pthread_t client_thread;
};

_Static_assert(sizeof(struct tb_packet) <= sizeof(((struct ledger_request *)0)->back_end), "room");

/* The log callback has no context, but it runs on the thread of the client that it is about. */
static _Thread_local struct session *thread_session;
static _Thread_local struct error thread_eviction;

static void describe_eviction(const char *line, struct error *description)
{
    char reason[64];
    char cluster[32];
    char client[32];
    if (sscanf(line,
               "session evicted: reason=%63s (cluster_release=%31[^,], client_release=%31[^)]",
               reason, cluster, client) != 3) {
        error_set(description, "%s", line);
    } else if (strstr(reason, "client_release") != NULL) {
        error_set(description,
                  "release mismatch (%s): the cluster runs %s and the client library is %s; set "
                  "TB_CLIENT_LIBRARY to a 0.17 libtb_client.so that is no newer than the cluster",
                  reason, cluster, client);
    } else {
        error_set(description,
                  "evicted by the cluster (%s), which keeps 64 sessions and drops the idlest for "
                  "each new client",
                  reason);
    }
}

static void on_log(int level, const char *message, uint32_t length)
{
    char line[512];
    snprintf(line, sizeof line, "%.*s", (int)length, message);
    line[strcspn(line, "\n")] = '\0';
    LOG(level <= TB_LOG_WARNING ? LOG_WARNING : LOG_DEBUG, "tb_client", LOG_TEXT("message", line));

    const char *eviction = strstr(line, "session evicted");
    if (eviction == NULL) {
        return;
    }
    describe_eviction(eviction, &thread_eviction);
    if (thread_session != NULL) {
        pthread_mutex_lock(&thread_session->lock);
        thread_session->eviction = thread_eviction;
        pthread_mutex_unlock(&thread_session->lock);
    }
}

/* With the lock held. */
static void mark_dead(struct session *session, const char *cause)
{
    if (session->status.state != LEDGER_SESSION_DEAD) {
        const char *logged = session->eviction.message;
        error_set(&session->cause, "%s", logged[0] != '\0' ? logged : cause);
        session->status.state = LEDGER_SESSION_DEAD;
        session->status.cause = session->cause.message;
    }
}

/* With the lock held, which this releases. */
static void hand_back(struct session *session, struct ledger_request *request)
{
    session->returned++;
    bool is_probe = request == &session->probe;
    bool first = list_is_empty(&session->finished);
    if (is_probe) {
        session->probe_finished = true;
        pthread_cond_signal(&session->changed);
    } else {
        list_push_back(&session->finished, &request->link);
    }
    pthread_mutex_unlock(&session->lock);
    if (first && !is_probe) {
        session->wake(session->context);
    }
}

static void on_completion(uintptr_t context, struct tb_packet *packet, uint64_t timestamp,
                          const uint8_t *result, uint32_t result_size)
{
    (void)timestamp;
    struct session *session = (struct session *)context;
    pthread_mutex_lock(&session->lock);
    if (thread_session == NULL) {
        thread_session = session;
        session->eviction = thread_eviction;
        session->client_thread = pthread_self();
        session->client_thread_known = true;
    }
    struct ledger_request *request = packet->user_data;
    if (packet->status == TB_PACKET_OK) {
        request->reply = LEDGER_ANSWERED;
        request->result_count = result_size / ledger_operations[request->operation].result_size;
        ASSERT(request->result_count <=
               ledger_results_max(request->operation, request->events, request->event_count));
        if (result_size > 0) {
            memcpy(request->results, result, result_size);
        }
    } else if (packet->status >= TB_PACKET_EVICTED && packet->status <= TB_PACKET_SHUTDOWN) {
        request->reply = LEDGER_LOST;
        mark_dead(session, packet->status == TB_PACKET_SHUTDOWN  ? "the client was closed"
                           : packet->status == TB_PACKET_EVICTED ? "evicted by the cluster"
                                                                 : "release mismatch");
    } else {
        request->reply = LEDGER_REFUSED;
        request->cause = "the client library refused the request; it must be of release 0.17";
    }
    hand_back(session, request);
}

static void submit(struct ledger_session *base, struct ledger_request *request)
{
    struct session *session = CONTAINER_OF(base, struct session, base);
    const struct ledger_operation_schema *schema = &ledger_operations[request->operation];
    ASSERT(schema->kind != LEDGER_QUERY || request->event_count == 1);

    /* Under the lock so that the completion is seen to follow, whatever the library does. */
    pthread_mutex_lock(&session->lock);
    session->submitted++;
    request->result_count = 0;
    request->cause = NULL;
    struct tb_packet *packet = (struct tb_packet *)(void *)request->back_end;
    *packet = (struct tb_packet){
        .user_data = request,
        .data = request->events,
        .data_size = request->event_count * schema->event_size,
        .operation = schema->code,
    };
    pthread_mutex_unlock(&session->lock);

    if (session->cluster->library.submit(session->client, packet) != 0) {
        pthread_mutex_lock(&session->lock);
        request->reply = LEDGER_NOT_SENT;
        mark_dead(session, "evicted by the cluster");
        hand_back(session, request);
    }
}

/* On a copy, so that a slow resolver does not make one session wait for the other. */
static bool resolve(struct cluster *cluster, char *list, size_t size, struct error *error)
{
    pthread_mutex_lock(&cluster->lock);
    struct replicas replicas = cluster->replicas;
    pthread_mutex_unlock(&cluster->lock);
    if (!replicas_resolve(&replicas, list, size, error)) {
        return false;
    }
    pthread_mutex_lock(&cluster->lock);
    cluster->replicas = replicas;
    pthread_mutex_unlock(&cluster->lock);
    return true;
}

/* Every request that is out comes back lost. The handle stays valid, and refuses new ones. */
static void stop_client(struct session *session)
{
    if (session->client == NULL || session->client_stopped) {
        return;
    }
    session->client_stopped = true;
    if (session->cluster->library.deinit(session->client) != 0) {
        /* An evicted client winds itself down, but nobody joins its thread. If that was before
         * its first packet, the thread is not known, and may still use the handle. */
        pthread_mutex_lock(&session->lock);
        session->client_leaked = !session->client_thread_known;
        pthread_mutex_unlock(&session->lock);
        if (!session->client_leaked) {
            pthread_join(session->client_thread, NULL);
        }
    }
}

/* The library keeps the addresses that it started with, so it would wait for ever for replicas
 * that have moved. */
static void stop_if_replicas_moved(struct session *session)
{
    char addresses[ADDRESS_LIST_BYTES];
    struct error cause;
    if (resolve(session->cluster, addresses, sizeof addresses, &cause) &&
        strcmp(addresses, session->addresses) != 0) {
        error_set(&cause, "the ledger is silent, and its replicas have moved from %s to %s",
                  session->addresses, addresses);
        pthread_mutex_lock(&session->lock);
        mark_dead(session, cause.message);
        pthread_mutex_unlock(&session->lock);
        stop_client(session);
        session->wake(session->context);
    }
}

/* With the lock held: waits until `awaited` is set or the session is closed. */
static void wait_for(struct session *session, const bool *awaited)
{
    while (!*awaited && !session->closing) {
        uint64_t returned = session->returned;
        bool was_waiting = session->submitted > returned;
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += SILENCE_S;
        if (pthread_cond_timedwait(&session->changed, &session->lock, &until) == ETIMEDOUT &&
            was_waiting && session->returned == returned) {
            pthread_mutex_unlock(&session->lock);
            stop_if_replicas_moved(session);
            pthread_mutex_lock(&session->lock);
        }
    }
}

/* Sends all-zero events, which can store nothing, and waits. LEDGER_LOST if the session closes. */
static enum ledger_reply probe(struct session *session, enum ledger_operation operation,
                               uint32_t event_count)
{
    session->probe.operation = operation;
    session->probe.event_count = event_count;
    submit(&session->base, &session->probe);

    pthread_mutex_lock(&session->lock);
    wait_for(session, &session->probe_finished);
    enum ledger_reply reply = session->closing ? LEDGER_LOST : session->probe.reply;
    session->probe_finished = false;
    pthread_mutex_unlock(&session->lock);
    return reply;
}

/* The library knows the cluster's limit but only reveals it by refusing, without sending, what is
 * above it. Returns 0 on failure. */
static uint32_t learn_batch_max(struct session *session)
{
    if (probe(session, LEDGER_LOOKUP_ACCOUNTS, 1) != LEDGER_ANSWERED) {
        return 0;
    }
    uint32_t taken = 0;
    uint32_t refused = LEDGER_BATCH_MAX + 1;
    for (uint32_t count = LEDGER_BATCH_MAX; count > taken; count = (taken + refused) / 2) {
        enum ledger_reply reply = probe(session, LEDGER_CREATE_ACCOUNTS, count);
        if (reply == LEDGER_ANSWERED) {
            taken = count;
        } else if (reply == LEDGER_REFUSED) {
            refused = count;
        } else {
            return 0;
        }
    }
    return taken;
}

/* Counts without opening any, which could take the last from the other session's client. */
static bool check_descriptors(struct error *error)
{
    int missing = DESCRIPTORS_NEEDED;
    for (int descriptor = getdtablesize() - 1; descriptor >= 0 && missing > 0; descriptor--) {
        missing -= fcntl(descriptor, F_GETFD) < 0;
    }
    return missing == 0 ||
           error_set(error, "too few descriptors are free for TigerBeetle's client: "
                            "raise the limit on open files (ulimit -n)");
}

static bool start_client(struct session *session, struct error *error)
{
    struct cluster *cluster = session->cluster;
    char *addresses = session->addresses;
    if (!resolve(cluster, addresses, sizeof session->addresses, error) ||
        !check_descriptors(error) || !io_uring_check(error)) {
        return false;
    }
    struct tb_client *client = memory_allocate_zeroed(1, sizeof *client);
    int status = cluster->library.init(client, &cluster->id, addresses, (uint32_t)strlen(addresses),
                                       (uintptr_t)session, on_completion);
    if (status != 0) {
        free(client);
        return error_set(error,
                         "the client library could not start (status %d); check the limits on "
                         "memory, threads and open files",
                         status);
    }
    session->client = client;
    return true;
}

static void *keep(void *argument)
{
    struct session *session = argument;
    struct error error = {.message =
                              "the client library refused a request; set TB_CLIENT_LIBRARY to a "
                              "libtb_client.so of release 0.17"};
    void *zeros = memory_allocate_zeroed(LEDGER_BATCH_MAX, LEDGER_RECORD_BYTES);
    session->probe.events = zeros;
    session->probe.results =
        memory_allocate(LEDGER_BATCH_MAX * sizeof(struct ledger_create_result));
    uint32_t batch_max = start_client(session, &error) ? learn_batch_max(session) : 0;

    pthread_mutex_lock(&session->lock);
    if (batch_max == 0) {
        mark_dead(session, error.message);
    } else if (session->status.state == LEDGER_SESSION_CONNECTING) {
        session->status = (struct ledger_session_status){LEDGER_SESSION_READY, batch_max, NULL};
    }
    session->wake(session->context);
    wait_for(session, &session->closing);
    pthread_mutex_unlock(&session->lock);

    stop_client(session);
    if (!session->client_leaked) {
        free(session->client);
    }
    free(zeros);
    free(session->probe.results);
    return NULL;
}

static struct ledger_session *session_open(struct ledger *ledger, ledger_wake *wake, void *context)
{
    struct session *session = memory_allocate_zeroed(1, sizeof *session);
    session->base.methods = ledger->methods;
    session->cluster = CONTAINER_OF(ledger, struct cluster, ledger);
    session->wake = wake;
    session->context = context;
    list_init(&session->finished);
    pthread_mutex_init(&session->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&session->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    if (pthread_create(&session->keeper, NULL, keep, session) != 0) {
        session->closing = true;
        mark_dead(session, "cannot start a thread; check the limits on threads and memory");
        wake(context);
    }
    return &session->base;
}

static struct ledger_session_status session_status(struct ledger_session *base)
{
    struct session *session = CONTAINER_OF(base, struct session, base);
    pthread_mutex_lock(&session->lock);
    struct ledger_session_status status = session->status;
    pthread_mutex_unlock(&session->lock);
    return status;
}

static struct ledger_request *collect(struct ledger_session *base)
{
    struct session *session = CONTAINER_OF(base, struct session, base);
    pthread_mutex_lock(&session->lock);
    struct list *link = list_pop_front(&session->finished);
    pthread_mutex_unlock(&session->lock);
    return link != NULL ? CONTAINER_OF(link, struct ledger_request, link) : NULL;
}

static void session_close(struct ledger_session *base)
{
    struct session *session = CONTAINER_OF(base, struct session, base);
    pthread_mutex_lock(&session->lock);
    bool has_keeper = !session->closing;
    session->closing = true;
    pthread_cond_signal(&session->changed);
    pthread_mutex_unlock(&session->lock);
    if (has_keeper) {
        pthread_join(session->keeper, NULL);
    }
    pthread_cond_destroy(&session->changed);
    pthread_mutex_destroy(&session->lock);
    free(session);
}

static void cluster_close(struct ledger *ledger)
{
    struct cluster *cluster = CONTAINER_OF(ledger, struct cluster, ledger);
    pthread_mutex_destroy(&cluster->lock);
    free(cluster);
}

static const struct ledger_methods methods = {
    .session_open = session_open,
    .session_status = session_status,
    .submit = submit,
    .collect = collect,
    .session_close = session_close,
    .close = cluster_close,
};

struct ledger *tigerbeetle_open(const struct tigerbeetle_options *options, struct error *error)
{
    struct cluster cluster = {.ledger.methods = &methods, .id = options->cluster_id};
    if (!replicas_parse(options->addresses, &cluster.replicas, error) ||
        !client_library_load(&cluster.library, options->library, error)) {
        return NULL;
    }
    cluster.library.register_log_callback(on_log, false); /* Fails harmlessly the second time. */
    struct cluster *kept = memory_allocate(sizeof cluster);
    *kept = cluster;
    pthread_mutex_init(&kept->lock, NULL);
    return &kept->ledger;
}
