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
};

#define INSPECT_INTERVAL_NS (2 * NS_PER_S)

struct consumer {
    struct inbox *inbox;
    const struct settings *settings;
    struct db_task *task; /* For its thread: the workers' connections do the work. */
    atomic_bool stopping, stopped;
    natsConnection *connection;
    jsCtx *context;
    natsSubscription *subscription;
    uint64_t inspected_ns;
    struct error reported; /* The latest failure that was logged, or empty. */
    struct metric *connected, *backlog;
    struct inbox_message messages[INBOX_BATCH_MAX];
};

static void disconnect(struct consumer *consumer)
{
    /* Closing first sends the acknowledgements that are still buffered. */
    natsConnection_Close(consumer->connection);
    natsSubscription_Destroy(consumer->subscription);
    jsCtx_Destroy(consumer->context);
    natsConnection_Destroy(consumer->connection);
    consumer->subscription = NULL;
    consumer->context = NULL;
    consumer->connection = NULL;
    metric_set(consumer->connected, 0);
}

static natsStatus create_durable(struct consumer *consumer, jsConsumerInfo **durable)
{
    const struct settings *settings = consumer->settings;
    jsConsumerConfig configuration;
    jsConsumerConfig_Init(&configuration);
    configuration.Durable = settings->nats_inbox_consumer;
    configuration.FilterSubject = settings->nats_inbox_subject;
    configuration.DeliverPolicy = js_DeliverAll;
    configuration.AckPolicy = js_AckExplicit;
    configuration.AckWait = (int64_t)(settings->nats_inbox_ack_wait_ms * NS_PER_MS);
    configuration.MaxDeliver = -1;
    configuration.MaxAckPending = UNACKNOWLEDGED_MAX;
    return js_AddConsumer(durable, consumer->context, settings->nats_inbox_stream, &configuration,
                          NULL, NULL);
}

/* Finds or creates the durable consumer, and refuses one that could lose a message. */
static bool inspect(struct consumer *consumer, struct error *error)
{
    const struct settings *settings = consumer->settings;
    jsConsumerInfo *durable = NULL;
    consumer->inspected_ns = clock_monotonic_ns();
    natsStatus status = js_GetConsumerInfo(&durable, consumer->context, settings->nats_inbox_stream,
                                           settings->nats_inbox_consumer, NULL, NULL);
    status = status == NATS_NOT_FOUND ? create_durable(consumer, &durable) : status;
    if (status != NATS_OK) {
        return broker_fail(status, "cannot find or create the consumer", error);
    }
    metric_set(consumer->backlog, (int64_t)durable->NumPending + durable->NumAckPending);
    const jsConsumerConfig *found = durable->Config;
    bool safe = found->AckPolicy == js_AckExplicit && found->MaxDeliver <= 0 && !found->HeadersOnly;
    jsConsumerInfo_Destroy(durable);
    return safe || error_set(error,
                             "the consumer %s could lose messages: it needs explicit "
                             "acknowledgement, whole messages and no limit on deliveries",
                             settings->nats_inbox_consumer);
}

static bool subscribe(struct consumer *consumer, struct error *error)
{
    const struct settings *settings = consumer->settings;
    const char *subject = settings->nats_inbox_subject;
    consumer->connection = broker_connect(settings, "inbox", error);
    if (consumer->connection == NULL ||
        !broker_ensure_stream(consumer->connection, settings, settings->nats_inbox_stream, &subject,
                              1, error)) {
        return false;
    }
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = REQUEST_MS;
    natsStatus status =
        natsConnection_JetStream(&consumer->context, consumer->connection, &options);
    if (status != NATS_OK) {
        return broker_fail(status, "JetStream", error);
    }
    if (!inspect(consumer, error)) {
        return false;
    }
    /* Bound by name, so that libnats never takes it for its own and deletes it. */
    jsSubOptions binding;
    jsSubOptions_Init(&binding);
    binding.Stream = settings->nats_inbox_stream;
    binding.Consumer = settings->nats_inbox_consumer;
    status = js_PullSubscribe(&consumer->subscription, consumer->context, subject,
                              settings->nats_inbox_consumer, NULL, &binding, NULL);
    if (status != NATS_OK) {
        return broker_fail(status, "cannot pull from the consumer", error);
    }
    /* What is fetched bounds what can wait there. */
    natsSubscription_SetPendingLimits(consumer->subscription, -1, -1);
    return true;
}

/* With NoWait and an expiry, the server waits for the first message but not for the rest. */
static bool fetch(struct consumer *consumer, natsMsgList *fetched, struct error *error)
{
    uint64_t queue_max = consumer->settings->database_queue_max;
    jsFetchRequest request;
    jsFetchRequest_Init(&request);
    request.Batch = queue_max < INBOX_BATCH_MAX ? (int)queue_max : INBOX_BATCH_MAX;
    request.MaxBytes = FETCH_BYTES + natsConnection_GetMaxPayload(consumer->connection);
    request.Expires = (int64_t)(FETCH_WAIT_MS * NS_PER_MS);
    request.NoWait = true;
    natsStatus status = natsSubscription_FetchRequest(fetched, consumer->subscription, &request);
    return status == NATS_OK || status == NATS_TIMEOUT || status == NATS_NOT_FOUND ||
           broker_fail(status, "cannot fetch", error);
}

