#include "events/consumer.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "db/task.h"
#include "events/broker.h"

enum {
    FETCH_WAIT_MS = 250, /* Also how long a stop may wait. */
    FETCH_BYTES = 8 * 1024 * 1024,
    RECONNECT_MS = 250,
    REQUEST_MS = 3000,
    UNACKNOWLEDGED_MAX = 65536,
    DOUBLINGS_MAX = 8,
    STOP_POLL_MS = 5,
    PULLER_COUNT =
        2, /* While the database has one batch, the other is fetched, read or answered. */
};

#define INSPECT_INTERVAL_NS (2 * NS_PER_S)

struct puller {
    struct inbox *inbox;
    const struct settings *settings;
    struct db_task *task; /* For its thread: the workers' connections do the work. */
    atomic_bool stopping, stopped;
    natsConnection *connection;
    jsCtx *context;
    natsSubscription *subscription;
    uint64_t inspected_ns;
    struct error reported; /* The latest failure that was logged, or empty. */
    bool is_first;         /* It speaks for them all, in the log and in `connected`. */
    struct metric *connected, *backlog;
    struct inbox_message messages[INBOX_BATCH_MAX];
};

struct consumer {
    struct puller pullers[PULLER_COUNT];
};

static void disconnect(struct puller *puller)
{
    /* Closing first sends the acknowledgements that are still buffered. */
    natsConnection_Close(puller->connection);
    natsSubscription_Destroy(puller->subscription);
    jsCtx_Destroy(puller->context);
    natsConnection_Destroy(puller->connection);
    puller->subscription = NULL;
    puller->context = NULL;
    puller->connection = NULL;
    if (puller->is_first) {
        metric_set(puller->connected, 0);
    }
}

static natsStatus create_durable(struct puller *puller, jsConsumerInfo **durable)
{
    const struct settings *settings = puller->settings;
    jsConsumerConfig configuration;
    jsConsumerConfig_Init(&configuration);
    configuration.Durable = settings->nats_inbox_consumer;
    configuration.FilterSubject = settings->nats_inbox_subject;
    configuration.DeliverPolicy = js_DeliverAll;
    configuration.AckPolicy = js_AckExplicit;
    configuration.AckWait = (int64_t)(settings->nats_inbox_ack_wait_ms * NS_PER_MS);
    configuration.MaxDeliver = -1;
    configuration.MaxAckPending = UNACKNOWLEDGED_MAX;
    return js_AddConsumer(durable, puller->context, settings->nats_inbox_stream, &configuration,
                          NULL, NULL);
}

/* Finds or creates the durable consumer, and refuses one that could lose a message. */
static bool inspect(struct puller *puller, struct error *error)
{
    const struct settings *settings = puller->settings;
    jsConsumerInfo *durable = NULL;
    puller->inspected_ns = clock_monotonic_ns();
    natsStatus status = js_GetConsumerInfo(&durable, puller->context, settings->nats_inbox_stream,
                                           settings->nats_inbox_consumer, NULL, NULL);
    status = status == NATS_NOT_FOUND ? create_durable(puller, &durable) : status;
    if (status != NATS_OK) {
        return broker_fail(status, "cannot find or create the consumer", error);
    }
    metric_set(puller->backlog, (int64_t)durable->NumPending + durable->NumAckPending);
    const jsConsumerConfig *found = durable->Config;
    bool safe = found->AckPolicy == js_AckExplicit && found->MaxDeliver <= 0 && !found->HeadersOnly;
    jsConsumerInfo_Destroy(durable);
    return safe || error_set(error,
                             "the consumer %s could lose messages: it needs explicit "
                             "acknowledgement, whole messages and no limit on deliveries",
                             settings->nats_inbox_consumer);
}

