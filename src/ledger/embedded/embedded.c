/* Sessions and threads. One writer commits the waiting creates of every session together and
 * expires holds. Each session has a reader of its own, so that reads wait neither for the disk's
 * sync nor for another session. */
#include "ledger/embedded/embedded.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "ledger/embedded/batch.h"
#include "ledger/embedded/index.h"
#include "ledger/embedded/read.h"
#include "ledger/embedded/rules.h"

/* How soon the writer tries again to expire holds after a commit has failed. */
#define RETRY_NS (500 * NS_PER_MS)

const struct embedded_tuning embedded_defaults = {
    .wall_ns = clock_wall_ns,
    .journal_rows = 65536,
    .run_records = 2048,
    .map_bytes = UINT64_C(4) << 30,
};

struct embedded {
    struct ledger base;
    struct embedded_tuning tuning;
    struct store *store;

    pthread_t writer;
    struct view view;   /* This and the next two are the writer's own. */
    uint64_t due_ns;    /* When, by the wall clock, holds next have to be expired. */
    const char *outage; /* Why commits are failing, or NULL. */

    pthread_mutex_t mutex; /* Guards what follows, and every session's lists and flags. */
    pthread_cond_t write_wanted;
    pthread_cond_t group_ended;
    struct list sessions;
    bool closing;
};

struct session {
    struct ledger_session base;
    struct embedded *ledger;
    ledger_wake *wake;
    void *context;
    struct list link;

    struct list writes;
    struct list group; /* Writes that the writer has taken. */
    struct list group_link;
    struct list reads;
    struct list finished;
    pthread_cond_t read_wanted;
    pthread_t reader;
    bool has_reader;
    bool closing;
};

static struct ledger_request *request_of(struct list *link)
{
    return CONTAINER_OF(link, struct ledger_request, link);
}

static struct list *group_of(struct list *member)
{
    return &CONTAINER_OF(member, struct session, group_link)->group;
}

static struct view new_view(const struct embedded *ledger)
{
    return (struct view){.store = ledger->store, .journal_rows_max = ledger->tuning.journal_rows};
}

static void set_reply(struct ledger_request *request, enum ledger_reply reply, int error)
{
    request->reply = reply;
    request->cause = reply == LEDGER_ANSWERED ? NULL : store_cause(error);
    request->result_count = reply == LEDGER_ANSWERED ? request->result_count : 0;
}

/* Signals are for the program's own threads. With SIGXFSZ blocked, a write past the limit on file
 * size fails as on a full disk instead of ending the process. */
static bool start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started) {
        pthread_setname_np(*thread, name);
    }
    return started;
}

static void note_outage(struct embedded *ledger, int error)
{
    const char *outage = error != 0 ? store_cause(error) : NULL;
    if (outage != NULL && outage != ledger->outage) {
        LOG(LOG_ERROR, "embedded_writes_failing", LOG_TEXT("cause", outage));
    } else if (outage == NULL && ledger->outage != NULL) {
        LOG(LOG_INFO, "embedded_writes_resumed", LOG_TEXT("after", ledger->outage));
    }
    ledger->outage = outage;
}

/* One commit: the holds that are due, then the taken writes of each session in `members`. */
static void commit_group(struct embedded *ledger, struct list *members)
{
    struct view *view = &ledger->view;
    struct transaction *transaction = &view->transaction;
    view_begin(view, true);
    uint64_t wall_ns = ledger->tuning.wall_ns();
    uint64_t *clock = &transaction->state.clock;
    *clock = wall_ns > *clock ? wall_ns : *clock;
    transfers_expire(view, *clock, LEDGER_BATCH_MAX);
    for (struct list *member = members->next; member != members; member = member->next) {
        struct list *group = group_of(member);
        for (struct list *link = group->next; link != group; link = link->next) {
            batch_create(view, request_of(link));
        }
    }
    for (enum book book = 0; book < BOOK_COUNT; book++) {
        index_update(transaction, book, ledger->tuning.run_records);
    }
    uint64_t next_expiry = transfers_expire(view, *clock, 0);
    enum store_outcome outcome = view_commit(view);

    enum ledger_reply reply = outcome == STORE_UNCHANGED ? LEDGER_REFUSED : LEDGER_LOST;
    ledger->due_ns = wall_ns + RETRY_NS;
    if (outcome == STORE_COMMITTED) {
        reply = LEDGER_ANSWERED;
        ledger->due_ns = next_expiry <= *clock ? 0 : next_expiry;
    }
    if (transaction->changed || transaction->error != 0) {
        note_outage(ledger, transaction->error);
    }
    for (struct list *member = members->next; member != members; member = member->next) {
        struct list *group = group_of(member);
        for (struct list *link = group->next; link != group; link = link->next) {
            set_reply(request_of(link), reply, transaction->error);
        }
    }
}

