#include "gateway/bridge.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/memory.h"

struct bridge {
    struct loop *loop;
    struct gateway *gateway;
    pthread_t loop_thread;
    uv_async_t arrival;
    struct list submitted; /* The loop thread's. */

    pthread_mutex_t lock; /* Guards what follows, and each crossing's `ended`. */
    struct list arrived;
    bool closed;
};

/* On its caller's stack. */
struct crossing {
    struct gateway_call call;
    struct bridge *bridge;
    struct list link;
    const uint8_t *events; /* These three move on with each part. */
    uint8_t *results;
    uint32_t events_left;
    uint32_t result_count;
    uint64_t deadline_ns;
    pthread_cond_t has_ended;
    bool ended;
};

static void end(struct crossing *crossing)
{
    struct bridge *bridge = crossing->bridge;
    list_remove(&crossing->link);
    pthread_mutex_lock(&bridge->lock);
    crossing->ended = true;
    pthread_cond_signal(&crossing->has_ended);
    pthread_mutex_unlock(&bridge->lock);
}

static bool creates(const struct crossing *crossing)
{
    return ledger_operations[crossing->call.operation].kind == LEDGER_CREATE;
}

static uint32_t measure_part(const struct crossing *crossing, uint32_t most)
{
    if (crossing->events_left <= most) {
        return crossing->events_left;
    }
    /* An account's flags lie where a transfer's do. */
    const struct ledger_transfer *records = (const void *)crossing->events;
    while (creates(crossing) && most > 0 && (records[most - 1].flags & TRANSFER_LINKED) != 0) {
        most--;
    }
    return most;
}

static void submit_part(struct crossing *crossing)
{
    struct gateway *gateway = crossing->bridge->gateway;
    struct gateway_call *call = &crossing->call;
    uint64_t now_ns = clock_monotonic_ns();
    *call = (struct gateway_call){
        .operation = call->operation,
        .event_count = measure_part(crossing, gateway_health(gateway, now_ns).batch_max),
        .events = crossing->events,
        .timeout_ns = crossing->deadline_ns - now_ns,
        .bulk = call->bulk,
        .done = call->done,
    };
    if (call->event_count == 0 || now_ns >= crossing->deadline_ns ||
        !gateway_submit(gateway, call, now_ns)) {
        end(crossing);
    }
}

static void take_part(struct gateway_call *call)
{
    struct crossing *crossing = CONTAINER_OF(call, struct crossing, call);
    if (call->error != GATEWAY_OK) {
        end(crossing);
        return;
    }
    size_t size = call->result_count *
                  (creates(crossing) ? sizeof(struct gateway_create_result) : LEDGER_RECORD_BYTES);
    if (size > 0) {
        memcpy(crossing->results, call->results, size);
    }
    crossing->results += size;
    crossing->result_count += call->result_count;
    crossing->events +=
        call->event_count * (creates(crossing) ? LEDGER_RECORD_BYTES : sizeof(u128));
    crossing->events_left -= call->event_count;
    /* A later part must not overtake one that may yet apply. */
    const struct gateway_create_result *results = call->results;
    if (creates(crossing) && results[call->result_count - 1].outcome == GATEWAY_UNKNOWN) {
        end(crossing);
        return;
    }
    submit_part(crossing);
}

static struct crossing *take_arrival(struct bridge *bridge)
{
    pthread_mutex_lock(&bridge->lock);
    struct list *link = list_pop_front(&bridge->arrived);
    pthread_mutex_unlock(&bridge->lock);
    if (link == NULL) {
        return NULL;
    }
    list_push_back(&bridge->submitted, link);
    return CONTAINER_OF(link, struct crossing, link);
}

static void on_arrival(uv_async_t *handle)
{
    for (struct crossing *crossing; (crossing = take_arrival(handle->data)) != NULL;) {
        submit_part(crossing);
    }
}

static bool has_ended(void *context)
{
    const struct crossing *crossing = context;
    return crossing->ended;
}

/* Whether every event was answered. */
static bool cross(struct bridge *bridge, enum ledger_operation operation, const void *events,
                  uint32_t *count, void *results, struct bridge_terms terms)
{
    struct crossing crossing = {
        .call = {.operation = operation, .bulk = terms.bulk, .done = take_part},
        .bridge = bridge,
        .events = events,
        .results = results,
        .events_left = *count,
        .deadline_ns = terms.deadline_ns,
        .has_ended = PTHREAD_COND_INITIALIZER,
    };
    bool runs_loop = pthread_equal(pthread_self(), bridge->loop_thread);
    pthread_mutex_lock(&bridge->lock);
    crossing.ended = bridge->closed || *count == 0;
    if (!crossing.ended) {
        list_push_back(&bridge->arrived, &crossing.link);
        uv_async_send(&bridge->arrival);
    }
    while (!runs_loop && !crossing.ended) {
        pthread_cond_wait(&crossing.has_ended, &bridge->lock);
    }
    pthread_mutex_unlock(&bridge->lock);
    while (!crossing.ended) {
        loop_run_until(bridge->loop, has_ended, &crossing, UINT64_MAX);
    }
    pthread_cond_destroy(&crossing.has_ended);
    *count = crossing.result_count;
    return crossing.events_left == 0;
}

void bridge_create(struct bridge *bridge, enum ledger_operation operation, const void *records,
                   uint32_t count, struct gateway_create_result *results, struct bridge_terms terms)
{
    uint32_t answered = count;
    cross(bridge, operation, records, &answered, results, terms);
    for (uint32_t i = answered; i < count; i++) {
        results[i] = (struct gateway_create_result){.reason = "not_answered"};
    }
}

bool bridge_lookup(struct bridge *bridge, enum ledger_operation operation, const u128 *ids,
                   uint32_t count, void *records, struct bridge_terms terms)
{
    return cross(bridge, operation, ids, &count, records, terms);
}

bool bridge_query(struct bridge *bridge, enum ledger_operation operation, const void *filter,
                  void *records, uint32_t *count, struct bridge_terms terms)
{
    *count = 1;
    return cross(bridge, operation, filter, count, records, terms);
}

struct bridge *bridge_open(struct loop *loop, struct gateway *gateway)
{
    struct bridge *bridge = memory_allocate(sizeof *bridge);
    *bridge = (struct bridge){.loop = loop,
                              .gateway = gateway,
                              .loop_thread = pthread_self(),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&bridge->submitted);
    list_init(&bridge->arrived);
    uv_async_init(&loop->uv, &bridge->arrival, on_arrival);
    bridge->arrival.data = bridge;
    return bridge;
}

void bridge_set_witness(struct bridge *bridge, u128 account_id, uint64_t timestamp)
{
    gateway_set_witness(bridge->gateway, account_id, timestamp);
}

void bridge_close(struct bridge *bridge)
{
    pthread_mutex_lock(&bridge->lock);
    bridge->closed = true;
    pthread_mutex_unlock(&bridge->lock);
    while (!list_is_empty(&bridge->submitted)) {
        struct crossing *crossing = CONTAINER_OF(bridge->submitted.next, struct crossing, link);
        gateway_cancel(bridge->gateway, &crossing->call);
        end(crossing);
    }
    for (struct crossing *crossing; (crossing = take_arrival(bridge)) != NULL;) {
        end(crossing);
    }
}

void bridge_destroy(struct bridge *bridge)
{
    loop_close_and_free(&bridge->arrival);
}
