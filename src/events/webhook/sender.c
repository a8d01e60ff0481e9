#include "events/webhook/sender.h"

#include <curl/curl.h>
#include <openssl/x509_vfy.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"

enum { READY_MAX = 256, READ_BYTES = 16384, REQUEST_BYTES_KEPT = 16384 };

/* After this long, a firewall may have forgotten the connection. */
#define IDLE_NS (60 * NS_PER_S)

#define SET(transfer, option, value)                                                               \
    ASSERT(curl_easy_setopt((transfer)->easy, option, value) == CURLE_OK)

struct webhook_sender {
    const struct settings *settings;
    const struct webhook_targets *targets;
    CURLM *multi;
    int epoll;
    int bell;
    struct list running; /* Oldest first, so in the order that they time out. */
    struct list ended;   /* To be reported. */
};

/* A connection, and the request that it carries or last carried. */
struct webhook_transfer {
    struct webhook_sender *sender;
    struct webhook_destination *destination;
    struct list link;
    enum { TRANSFER_RUNNING, TRANSFER_ENDED, TRANSFER_IDLE } state;

    CURL *easy;           /* NULL with no connection. */
    curl_socket_t socket; /* CURL_SOCKET_BAD until libcurl has handed it over. */
    uint32_t watched;
    bool reused;
    bool refused; /* One of the host's addresses was. */
    bool dialled; /* One was not. */

    struct buffer request;
    size_t sent_size;
    uint64_t started_ns;
    struct webhook_answer answer;
    struct webhook_result result;
    webhook_done *done;
    void *context;
};

/* epoll gives back either a transfer's address, which is even, or this. */
static uint64_t tag_descriptor(int descriptor)
{
    return (uint64_t)descriptor << 1 | 1;
}

static struct webhook_transfer *transfer_at(struct list *link)
{
    return CONTAINER_OF(link, struct webhook_transfer, link);
}

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *watched)
{
    (void)easy;
    struct webhook_sender *sender = context;
    struct epoll_event event = {.data.u64 = tag_descriptor(socket)};
    event.events = (what & CURL_POLL_IN ? EPOLLIN : 0U) | (what & CURL_POLL_OUT ? EPOLLOUT : 0U);
    int change = watched != NULL ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    /* If this fails, the transfer ends by its timeout. */
    epoll_ctl(sender->epoll, what == CURL_POLL_REMOVE ? EPOLL_CTL_DEL : change, socket, &event);
    if (what != CURL_POLL_REMOVE) {
        curl_multi_assign(sender->multi, socket, sender);
    }
    return 0;
}