/* Up to a full batch of events from each session, so that none waits long behind another. */
static void take_group(struct embedded *ledger, struct list *members)
{
    list_init(members);
    for (struct list *link = ledger->sessions.next; link != &ledger->sessions; link = link->next) {
        struct session *session = CONTAINER_OF(link, struct session, link);
        uint32_t events = 0;
        while (!list_is_empty(&session->writes)) {
            events += request_of(session->writes.next)->event_count;
            if (events > LEDGER_BATCH_MAX) {
                break;
            }
            list_push_back(&session->group, list_pop_front(&session->writes));
        }
        if (!list_is_empty(&session->group)) {
            list_push_back(members, &session->group_link);
        }
    }
}

/* A session stays a member until its wake has returned, which is what closing it waits for. */
static void deliver_group(struct embedded *ledger, struct list *members)
{
    while (!list_is_empty(members)) {
        struct session *session = CONTAINER_OF(members->next, struct session, group_link);
        while (!list_is_empty(&session->group)) {
            list_push_back(&session->finished, list_pop_front(&session->group));
        }
        pthread_mutex_unlock(&ledger->mutex);
        session->wake(session->context);
        pthread_mutex_lock(&ledger->mutex);
        list_remove(&session->group_link);
    }
    pthread_cond_broadcast(&ledger->group_ended);
}

/* For a second at most, since the wall clock may jump. */
static void await_work(struct embedded *ledger, uint64_t wait_ns)
{
    uint64_t until_ns = clock_monotonic_ns() + (wait_ns < NS_PER_S ? wait_ns : NS_PER_S);
    struct timespec until = {(time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S)};
    pthread_cond_timedwait(&ledger->write_wanted, &ledger->mutex, &until);
}

static void *run_writer(void *argument)
{
    struct embedded *ledger = argument;
    pthread_mutex_lock(&ledger->mutex);
    while (!ledger->closing) {
        struct list members;
        take_group(ledger, &members);
        uint64_t wall_ns = ledger->tuning.wall_ns();
        if (list_is_empty(&members) && wall_ns < ledger->due_ns) {
            await_work(ledger, ledger->due_ns - wall_ns);
            continue;
        }
        pthread_mutex_unlock(&ledger->mutex);
        commit_group(ledger, &members);
        pthread_mutex_lock(&ledger->mutex);
        deliver_group(ledger, &members);
    }
    pthread_mutex_unlock(&ledger->mutex);
    return NULL;
}

static void *run_reader(void *argument)
{
    struct session *session = argument;
    pthread_mutex_t *mutex = &session->ledger->mutex;
    struct view view = new_view(session->ledger);
    pthread_mutex_lock(mutex);
    while (!session->closing) {
        struct list *link = list_pop_front(&session->reads);
        if (link == NULL) {
            pthread_cond_wait(&session->read_wanted, mutex);
            continue;
        }
        pthread_mutex_unlock(mutex);
        struct ledger_request *request = request_of(link);
        view_begin(&view, false);
        read_answer(&view, request);
        view_end(&view);
        int error = view.transaction.error;
        set_reply(request, error == 0 ? LEDGER_ANSWERED : LEDGER_REFUSED, error);

        pthread_mutex_lock(mutex);
        list_push_back(&session->finished, link);
        pthread_mutex_unlock(mutex);
        session->wake(session->context);
        pthread_mutex_lock(mutex);
    }
    pthread_mutex_unlock(mutex);
    view_release(&view);
    return NULL;
}

static struct ledger_session *session_open(struct ledger *base, ledger_wake *wake, void *context)
{
    struct embedded *ledger = CONTAINER_OF(base, struct embedded, base);
    struct session *session = memory_allocate(sizeof *session);
    *session = (struct session){
        .base = {base->methods}, .ledger = ledger, .wake = wake, .context = context};
    list_init(&session->writes);
    list_init(&session->group);
    list_init(&session->reads);
    list_init(&session->finished);
    pthread_cond_init(&session->read_wanted, NULL);
    session->has_reader = start_thread(&session->reader, "ledger-reader", run_reader, session);
    pthread_mutex_lock(&ledger->mutex);
    list_push_back(&ledger->sessions, &session->link);
    pthread_mutex_unlock(&ledger->mutex);
    wake(context);
    return &session->base;
}

