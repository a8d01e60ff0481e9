#include "cli/simulate/courier.h"

#include "base/assert.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/simulate/jetstream_link.h"

enum { CALLS_IN_FLIGHT_MAX = 256, PUBLISHED_AT_ONCE_MAX = 1024, RETRY_MS = 250 };

struct shipment {
    struct parcel parcel;
    struct courier *courier;
    struct list link; /* In one of the courier's lists. */
    uv_timer_t timer;
    bool is_due;
    char *body;
    CURL *handle; /* While it is in flight. */
    char key_header[80];
    struct curl_slist headers;
    struct buffer answer;
};

struct watch {
    uv_poll_t poll;
    struct courier *courier;
    curl_socket_t socket;
};

struct courier {
    struct loop *loop;
    const struct client *client;
    struct jetstream_link *nats;
    CURLM *multi;
    uv_timer_t timer;
    struct list calls, publications; /* Those that are ready to go. */
    struct list others;              /* Delayed, or in flight. */
    uint32_t backlog, in_flight;
    uint64_t paused_until_ms; /* After a call that found nobody. */
    long latest_status;
};

static void free_owner(uv_handle_t *handle)
{
    free(handle->data);
}

static void make_ready(uv_timer_t *timer)
{
    struct shipment *shipment = timer->data;
    struct courier *courier = shipment->courier;
    bool is_published = shipment->parcel.method == NULL && courier->nats != NULL;
    courier->backlog += !shipment->is_due;
    shipment->is_due = true;
    list_remove(&shipment->link);
    list_push_back(is_published ? &courier->publications : &courier->calls, &shipment->link);
}

void courier_send(struct courier *courier, const struct parcel *parcel, const json_t *body)
{
    struct shipment *shipment = memory_allocate(sizeof *shipment);
    *shipment = (struct shipment){*parcel, courier, .body = json_dumps(body, JSON_COMPACT)};
    uv_timer_init(&courier->loop->uv, &shipment->timer);
    shipment->timer.data = shipment;
    list_push_back(&courier->others, &shipment->link);
    if (parcel->delay_ms > 0) {
        uv_timer_start(&shipment->timer, make_ready, parcel->delay_ms, 0);
    } else {
        make_ready(&shipment->timer);
    }
}

static void end_call(struct shipment *shipment)
{
    if (shipment->handle != NULL) {
        curl_multi_remove_handle(shipment->courier->multi, shipment->handle);
        curl_easy_cleanup(shipment->handle);
        shipment->handle = NULL;
        shipment->courier->in_flight--;
    }
}

static void discard(struct shipment *shipment)
{
    end_call(shipment);
    shipment->courier->backlog -= shipment->is_due;
    list_remove(&shipment->link);
    buffer_release(&shipment->answer);
    free(shipment->body);
    uv_close((uv_handle_t *)&shipment->timer, free_owner);
}

static void finish(struct shipment *shipment, long status)
{
    const struct parcel *parcel = &shipment->parcel;
    json_t *answer =
        json_loadb((const char *)shipment->answer.data, shipment->answer.size, 0, NULL);
    parcel->done(parcel->context, parcel->tag, status, answer);
    json_decref(answer);
    discard(shipment);
}

static void start_call(struct courier *courier, struct shipment *shipment)
{
    const struct parcel *parcel = &shipment->parcel;
    struct buffer url = {0};
    buffer_format(&url, "%s%s", (const char *)courier->client->base.data,
                  parcel->method != NULL ? parcel->target : "/v1/rail/events");
    CURL *handle = shipment->handle = curl_easy_duphandle(courier->client->handle);
    ASSERT(handle != NULL);
    shipment->answer.size = 0;
    client_prepare(handle, parcel->method != NULL ? parcel->method : "POST", &url, shipment->body,
                   &shipment->answer);
    buffer_release(&url);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, shipment);
    if (parcel->idempotency_key[0] != '\0') {
        snprintf(shipment->key_header, sizeof shipment->key_header, "Idempotency-Key: %s",
                 parcel->idempotency_key);
        shipment->headers = (struct curl_slist){shipment->key_header, courier->client->headers};
        curl_easy_setopt(handle, CURLOPT_HTTPHEADER, &shipment->headers);
    }
    list_push_back(&courier->others, &shipment->link);
    courier->in_flight++;
    curl_multi_add_handle(courier->multi, handle);
}

static void judge_answer(struct courier *courier, struct shipment *shipment, long status)
{
    bool is_final = shipment->parcel.method == NULL ? status == 200 || status == 422
                                                    : status != 0 && status != 429 && status < 500;
    end_call(shipment);
    if (is_final) {
        finish(shipment, status);
        return;
    }
    if (status != courier->latest_status) {
        LOG(LOG_WARNING, "simulator_retrying", LOG_NUMBER("http_status", status));
        courier->latest_status = status;
    }
    if (status == 0) {
        courier->paused_until_ms = uv_now(&courier->loop->uv) + RETRY_MS;
    }
    uv_timer_start(&shipment->timer, make_ready, RETRY_MS, 0);
}

