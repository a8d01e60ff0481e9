#include "events/webhook/sender.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <openssl/x509_vfy.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/list.h"
#include "base/memory.h"

enum { ANSWER_BYTES_MAX = 65536, RETRY_AFTER_S_MAX = 86400, CONNECTIONS_KEPT = 1024 };
enum { READY_MAX = 256, HEADERS_MAX = 9 };

#define SET(transfer, option, value)                                                               \
    ASSERT(curl_easy_setopt((transfer)->easy, option, value) == CURLE_OK)

struct webhook_sender {
    const struct settings *settings;
    const struct webhook_targets *targets;
    CURLM *multi;
    int epoll;
    int bell;
    struct list spare; /* Transfers to use again. */
};

struct webhook_transfer {
    struct webhook_sender *sender;
    struct list link;
    CURL *easy;
    struct buffer header_text;
    struct curl_slist headers[HEADERS_MAX];
    webhook_done *done;
    void *context;
    uint64_t started_ns;
    size_t answer_size;
    bool encrypted;
    bool refused; /* One of the host's addresses was. */
    bool dialled; /* One was not. */
};

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *watched)
{
    (void)easy;
    struct webhook_sender *sender = context;
    struct epoll_event event = {.data.fd = socket};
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
    if (!webhook_targets_permit(transfer->sender->targets, &address->addr, transfer->encrypted)) {
        transfer->refused = true;
        return CURL_SOCKET_BAD;
    }
    transfer->dialled = true;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

/* Headers and body are read only so that the connection can be used again. */
static size_t discard(const char *bytes, size_t size, size_t count, void *context)
{
    (void)bytes;
    struct webhook_transfer *transfer = context;
    transfer->answer_size += size * count;
    return transfer->answer_size <= ANSWER_BYTES_MAX ? size * count : CURL_WRITEFUNC_ERROR;
}

static struct webhook_transfer *create_transfer(struct webhook_sender *sender)
{
    struct webhook_transfer *transfer = memory_allocate_zeroed(1, sizeof *transfer);
    transfer->sender = sender;
    transfer->easy = curl_easy_init();
    SET(transfer, CURLOPT_PRIVATE, transfer);
    SET(transfer, CURLOPT_PROTOCOLS_STR, "http,https");
    SET(transfer, CURLOPT_PROXY, ""); /* open_socket() would see only the proxy. */
    SET(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(transfer, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    SET(transfer, CURLOPT_USERAGENT, "lastro/" LASTRO_VERSION);
    SET(transfer, CURLOPT_TIMEOUT_MS, (long)sender->settings->webhook_timeout_ms);
    SET(transfer, CURLOPT_NOSIGNAL, 1L);
    SET(transfer, CURLOPT_QUICK_EXIT, 1L); /* Else a timeout waits here for a stuck DNS lookup. */
    SET(transfer, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    SET(transfer, CURLOPT_OPENSOCKETDATA, transfer);
    SET(transfer, CURLOPT_WRITEFUNCTION, discard);
    SET(transfer, CURLOPT_WRITEDATA, transfer);
    SET(transfer, CURLOPT_HEADERFUNCTION, discard);
    SET(transfer, CURLOPT_HEADERDATA, transfer);
    if (sender->settings->webhook_ca != NULL) {
        SET(transfer, CURLOPT_CAINFO,
            sender->settings->webhook_ca); /* Beside the system's folder. */
    } else {
        /* With a folder too, libcurl parses the system's bundle again for each connection. */
        SET(transfer, CURLOPT_CAPATH, NULL);
    }
    return transfer;
}

static void append_signature(struct buffer *text, const uint8_t *secret, const char *prefix,
                             const struct event *event)
{
    crypto_auth_hmacsha256_state state;
    uint8_t code[crypto_auth_hmacsha256_BYTES];
    char encoded[sodium_base64_ENCODED_LEN(sizeof code, sodium_base64_VARIANT_ORIGINAL)];
    crypto_auth_hmacsha256_init(&state, secret, WEBHOOK_SECRET_BYTES);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)prefix, strlen(prefix));
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)event->payload, event->payload_size);
    crypto_auth_hmacsha256_final(&state, code);
    buffer_append_text(text, " v1,");
    buffer_append_text(text, sodium_bin2base64(encoded, sizeof encoded, code, sizeof code,
                                               sodium_base64_VARIANT_ORIGINAL));
}

static void write_headers(struct webhook_transfer *transfer,
                          const struct webhook_destination *destination, const struct event *event)
{
    char id[UUID_TEXT_BYTES];
    char prefix[UUID_TEXT_BYTES + 24];
    uint64_t now_s = clock_wall_ns() / NS_PER_S;
    uuid_to_text(event->id, id);
    snprintf(prefix, sizeof prefix, "%s.%" PRIu64 ".", id, now_s);
    char *key = curl_easy_escape(transfer->easy, event->key, 0);

    struct buffer *text = &transfer->header_text;
    text->size = 0;
    buffer_format(text,
                  "Content-Type: application/json\nExpect:\nLastro-Type: %s\nLastro-Key: %s\n"
                  "webhook-id: %s\nwebhook-timestamp: %" PRIu64 "\nwebhook-signature:",
                  event->type, key, id, now_s);
    curl_free(key);
    append_signature(text, destination->secret, prefix, event);
    if (transfer->started_ns < destination->previous_until_ns) {
        append_signature(text, destination->previous_secret, prefix, event);
    }
    if (event->position > 0) {
        buffer_format(text, "\nLastro-Position: %" PRId64, event->position);
    }
    buffer_append(text, "", 1);

    char *rest = (char *)text->data;
    for (size_t i = 0; rest != NULL; i++) {
        transfer->headers[i].data = strsep(&rest, "\n");
        rest = i + 1 < HEADERS_MAX ? rest : NULL;
        transfer->headers[i].next = rest != NULL ? &transfer->headers[i + 1] : NULL;
    }
}

