#include "cli/simulate/jetstream_link.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "events/broker.h"
#include "events/subjects.h"

enum { UNACKNOWLEDGED_MAX = 4096, WAIT_MS = 3000, RECONNECT_MS = 250 };

static const char consumer_name[] = "lastro-simulator";
static const char delivery_subject[] = "_INBOX.lastro-simulator";

struct jetstream_link {
    const struct settings *settings;
    struct subjects subjects;
    struct buffer inbox_subject;
    natsConnection *connection;
    jsCtx *context;
    natsSubscription *subscription;
    struct buffer replies; /* Subjects to acknowledge on, each with its terminator. */
    uint64_t retry_ns;
    atomic_bool has_refusal;
};

static void disconnect(struct jetstream_link *link)
{
    natsConnection_Close(link->connection);
    natsSubscription_Destroy(link->subscription);
    jsCtx_Destroy(link->context);
    natsConnection_Destroy(link->connection);
    link->subscription = NULL;
    link->context = NULL;
    link->connection = NULL;
    link->replies.size = 0;
    link->retry_ns = clock_monotonic_ns() + RECONNECT_MS * NS_PER_MS;
}

/* On a thread of libnats's. */
static void on_refusal(jsCtx *context, jsPubAckErr *refusal, void *closure)
{
    (void)context;
    (void)refusal;
    struct jetstream_link *link = closure;
    link->has_refusal = true;
}

/* One consumer with no filter, so that an inquiry comes after the request that it is about. */
static natsStatus ensure_consumer(struct jetstream_link *link)
{
    jsConsumerConfig configuration;
    jsConsumerConfig_Init(&configuration);
    configuration.Durable = consumer_name;
    configuration.DeliverSubject = delivery_subject;
    configuration.DeliverPolicy = js_DeliverAll;
    configuration.AckPolicy = js_AckExplicit;
    configuration.AckWait = (int64_t)(WAIT_MS * NS_PER_MS);
    configuration.MaxAckPending = UNACKNOWLEDGED_MAX;
    return js_AddConsumer(NULL, link->context, link->settings->nats_events_stream, &configuration,
                          NULL, NULL);
}

static bool connect_link(struct jetstream_link *link, struct error *error)
{
    const struct settings *settings = link->settings;
    const char *inbox_filter = settings->nats_inbox_subject;
    link->connection = broker_connect(settings, "simulator", error);
    if (link->connection == NULL ||
        !broker_ensure_stream(link->connection, settings, settings->nats_events_stream,
                              link->subjects.filters, link->subjects.filter_count, error) ||
        !broker_ensure_stream(link->connection, settings, settings->nats_inbox_stream,
                              &inbox_filter, 1, error)) {
        return false;
    }
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = WAIT_MS;
    options.PublishAsync.ErrHandler = on_refusal;
    options.PublishAsync.ErrHandlerClosure = link;
    natsStatus status = natsConnection_JetStream(&link->context, link->connection, &options);
    status = status != NATS_OK ? status : ensure_consumer(link);
    status = status != NATS_OK ? status
                               : natsConnection_SubscribeSync(&link->subscription, link->connection,
                                                              delivery_subject);
    return status == NATS_OK || broker_fail(status, "cannot consume lastro's events", error);
}

static bool is_connected(struct jetstream_link *link)
{
    struct error error;
    if (link->connection != NULL && natsConnection_IsClosed(link->connection)) {
        LOG(LOG_WARNING, "simulator_lost_nats",
            LOG_TEXT("stream", link->settings->nats_events_stream));
        disconnect(link);
    }
    if (link->connection == NULL && clock_monotonic_ns() >= link->retry_ns &&
        !connect_link(link, &error)) {
        disconnect(link);
    }
    return link->connection != NULL;
}

struct jetstream_link *jetstream_link_open(const struct settings *settings, struct error *error)
{
    struct jetstream_link *link = memory_allocate_zeroed(1, sizeof *link);
    link->settings = settings;
    for (const char *at = settings->nats_inbox_subject; at != NULL && *at != '\0'; at++) {
        bool is_wildcard = *at == '*' || *at == '>';
        buffer_format(&link->inbox_subject, "%.*s", is_wildcard ? 6 : 1,
                      is_wildcard ? "events" : at);
    }
    bool has_names = link->inbox_subject.size > 0 && settings->nats_inbox_stream != NULL &&
                     settings->nats_events_stream != NULL && settings->nats_events_subjects != NULL;
    if ((has_names || error_set(error, "no name of a NATS stream or subject may be empty")) &&
        subjects_parse(&link->subjects, settings->nats_events_subjects, error) &&
        connect_link(link, error)) {
        return link;
    }
    jetstream_link_close(link);
    return NULL;
}

void jetstream_link_receive(struct jetstream_link *link, jetstream_link_receiver *receive,
                            void *context)
{
    uint64_t count = 0;
    natsMsg *message = NULL;
    if (is_connected(link)) {
        natsSubscription_QueuedMsgs(link->subscription, &count);
    }
    while (count-- > 0 && natsSubscription_NextMsg(&message, link->subscription, 1) == NATS_OK) {
        const char *type = "";
        natsMsgHeader_Get(message, "Lastro-Type", &type);
        receive(context, type != NULL ? type : "", natsMsg_GetData(message),
                (size_t)natsMsg_GetDataLength(message));
        if (natsMsg_GetReply(message) != NULL) {
            buffer_append(&link->replies, natsMsg_GetReply(message),
                          strlen(natsMsg_GetReply(message)) + 1);
        }
        natsMsg_Destroy(message);
    }
}

/* A lost acknowledgement is harmless: the request comes again. */
void jetstream_link_acknowledge(struct jetstream_link *link)
{
    for (size_t at = 0; at < link->replies.size;) {
        const char *reply = (const char *)link->replies.data + at;
        natsConnection_PublishString(link->connection, reply, "+ACK");
        at += strlen(reply) + 1;
    }
    link->replies.size = 0;
}

bool jetstream_link_publish(struct jetstream_link *link, const char *const *bodies, uint32_t count)
{
    if (!is_connected(link)) {
        return false;
    }
    link->has_refusal = false;
    natsStatus status = NATS_OK;
    for (uint32_t i = 0; i < count && status == NATS_OK; i++) {
        status = js_PublishAsync(link->context, (const char *)link->inbox_subject.data, bodies[i],
                                 (int)strlen(bodies[i]), NULL);
    }
    jsPubOptions options;
    jsPubOptions_Init(&options);
    options.MaxWait = WAIT_MS;
    status = status != NATS_OK ? status : js_PublishAsyncComplete(link->context, &options);
    if (status != NATS_OK || link->has_refusal) {
        LOG(LOG_WARNING, "simulator_retrying", LOG_NUMBER("unpublished", count));
        disconnect(link);
    }
    return link->connection != NULL;
}

void jetstream_link_close(struct jetstream_link *link)
{
    if (link != NULL) {
        disconnect(link);
        broker_finish();
        subjects_release(&link->subjects);
        buffer_release(&link->inbox_subject);
        buffer_release(&link->replies);
        free(link);
    }
}