static struct ledger_session_status session_status(struct ledger_session *base)
{
    if (!CONTAINER_OF(base, struct session, base)->has_reader) {
        return (struct ledger_session_status){.state = LEDGER_SESSION_DEAD,
                                              .cause = "cannot start a thread"};
    }
    return (struct ledger_session_status){.state = LEDGER_SESSION_READY,
                                          .batch_max = LEDGER_BATCH_MAX};
}

static void submit(struct ledger_session *base, struct ledger_request *request)
{
    struct session *session = CONTAINER_OF(base, struct session, base);
    struct embedded *ledger = session->ledger;
    ASSERT(session->has_reader);
    ASSERT(request->event_count <= ledger_events_max(request->operation, LEDGER_BATCH_MAX));
    bool writes = ledger_operations[request->operation].kind == LEDGER_CREATE;
    pthread_mutex_lock(&ledger->mutex);
    list_push_back(writes ? &session->writes : &session->reads, &request->link);
    pthread_mutex_unlock(&ledger->mutex);
    pthread_cond_signal(writes ? &ledger->write_wanted : &session->read_wanted);
}

static struct ledger_request *collect(struct ledger_session *base)
{
    struct session *session = CONTAINER_OF(base, struct session, base);
    pthread_mutex_lock(&session->ledger->mutex);
    struct list *link = list_pop_front(&session->finished);
    pthread_mutex_unlock(&session->ledger->mutex);
    return link != NULL ? request_of(link) : NULL;
}

static void session_close(struct ledger_session *base)
{
    struct session *session = CONTAINER_OF(base, struct session, base);
    struct embedded *ledger = session->ledger;
    pthread_mutex_lock(&ledger->mutex);
    session->closing = true;
    list_remove(&session->link);
    pthread_cond_signal(&session->read_wanted);
    while (list_is_linked(&session->group_link)) {
        pthread_cond_wait(&ledger->group_ended, &ledger->mutex);
    }
    pthread_mutex_unlock(&ledger->mutex);
    if (session->has_reader) {
        pthread_join(session->reader, NULL);
    }
    pthread_cond_destroy(&session->read_wanted);
    free(session);
}

static void destroy(struct embedded *ledger)
{
    view_release(&ledger->view);
    store_close(ledger->store);
    pthread_cond_destroy(&ledger->write_wanted);
    pthread_cond_destroy(&ledger->group_ended);
    pthread_mutex_destroy(&ledger->mutex);
    free(ledger);
}

static void close_ledger(struct ledger *base)
{
    struct embedded *ledger = CONTAINER_OF(base, struct embedded, base);
    pthread_mutex_lock(&ledger->mutex);
    ASSERT(list_is_empty(&ledger->sessions));
    ledger->closing = true;
    pthread_cond_signal(&ledger->write_wanted);
    pthread_mutex_unlock(&ledger->mutex);
    pthread_join(ledger->writer, NULL);
    destroy(ledger);
}

static const struct ledger_methods methods = {
    .session_open = session_open,
    .session_status = session_status,
    .submit = submit,
    .collect = collect,
    .session_close = session_close,
    .close = close_ledger,
};

/* So that the first read finds no hold that ran out while the ledger was closed. */
static void *expire_overdue(void *argument)
{
    struct embedded *ledger = argument;
    struct list nobody;
    list_init(&nobody);
    while (ledger->due_ns == 0) {
        commit_group(ledger, &nobody);
    }
    return NULL;
}

struct ledger *embedded_open_tuned(const char *directory, const struct embedded_tuning *tuning,
                                   struct error *error)
{
    struct store *store = store_open(directory, tuning->map_bytes, error);
    if (store == NULL) {
        return NULL;
    }
    struct embedded *ledger = memory_allocate(sizeof *ledger);
    *ledger = (struct embedded){.base = {&methods}, .tuning = *tuning, .store = store};
    ledger->view = new_view(ledger);
    list_init(&ledger->sessions);
    pthread_mutex_init(&ledger->mutex, NULL);
    pthread_cond_init(&ledger->group_ended, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&ledger->write_wanted, &monotonic);
    pthread_condattr_destroy(&monotonic);

    if (!start_thread(&ledger->writer, "ledger-writer", expire_overdue, ledger) ||
        pthread_join(ledger->writer, NULL) != 0 ||
        !start_thread(&ledger->writer, "ledger-writer", run_writer, ledger)) {
        destroy(ledger);
        error_set(error, "cannot start a thread for the embedded ledger");
        return NULL;
    }
    return &ledger->base;
}

bool embedded_exists(const char *directory)
{
    return store_exists(directory);
}

struct ledger *embedded_open(const char *directory, struct error *error)
{
    return embedded_open_tuned(directory, &embedded_defaults, error);
}