/* It sees the very address that will be connected to, so DNS has no later say. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    struct webhook_transfer *transfer = context;
    bool encrypted = strncasecmp(transfer->destination->url, "https:", 6) == 0;
    if (!webhook_targets_permit(transfer->sender->targets, &address->addr, encrypted)) {
        transfer->refused = true;
        return CURL_SOCKET_BAD;
    }
    transfer->dialled = true;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static void dial(struct webhook_transfer *transfer)
{
    const struct settings *settings = transfer->sender->settings;
    transfer->reused = transfer->refused = transfer->dialled = false;
    transfer->sent_size = 0;
    transfer->easy = curl_easy_init();
    SET(transfer, CURLOPT_PRIVATE, transfer);
    SET(transfer, CURLOPT_URL, transfer->destination->url);
    SET(transfer, CURLOPT_CONNECT_ONLY, 1L);
    SET(transfer, CURLOPT_PROTOCOLS_STR, "http,https");
    SET(transfer, CURLOPT_PROXY, ""); /* open_socket() would see only the proxy. */
    SET(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(transfer, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    SET(transfer, CURLOPT_CONNECTTIMEOUT_MS, (long)settings->webhook_timeout_ms);
    SET(transfer, CURLOPT_NOSIGNAL, 1L);
    SET(transfer, CURLOPT_QUICK_EXIT, 1L); /* Else a timeout waits here for a stuck DNS lookup. */
    SET(transfer, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    SET(transfer, CURLOPT_OPENSOCKETDATA, transfer);
    if (settings->webhook_ca != NULL) {
        SET(transfer, CURLOPT_CAINFO, settings->webhook_ca); /* Beside the system's folder. */
    } else {
        /* With a folder too, libcurl parses the system's bundle again for each connection. */
        SET(transfer, CURLOPT_CAPATH, NULL);
    }
    ASSERT(curl_multi_add_handle(transfer->sender->multi, transfer->easy) == CURLM_OK);
}

static void watch(struct webhook_transfer *transfer, uint32_t events)
{
    if (events != transfer->watched) {
        int change = transfer->watched != 0 ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
        epoll_ctl(transfer->sender->epoll, events != 0 ? change : EPOLL_CTL_DEL, transfer->socket,
                  &(struct epoll_event){events, {.ptr = transfer}});
        transfer->watched = events;
    }
}

static void hang_up(struct webhook_transfer *transfer)
{
    if (transfer->easy != NULL) {
        watch(transfer, 0);
        curl_multi_remove_handle(transfer->sender->multi, transfer->easy);
        curl_easy_cleanup(transfer->easy);
        transfer->easy = NULL;
        transfer->socket = CURL_SOCKET_BAD;
    }
}

void webhook_transfer_cancel(struct webhook_transfer *transfer)
{
    hang_up(transfer);
    list_remove(&transfer->link);
    buffer_release(&transfer->request);
    free(transfer);
}

/* A status is the verdict, even if the body was too long or too slow. Else `code` says why not. */
static void end(struct webhook_transfer *transfer, CURLcode code)
{
    struct webhook_result *result = &transfer->result;
    *result = (struct webhook_result){.status = transfer->answer.status,
                                      .duration_ns = clock_monotonic_ns() - transfer->started_ns};
    if (result->status == 0) {
        result->unreachable = transfer->socket == CURL_SOCKET_BAD;
        result->error = transfer->refused && !transfer->dialled
                            ? "the address is outside WEBHOOK_ALLOWED_NETWORKS"
                            : curl_easy_strerror(code);
    } else if (result->status >= 300) {
        result->retry_after_ms = webhook_answer_retry_after_ms(&transfer->answer);
        result->error =
            result->status < 400 ? "redirects are not followed" : "the status is not 2xx";
    }
    if (!transfer->answer.reusable || transfer->sent_size < transfer->request.size) {
        hang_up(transfer);
    }
    transfer->state = TRANSFER_ENDED;
    list_remove(&transfer->link);
    list_push_back(&transfer->sender->ended, &transfer->link);
}

/* A server may close a kept-alive connection just as it is used, which is no failure. */
static void lose_connection(struct webhook_transfer *transfer, CURLcode code)
{
    if (transfer->reused && transfer->answer.size == 0) {
        hang_up(transfer);
        dial(transfer);
    } else {
        end(transfer, code);
    }
}

static void send_more(struct webhook_transfer *transfer)
{
    const struct buffer *request = &transfer->request;
    CURLcode code = CURLE_OK;
    while (code == CURLE_OK && transfer->sent_size < request->size) {
        size_t size = 0;
        code = curl_easy_send(transfer->easy, request->data + transfer->sent_size,
                              request->size - transfer->sent_size, &size);
        transfer->sent_size += size;
    }
    if (code == CURLE_OK || code == CURLE_AGAIN) {
        watch(transfer, code == CURLE_OK ? EPOLLIN : EPOLLIN | EPOLLOUT);
    } else {
        lose_connection(transfer, code);
    }
}

/* Reads first, since a server may answer before it has the whole request. */
static void exchange(struct webhook_transfer *transfer)
{
    char bytes[READ_BYTES];
    size_t size = 0;
    CURLcode code;
    while ((code = curl_easy_recv(transfer->easy, bytes, sizeof bytes, &size)) == CURLE_OK &&
           size > 0) {
        if (!webhook_answer_read(&transfer->answer, bytes, size)) {
            end(transfer, CURLE_WEIRD_SERVER_REPLY);
            return;
        }
    }
    if (code == CURLE_AGAIN) {
        send_more(transfer);
    } else {
        lose_connection(transfer, code == CURLE_OK ? CURLE_GOT_NOTHING : code);
    }
}

/* Between requests, all that a server can have to say is that it is closing. */
static void on_ready(struct webhook_transfer *transfer)
{
    if (transfer->state == TRANSFER_RUNNING) {
        exchange(transfer);
    } else if (transfer->state == TRANSFER_ENDED) {
        hang_up(transfer);
    } else {
        webhook_transfer_cancel(transfer);
    }
}

static struct webhook_transfer *take_transfer(struct webhook_sender *sender,
                                              struct webhook_destination *destination)
{
    struct list *idle = list_pop_front(&destination->idle);
    if (idle != NULL) {
        return transfer_at(idle);
    }
    struct webhook_transfer *transfer = memory_allocate(sizeof *transfer);
    *transfer = (struct webhook_transfer){sender, destination, .socket = CURL_SOCKET_BAD};
    return transfer;
}

struct webhook_transfer *webhook_sender_post(struct webhook_sender *sender,
                                             struct webhook_destination *destination,
                                             const struct event *event, webhook_done *done,
                                             void *context)
{
    struct webhook_transfer *transfer = take_transfer(sender, destination);
    uint64_t now_ns = clock_monotonic_ns();
    if (now_ns - transfer->started_ns > IDLE_NS) {
        hang_up(transfer);
    }
    transfer->state = TRANSFER_RUNNING;
    transfer->done = done;
    transfer->context = context;
    transfer->started_ns = now_ns;
    transfer->request.size = transfer->sent_size = 0;
    buffer_append(&transfer->request, destination->request_start.data,
                  destination->request_start.size);
    webhook_request_finish(&transfer->request, &destination->secrets, event);
    webhook_answer_init(&transfer->answer);
    list_push_back(&sender->running, &transfer->link);
    if (transfer->easy == NULL) {
        dial(transfer);
    } else {
        transfer->reused = true;
        send_more(transfer);
    }
    return transfer;
}

static void take_connections(struct webhook_sender *sender)
{
    int left = 0;
    curl_multi_socket_action(sender->multi, CURL_SOCKET_TIMEOUT, 0, &left);
    for (CURLMsg *message; (message = curl_multi_info_read(sender->multi, &left)) != NULL;) {
        char *private = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        struct webhook_transfer *transfer = (void *)private;
        if (message->data.result == CURLE_OK) {
            curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &transfer->socket);
            send_more(transfer);
        } else {
            end(transfer, message->data.result);
        }
    }
}

/* When the oldest transfer times out. */
static uint64_t find_deadline_ns(const struct webhook_sender *sender)
{
    return list_is_empty(&sender->running) ? CLOCK_NEVER
                                           : transfer_at(sender->running.next)->started_ns +
                                                 sender->settings->webhook_timeout_ms * NS_PER_MS;
}

static void report_ended(struct webhook_sender *sender)
{
    for (struct list *link; (link = list_pop_front(&sender->ended)) != NULL;) {
        struct webhook_transfer *transfer = transfer_at(link);
        transfer->done(transfer->context, &transfer->result);
        if (transfer->easy == NULL) {
            webhook_transfer_cancel(transfer);
            continue;
        }
        if (transfer->request.size > REQUEST_BYTES_KEPT) {
            buffer_release(&transfer->request);
        }
        transfer->state = TRANSFER_IDLE;
        list_push_front(&transfer->destination->idle, link);
    }
}

static int choose_wait_ms(const struct webhook_sender *sender, uint64_t wait_ms)
{
    long timer_ms = -1;
    curl_multi_timeout(sender->multi, &timer_ms);
    uint64_t now_ns = clock_monotonic_ns();
    uint64_t deadline_ns = find_deadline_ns(sender);
    if (deadline_ns <= now_ns || !list_is_empty(&sender->ended)) {
        return 0;
    }
    uint64_t left_ms = (deadline_ns - now_ns) / NS_PER_MS + 1;
    wait_ms = left_ms < wait_ms ? left_ms : wait_ms;
    return (int)(timer_ms >= 0 && (uint64_t)timer_ms < wait_ms ? (uint64_t)timer_ms : wait_ms);
}

void webhook_sender_run(struct webhook_sender *sender, uint32_t wait_ms)
{
    struct epoll_event ready[READY_MAX];
    int count = epoll_wait(sender->epoll, ready, READY_MAX, choose_wait_ms(sender, wait_ms));
    for (int i = 0; i < count; i++) {
        int descriptor = (int)(ready[i].data.u64 >> 1);
        if ((ready[i].data.u64 & 1) == 0) {
            on_ready(ready[i].data.ptr);
        } else if (descriptor == sender->bell) {
            eventfd_read(sender->bell, &(eventfd_t){0});
        } else {
            curl_multi_socket_action(sender->multi, descriptor, 0, &(int){0});
        }
    }
    take_connections(sender);
    for (uint64_t now_ns = clock_monotonic_ns(); find_deadline_ns(sender) <= now_ns;) {
        end(transfer_at(sender->running.next), CURLE_OPERATION_TIMEDOUT);
    }
    report_ended(sender);
}

void webhook_destination_open(struct webhook_destination *destination, const char *url)
{
    *destination = (struct webhook_destination){.url = memory_copy_text(url)};
    webhook_request_begin(&destination->request_start, url);
    list_init(&destination->idle);
}

void webhook_destination_close(struct webhook_destination *destination)
{
    for (struct list *link; (link = list_pop_front(&destination->idle)) != NULL;) {
        webhook_transfer_cancel(transfer_at(link));
    }
    buffer_release(&destination->request_start);
    webhook_secrets_release(&destination->secrets);
    free(destination->url);
}

void webhook_sender_wake(struct webhook_sender *sender)
{
    eventfd_write(sender->bell, 1);
}

static bool check_authorities(const char *path, struct error *error)
{
    X509_STORE *store = X509_STORE_new();
    bool loaded = X509_STORE_load_file(store, path) == 1;
    X509_STORE_free(store);
    return loaded || error_set(error, "WEBHOOK_CA: cannot read PEM certificates from %s", path);
}

struct webhook_sender *webhook_sender_create(const struct settings *settings,
                                             const struct webhook_targets *targets,
                                             struct error *error)
{
    if (settings->webhook_ca != NULL && !check_authorities(settings->webhook_ca, error)) {
        return NULL;
    }
    ASSERT(sodium_init() >= 0 && curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    struct webhook_sender *sender = memory_allocate(sizeof *sender);
    *sender = (struct webhook_sender){settings, targets, curl_multi_init(),
                                      .epoll = epoll_create1(EPOLL_CLOEXEC),
                                      .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    list_init(&sender->running);
    list_init(&sender->ended);
    struct epoll_event rung = {EPOLLIN, {.u64 = tag_descriptor(sender->bell)}};
    ASSERT(epoll_ctl(sender->epoll, EPOLL_CTL_ADD, sender->bell, &rung) == 0);
    curl_multi_setopt(sender->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(sender->multi, CURLMOPT_SOCKETDATA, sender);
    curl_multi_setopt(sender->multi, CURLMOPT_MAXCONNECTS,
                      (long)INT32_MAX); /* They are ours to close. */
    return sender;
}

void webhook_sender_destroy(struct webhook_sender *sender)
{
    curl_multi_cleanup(sender->multi);
    curl_global_cleanup();
    close(sender->epoll);
    close(sender->bell);
    free(sender);
}