static void act(struct courier *courier, curl_socket_t socket, int events)
{
    int count = 0;
    curl_multi_socket_action(courier->multi, socket, events, &count);
    for (const CURLMsg *news; (news = curl_multi_info_read(courier->multi, &count)) != NULL;) {
        void *shipment = NULL;
        long status = 0;
        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &shipment);
        curl_easy_getinfo(news->easy_handle, CURLINFO_RESPONSE_CODE, &status);
        judge_answer(courier, shipment, news->data.result == CURLE_OK ? status : 0);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    const struct watch *watch = poll->data;
    act(watch->courier, watch->socket,
        (status < 0 ? CURL_CSELECT_ERR : 0) | ((events & UV_READABLE) != 0 ? CURL_CSELECT_IN : 0) |
            ((events & UV_WRITABLE) != 0 ? CURL_CSELECT_OUT : 0));
}

static int watch_socket(CURL *handle, curl_socket_t socket, int wanted, void *context, void *known)
{
    (void)handle;
    struct courier *courier = context;
    struct watch *watch = known;
    if (wanted == CURL_POLL_REMOVE) {
        if (watch != NULL) {
            uv_close((uv_handle_t *)&watch->poll, free_owner);
        }
        return 0;
    }
    if (watch == NULL) {
        watch = memory_allocate(sizeof *watch);
        *watch = (struct watch){.courier = courier, .socket = socket};
        uv_poll_init_socket(&courier->loop->uv, &watch->poll, socket);
        watch->poll.data = watch;
        curl_multi_assign(courier->multi, socket, watch);
    }
    uv_poll_start(&watch->poll,
                  ((wanted & CURL_POLL_IN) != 0 ? UV_READABLE : 0) |
                      ((wanted & CURL_POLL_OUT) != 0 ? UV_WRITABLE : 0),
                  on_ready);
    return 0;
}

static void on_timeout(uv_timer_t *timer)
{
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timeout(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct courier *courier = context;
    return timeout_ms < 0 ? uv_timer_stop(&courier->timer)
                          : uv_timer_start(&courier->timer, on_timeout, (uint64_t)timeout_ms, 0);
}

struct courier *courier_create(struct loop *loop, const struct client *client,
                               struct jetstream_link *nats)
{
    struct courier *courier = memory_allocate(sizeof *courier);
    *courier = (struct courier){loop, client, nats, curl_multi_init(), .latest_status = 200};
    ASSERT(courier->multi != NULL);
    list_init(&courier->calls);
    list_init(&courier->publications);
    list_init(&courier->others);
    uv_timer_init(&loop->uv, &courier->timer);
    courier->timer.data = courier;
    curl_multi_setopt(courier->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(courier->multi, CURLMOPT_SOCKETDATA, courier);
    curl_multi_setopt(courier->multi, CURLMOPT_TIMERFUNCTION, set_timeout);
    curl_multi_setopt(courier->multi, CURLMOPT_TIMERDATA, courier);
    curl_multi_setopt(courier->multi, CURLMOPT_MAXCONNECTS, (long)CALLS_IN_FLIGHT_MAX);
    return courier;
}

static struct shipment *shipment_of(struct list *link)
{
    return CONTAINER_OF(link, struct shipment, link);
}

static void publish(struct courier *courier)
{
    const char *bodies[PUBLISHED_AT_ONCE_MAX];
    uint32_t count = 0;
    for (struct list *link = courier->publications.next;
         link != &courier->publications && count < PUBLISHED_AT_ONCE_MAX; link = link->next) {
        bodies[count++] = shipment_of(link)->body;
    }
    if (count > 0 && jetstream_link_publish(courier->nats, bodies, count)) {
        while (count-- > 0) {
            finish(shipment_of(courier->publications.next), 200);
        }
    }
}

void courier_dispatch(struct courier *courier)
{
    while (!list_is_empty(&courier->calls) && courier->in_flight < CALLS_IN_FLIGHT_MAX &&
           uv_now(&courier->loop->uv) >= courier->paused_until_ms) {
        start_call(courier, shipment_of(list_pop_front(&courier->calls)));
    }
    publish(courier);
}

uint32_t courier_backlog(const struct courier *courier)
{
    return courier->backlog;
}

void courier_destroy(struct courier *courier)
{
    struct list *lists[] = {&courier->calls, &courier->publications, &courier->others};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        while (!list_is_empty(lists[i])) {
            discard(shipment_of(lists[i]->next));
        }
    }
    curl_multi_cleanup(courier->multi);
    uv_close((uv_handle_t *)&courier->timer, free_owner);
}