/* False if nothing got through for a cause outside the messages. A lost answer is harmless: the
 * message comes again. */
static bool handle(struct consumer *consumer, const natsMsgList *fetched)
{
    const struct settings *settings = consumer->settings;
    struct db_job *jobs[INBOX_BATCH_MAX];
    uint64_t deadline_ns = clock_monotonic_ns() + settings->database_deadline_ms * NS_PER_MS;
    for (int i = 0; i < fetched->Count; i++) {
        consumer->messages[i] = (struct inbox_message){
            .job.deadline_ns = deadline_ns,
            .door = INBOX_NATS,
            .bytes = natsMsg_GetData(fetched->Msgs[i]),
            .size = (size_t)natsMsg_GetDataLength(fetched->Msgs[i]),
        };
        jobs[i] = &consumer->messages[i].job;
    }
    db_queue_run(inbox_queue(consumer->inbox), jobs, (uint32_t)fetched->Count);
    bool moving = false;
    for (int i = 0; i < fetched->Count; i++) {
        const struct inbox_outcome *outcome = &consumer->messages[i].outcome;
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
static void report(struct consumer *consumer, const struct error *failure)
{
    bool well = failure->message[0] == '\0';
    if (well && metric_value(consumer->connected) == 0) {
        LOG(LOG_INFO, "inbox_connected", LOG_TEXT("stream", consumer->settings->nats_inbox_stream));
        metric_set(consumer->connected, 1);
    } else if (!well && strcmp(failure->message, consumer->reported.message) != 0) {
        LOG(LOG_ERROR, "inbox_disconnected", LOG_TEXT("cause", failure->message));
    }
    consumer->reported = *failure;
}

static uint32_t step(struct db *db, void *context)
{
    (void)db;
    struct consumer *consumer = context;
    if (consumer->stopping) {
        consumer->stopped = true;
        return RECONNECT_MS;
    }
    struct error failure = {""};
    natsMsgList fetched = {0};
    bool working = (consumer->subscription != NULL || subscribe(consumer, &failure)) &&
                   (clock_monotonic_ns() - consumer->inspected_ns < INSPECT_INTERVAL_NS ||
                    inspect(consumer, &failure)) &&
                   fetch(consumer, &fetched, &failure);
    report(consumer, working ? &(struct error){""} : &failure);
    if (!working) {
        disconnect(consumer);
        return RECONNECT_MS;
    }
    bool moving = fetched.Count == 0 || handle(consumer, &fetched);
    natsMsgList_Destroy(&fetched);
    /* In an outage the backlog stays where it is, rather than going round and round. */
    return moving ? 0 : (uint32_t)consumer->settings->inbox_retry_ms;
}

static void finish(struct db *db, void *consumer)
{
    (void)db;
    disconnect(consumer);
}

static bool is_name(const char *name)
{
    return name != NULL && broker_subject_is_valid(name) && strpbrk(name, "./\\") == NULL;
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
    if (!is_name(settings->nats_inbox_stream) || !is_name(settings->nats_inbox_consumer)) {
        error_set(error, "NATS_INBOX_STREAM and NATS_INBOX_CONSUMER must be names with no dot, "
                         "slash, space or wildcard");
        return NULL;
    }
    if (!is_filter(settings->nats_inbox_subject)) {
        error_set(error, "NATS_INBOX_SUBJECT must be one subject, such as lastro.rail.>");
        return NULL;
    }
    struct consumer *consumer = memory_allocate_zeroed(1, sizeof *consumer);
    consumer->inbox = inbox;
    consumer->settings = settings;
    consumer->connected =
        metrics_gauge("lastro_inbox_connected", "1 while the inbox pulls from JetStream.", NULL);
    consumer->backlog = metrics_gauge("lastro_inbox_backlog",
                                      "Messages in JetStream that are not acknowledged yet.", NULL);
    consumer->task = db_task_create(&(struct db_task_options){
        .role = "inbox", .step = step, .finish = finish, .context = consumer});
    db_task_start(consumer->task);
    return consumer;
}

static bool has_stopped(void *context)
{
    const struct consumer *consumer = context;
    return consumer->stopped;
}

void consumer_stop(struct consumer *consumer, struct loop *loop)
{
    if (consumer == NULL) {
        return;
    }
    consumer->stopping = true;
    db_task_wake(consumer->task);
    while (!has_stopped(consumer)) {
        loop_run_until(loop, has_stopped, consumer, STOP_POLL_MS);
    }
    db_task_destroy(consumer->task);
    free(consumer);
}