static bool subscribe(struct puller *puller, struct error *error)
{
    const struct settings *settings = puller->settings;
    const char *subject = settings->nats_inbox_subject;
    puller->connection = broker_connect(settings, "inbox", error);
    if (puller->connection == NULL ||
        !broker_ensure_stream(puller->connection, settings, settings->nats_inbox_stream, &subject,
                              1, error)) {
        return false;
    }
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = REQUEST_MS;
    natsStatus status = natsConnection_JetStream(&puller->context, puller->connection, &options);
    if (status != NATS_OK) {
        return broker_fail(status, "JetStream", error);
    }
    if (!inspect(puller, error)) {
        return false;
    }
    /* Bound by name, so that libnats never takes it for its own and deletes it. */
    jsSubOptions binding;
    jsSubOptions_Init(&binding);
    binding.Stream = settings->nats_inbox_stream;
    binding.Consumer = settings->nats_inbox_consumer;
    status = js_PullSubscribe(&puller->subscription, puller->context, subject,
                              settings->nats_inbox_consumer, NULL, &binding, NULL);
    if (status != NATS_OK) {
        return broker_fail(status, "cannot pull from the consumer", error);
    }
    /* What is fetched bounds what can wait there. */
    natsSubscription_SetPendingLimits(puller->subscription, -1, -1);
    return true;
}

/* With NoWait and an expiry, the server waits for the first message but not for the rest. */
static bool fetch(struct puller *puller, natsMsgList *fetched, struct error *error)
{
    uint64_t share = (puller->settings->database_queue_max + PULLER_COUNT - 1) / PULLER_COUNT;
    jsFetchRequest request;
    jsFetchRequest_Init(&request);
    request.Batch = share < INBOX_BATCH_MAX ? (int)share : INBOX_BATCH_MAX;
    request.MaxBytes = FETCH_BYTES + natsConnection_GetMaxPayload(puller->connection);
    request.Expires = (int64_t)(FETCH_WAIT_MS * NS_PER_MS);
    request.NoWait = true;
    natsStatus status = natsSubscription_FetchRequest(fetched, puller->subscription, &request);
    return status == NATS_OK || status == NATS_TIMEOUT || status == NATS_NOT_FOUND ||
           broker_fail(status, "cannot fetch", error);
}

/* False if nothing got through for a cause outside the messages. A lost answer is harmless: the
 * message comes again. */
static bool handle(struct puller *puller, const natsMsgList *fetched)
{
    const struct settings *settings = puller->settings;
    struct db_job *jobs[INBOX_BATCH_MAX];
    uint64_t deadline_ns = clock_monotonic_ns() + settings->database_deadline_ms * NS_PER_MS;
    for (int i = 0; i < fetched->Count; i++) {
        puller->messages[i] = (struct inbox_message){
            .job.deadline_ns = deadline_ns,
            .door = INBOX_NATS,
            .bytes = natsMsg_GetData(fetched->Msgs[i]),
            .size = (size_t)natsMsg_GetDataLength(fetched->Msgs[i]),
        };
        jobs[i] = &puller->messages[i].job;
    }
    db_queue_run(inbox_queue(puller->inbox), jobs, (uint32_t)fetched->Count);
    bool moving = false;
    for (int i = 0; i < fetched->Count; i++) {
        const struct inbox_outcome *outcome = &puller->messages[i].outcome;
        if (outcome->verdict == INBOX_UNDECIDED || outcome->verdict == INBOX_RETRY) {
            int64_t doublings = outcome->attempts > 0 ? outcome->attempts - 1 : 0;
            doublings = doublings < DOUBLINGS_MAX ? doublings : DOUBLINGS_MAX;
            natsMsg_NakWithDelay(fetched->Msgs[i], (int64_t)(settings->inbox_retry_ms << doublings),
                                 NULL);
            moving = moving || outcome->attempts > 0;
        } else {
            natsMsg_Ack(fetched->Msgs[i], NULL);
            moving = true;
        }
    }
    return moving;
}

/* Logs each change, rather than each try. `failure` is empty when all is well. */
static void report(struct puller *puller, const struct error *failure)
{
    bool well = failure->message[0] == '\0';
    if (well && metric_value(puller->connected) == 0) {
        LOG(LOG_INFO, "inbox_connected", LOG_TEXT("stream", puller->settings->nats_inbox_stream));
        metric_set(puller->connected, 1);
    } else if (!well && strcmp(failure->message, puller->reported.message) != 0) {
        LOG(LOG_ERROR, "inbox_disconnected", LOG_TEXT("cause", failure->message));
    }
    puller->reported = *failure;
}