struct webhook_transfer *webhook_sender_post(struct webhook_sender *sender,
                                             const struct webhook_destination *destination,
                                             const struct event *event, webhook_done *done,
                                             void *context)
{
    struct list *spare = list_pop_front(&sender->spare);
    struct webhook_transfer *transfer = spare != NULL
                                            ? CONTAINER_OF(spare, struct webhook_transfer, link)
                                            : create_transfer(sender);
    transfer->done = done;
    transfer->context = context;
    transfer->started_ns = clock_monotonic_ns();
    transfer->answer_size = 0;
    transfer->encrypted = strncasecmp(destination->url, "https:", 6) == 0;
    transfer->refused = transfer->dialled = false;
    write_headers(transfer, destination, event);
    SET(transfer, CURLOPT_URL, destination->url);
    SET(transfer, CURLOPT_HTTPHEADER, transfer->headers);
    SET(transfer, CURLOPT_POSTFIELDSIZE, (long)event->payload_size);
    SET(transfer, CURLOPT_POSTFIELDS, event->payload);
    ASSERT(curl_multi_add_handle(sender->multi, transfer->easy) == CURLM_OK);
    return transfer;
}

void webhook_transfer_cancel(struct webhook_transfer *transfer)
{
    curl_multi_remove_handle(transfer->sender->multi, transfer->easy);
    list_push_front(&transfer->sender->spare, &transfer->link);
}

/* The status is the verdict, even if the rest of the answer was too long or too slow. */
static struct webhook_result judge(const struct webhook_transfer *transfer, CURLcode code)
{
    struct webhook_result result = {.duration_ns = clock_monotonic_ns() - transfer->started_ns};
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &result.status);
    if (result.status < 200 || result.status > 999) {
        long sent = 0;
        curl_easy_getinfo(transfer->easy, CURLINFO_REQUEST_SIZE, &sent);
        result.status = 0;
        result.unreachable = sent == 0;
        result.error = transfer->refused && !transfer->dialled
                           ? "the address is outside WEBHOOK_ALLOWED_NETWORKS"
                           : curl_easy_strerror(code != CURLE_OK ? code : CURLE_WEIRD_SERVER_REPLY);
    } else if (result.status >= 300) {
        curl_off_t after_s = 0;
        curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &after_s);
        after_s = after_s < RETRY_AFTER_S_MAX ? after_s : RETRY_AFTER_S_MAX;
        result.retry_after_ms = after_s > 0 ? (uint64_t)after_s * 1000 : 0;
        result.error = result.status < 400 ? "redirects are not followed" : "the status is not 2xx";
    }
    return result;
}

static void report_ended(struct webhook_sender *sender)
{
    int left = 0;
    for (CURLMsg *message; (message = curl_multi_info_read(sender->multi, &left)) != NULL;) {
        char *private = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        struct webhook_transfer *transfer = (void *)private;
        struct webhook_result result = judge(transfer, message->data.result);
        webhook_transfer_cancel(transfer);
        transfer->done(transfer->context, &result);
    }
}

void webhook_sender_run(struct webhook_sender *sender, uint32_t wait_ms)
{
    long timer_ms = -1;
    curl_multi_timeout(sender->multi, &timer_ms);
    struct epoll_event ready[READY_MAX];
    int count = epoll_wait(sender->epoll, ready, READY_MAX,
                           (int)(timer_ms >= 0 && timer_ms < wait_ms ? timer_ms : wait_ms));
    int running = 0;
    for (int i = 0; i < count; i++) {
        eventfd_t rings;
        if (ready[i].data.fd == sender->bell) {
            eventfd_read(sender->bell, &rings);
            continue;
        }
        int what = (ready[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                   (ready[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
        curl_multi_socket_action(sender->multi, ready[i].data.fd, what, &running);
    }
    curl_multi_socket_action(sender->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    report_ended(sender);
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
    list_init(&sender->spare);
    struct epoll_event rung = {EPOLLIN, {.fd = sender->bell}};
    ASSERT(epoll_ctl(sender->epoll, EPOLL_CTL_ADD, sender->bell, &rung) == 0);
    curl_multi_setopt(sender->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(sender->multi, CURLMOPT_SOCKETDATA, sender);
    curl_multi_setopt(sender->multi, CURLMOPT_MAXCONNECTS, (long)CONNECTIONS_KEPT);
    return sender;
}

void webhook_sender_destroy(struct webhook_sender *sender)
{
    for (struct list *link; (link = list_pop_front(&sender->spare)) != NULL;) {
        struct webhook_transfer *transfer = CONTAINER_OF(link, struct webhook_transfer, link);
        curl_easy_cleanup(transfer->easy);
        buffer_release(&transfer->header_text);
        free(transfer);
    }
    curl_multi_cleanup(sender->multi);
    curl_global_cleanup();
    close(sender->epoll);
    close(sender->bell);
    free(sender);
}