static uint32_t step(struct db *db, void *context)
{
    (void)db;
    struct puller *puller = context;
    if (puller->stopping) {
        puller->stopped = true;
        return RECONNECT_MS;
    }
    struct error failure = {0};
    natsMsgList fetched = {0};
    bool working = (puller->subscription != NULL || subscribe(puller, &failure)) &&
                   (clock_monotonic_ns() - puller->inspected_ns < INSPECT_INTERVAL_NS ||
                    inspect(puller, &failure)) &&
                   fetch(puller, &fetched, &failure);
    if (puller->is_first) {
        report(puller, working ? &(struct error){0} : &failure);
    }
    if (!working) {
        disconnect(puller);
        return RECONNECT_MS;
    }
    bool moving = fetched.Count == 0 || handle(puller, &fetched);
    natsMsgList_Destroy(&fetched);
    /* In an outage the backlog stays where it is, rather than going round and round. */
    return moving ? 0 : (uint32_t)puller->settings->inbox_retry_ms;
}

static void finish(struct db *db, void *puller)
{
    (void)db;
    disconnect(puller);
}

/* A subject, in which a whole token may be * and the last may be >. */
static bool is_filter(const char *filter)
{
    char plain[512];
    int length = snprintf(plain, sizeof plain, "%s", filter != NULL ? filter : "");
    for (int i = 0; plain[i] != '\0'; i++) {
        bool ends = i + 1 == length;
        if ((i == 0 || plain[i - 1] == '.') &&
            ((plain[i] == '*' && (ends || plain[i + 1] == '.')) || (plain[i] == '>' && ends))) {
            plain[i] = 'x';
        }
    }
    return broker_subject_is_valid(plain);
}

struct consumer *consumer_start(struct inbox *inbox, const struct settings *settings,
                                struct error *error)
{
    if (!broker_name_is_valid(settings->nats_inbox_stream) ||
        !broker_name_is_valid(settings->nats_inbox_consumer)) {
        error_set_usage(error,
                        "NATS_INBOX_STREAM and NATS_INBOX_CONSUMER must be names with no dot, "
                        "slash, space or wildcard");
        return NULL;
    }
    if (!is_filter(settings->nats_inbox_subject)) {
        error_set_usage(error, "NATS_INBOX_SUBJECT must be one subject, such as lastro.rail.>");
        return NULL;
    }
    struct consumer *consumer = memory_allocate_zeroed(1, sizeof *consumer);
    for (size_t i = 0; i < PULLER_COUNT; i++) {
        struct puller *puller = &consumer->pullers[i];
        puller->inbox = inbox;
        puller->settings = settings;
        puller->is_first = i == 0;
        puller->connected = metrics_gauge("lastro_inbox_connected",
                                          "1 while the inbox pulls from JetStream.", NULL);
        puller->backlog = metrics_gauge(
            "lastro_inbox_backlog", "Messages in JetStream that are not acknowledged yet.", NULL);
        puller->task = db_task_create(&(struct db_task_options){
            .role = "inbox", .step = step, .finish = finish, .context = puller});
        db_task_start(puller->task);
    }
    return consumer;
}

static bool has_stopped(void *context)
{
    const struct puller *puller = context;
    return puller->stopped;
}

void consumer_stop(struct consumer *consumer, struct loop *loop)
{
    if (consumer == NULL) {
        return;
    }
    for (size_t i = 0; i < PULLER_COUNT; i++) {
        consumer->pullers[i].stopping = true;
        db_task_wake(consumer->pullers[i].task);
    }
    for (size_t i = 0; i < PULLER_COUNT; i++) {
        while (!has_stopped(&consumer->pullers[i])) {
            loop_run_until(loop, has_stopped, &consumer->pullers[i], STOP_POLL_MS);
        }
        db_task_destroy(consumer->pullers[i].task);
    }
    free(consumer);
}
