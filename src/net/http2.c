/* HTTP/2 on nghttp2, and gRPC's framing of replies. */
#include <nghttp2/nghttp2.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/memory.h"
#include "base/u128.h"
#include "net/http.h"
#include "net/pool.h"
#include "net/request.h"

enum {
    /* Memory is bounded by the budget and by the handlers, so none of these needs to be tight. */
    STREAMS_MAX = 256 * 1024,
    STREAM_WINDOW_BYTES = 2 * REQUEST_BODY_BYTES_MAX,
    CONNECTION_WINDOW_BYTES = 1024 * 1024 * 1024,

    /* A cancelled call stops costing at once, and a stall makes honest callers cancel them all. */
    RESETS_BURST = 100000,
    RESETS_PER_S = 20000,

    QUEUED_FRAMES_MAX = 1024, /* Reading pauses when this many wait for a peer that is behind. */
    UNTAKEN_REFUSALS_MAX = 256,
    HEADER_OVERHEAD_BYTES = 32, /* As SETTINGS_MAX_HEADER_LIST_SIZE counts. */
    HEAD_BYTES_READ_MAX =
        16 * REQUEST_HEAD_BYTES_MAX, /* Past this, a reset rather than an error. */
    SLICE_BYTES = 8 * 1024,
    FIELDS_MAX = 12,
};

/* A drain warns first, so that calls already on their way are answered rather than dropped. */
enum farewell { FAREWELL_NONE, FAREWELL_WARNED, FAREWELL_FINAL };

struct http2 {
    nghttp2_session *session;
    struct peer *peer;
    struct request *heading; /* The one whose headers are arriving. */
    size_t head_bytes;
    struct list orphans; /* Requests whose streams closed while their handlers had them. */
    uint32_t untaken;    /* Answered requests whose streams are still open. */
    enum farewell farewell;
    uint64_t warned_ms;
    bool in_library; /* nghttp2 is calling us, so it must not be asked for output. */
    bool finished;
};

struct fields {
    nghttp2_nv list[FIELDS_MAX];
    size_t count;
};

#define STATIC_FIELD(name, value)                                                                  \
    {                                                                                              \
        (uint8_t *)(name), (uint8_t *)(value), sizeof(name) - 1, sizeof(value) - 1,                \
            NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE                           \
    }

static void add_field(struct fields *fields, const char *name, const char *value)
{
    ASSERT(fields->count < FIELDS_MAX);
    fields->list[fields->count++] =
        (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

static void add_request_fields(struct fields *fields, const struct request *request)
{
    for (const char *name = NULL, *value = NULL; request_next_field(request, &name, &value);) {
        add_field(fields, name, value);
    }
}

static void finish(struct http2 *http2, bool peer_is_sending)
{
    http2->finished = true;
    connection_finish(http2->peer->connection, peer_is_sending);
}

/* Moves frames from nghttp2 to the connection until there are none, or the peer is behind. */
static void pump(struct http2 *http2)
{
    struct connection *connection = http2->peer->connection;
    if (http2->in_library || http2->finished) {
        return;
    }
    http2->in_library = true;
    struct buffer *out = connection_output(connection);
    size_t backlog = connection_backlog(connection);
    while (backlog < CONNECTION_BACKLOG_BYTES) {
        const uint8_t *bytes = NULL;
        ssize_t size = nghttp2_session_mem_send(http2->session, &bytes);
        if (size <= 0) {
            if (size < 0) {
                finish(http2, true);
            }
            break;
        }
        buffer_append(out, bytes, (size_t)size);
        backlog += (size_t)size;
    }
    http2->in_library = false;
}

static void submit_trailers(nghttp2_session *session, const struct request *request)
{
    static const nghttp2_nv success[] = {STATIC_FIELD("grpc-status", "0")};
    if (request->fields.size == 0) {
        nghttp2_submit_trailer(session, request->stream, success, COUNT_OF(success));
        return;
    }
    struct fields fields = {.count = 0};
    add_request_fields(&fields, request);
    nghttp2_submit_trailer(session, request->stream, fields.list, fields.count);
}

static ssize_t read_reply(nghttp2_session *session, int32_t stream, uint8_t *bytes, size_t capacity,
                          uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)stream;
    (void)context;
    struct request *request = source->ptr;
    size_t left = request->reply.size - request->reply_sent;
    size_t size = left < capacity ? left : capacity;
    if (size > 0) {
        memcpy(bytes, request->reply.data + request->reply_sent, size);
        request->reply_sent += size;
    }
    if (size < left) {
        return (ssize_t)size;
    }
    buffer_release(&request->reply);
    request->reply_sent = 0;
    request_account(request);
    if (request->phase != REQUEST_ANSWERED) {
        request->deferred = size == 0;
        return size > 0 ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (request->grpc) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        submit_trailers(session, request);
    }
    return (ssize_t)size;
}

static void submit_response(struct request *request, const nghttp2_nv *fields, size_t count,
                            bool has_body)
{
    struct http2 *http2 = request->peer->state;
    const nghttp2_data_provider body = {.source.ptr = request, .read_callback = read_reply};
    request->responding = true;
    nghttp2_submit_response(http2->session, request->stream, fields, count,
                            has_body ? &body : NULL);
}

/* Sending at once, while the request is in the processor's cache, is cheaper than at the end of the
 * turn. The write still waits for that. */
static void send_submitted(struct request *request)
{
    struct http2 *http2 = request->peer->state;
    http2->untaken += request->phase == REQUEST_ANSWERED;
    request->counted = request->phase == REQUEST_ANSWERED;
    request_account(request);
    pump(http2);
}

/* Whether there is no stream left to answer on. An answered orphan is destroyed. */
static bool is_orphan(struct request *request)
{
    if (request->stream != 0) {
        return false;
    }
    if (request->phase == REQUEST_ANSWERED) {
        request_destroy(request);
    }
    return true;
}

void http2_send_grpc(struct request *request, const struct buffer *message)
{
    static const nghttp2_nv opening[] = {STATIC_FIELD(":status", "200"),
                                         STATIC_FIELD("content-type", "application/grpc")};
    struct http2 *http2 = request->peer->state;
    if (is_orphan(request)) {
        return;
    }
    if (message != NULL) {
        uint32_t size = htobe32((uint32_t)message->size);
        uint8_t *prefix = buffer_reserve(&request->reply, GRPC_PREFIX_BYTES + message->size);
        prefix[0] = 0;
        memcpy(prefix + 1, &size, sizeof size);
        request->reply.size += GRPC_PREFIX_BYTES;
        buffer_append(&request->reply, message->data, message->size);
    }
    if (request->deferred) {
        request->deferred = false;
        nghttp2_session_resume_data(http2->session, request->stream);
    } else if (!request->responding && request->fields.size == 0) {
        submit_response(request, opening, COUNT_OF(opening), true);
    } else if (!request->responding) {
        struct fields fields = {{opening[0], opening[1]}, COUNT_OF(opening)};
        add_request_fields(&fields, request);
        submit_response(request, fields.list, fields.count, false);
    }
    send_submitted(request);
}

static void respond(struct request *request, int status, const char *content_type,
                    const struct buffer *body)
{
    if (is_orphan(request)) {
        return;
    }
    char status_text[U128_TEXT_BYTES];
    char length_text[U128_TEXT_BYTES];
    u128_format((u128)status, status_text);
    u128_format(body->size, length_text);
    struct fields fields;
    fields.count = 0;
    add_field(&fields, ":status", status_text);
    add_field(&fields, "date", http_date());
    add_field(&fields, "content-type", content_type);
    add_field(&fields, "content-length", length_text);
    add_request_fields(&fields, request);
    if (strcmp(request->head.method, "HEAD") != 0) {
        buffer_append(&request->reply, body->data, body->size);
    }
    submit_response(request, fields.list, fields.count, request->reply.size > 0);
    send_submitted(request);
}

static void cancel(struct request *request)
{
    struct http2 *http2 = request->peer->state;
    if (request->phase == REQUEST_HEAD) {
        /* Nothing else can arrive in the middle of a block of headers. */
        nghttp2_session_terminate_session(http2->session, NGHTTP2_PROTOCOL_ERROR);
    } else {
        /* NO_ERROR asks a peer that has its whole answer to stop sending. */
        bool delivered =
            nghttp2_session_get_stream_local_close(http2->session, request->stream) == 1;
        nghttp2_submit_rst_stream(http2->session, NGHTTP2_FLAG_NONE, request->stream,
                                  delivered ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
    }
    connection_wake(request->peer->connection);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2 *http2 = context;
    struct peer *peer = http2->peer;
    http2->heading = NULL;
    http2->head_bytes = 0;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) {
        return 0; /* Trailers are ignored. */
    }
    if (http2->untaken >= UNTAKEN_REFUSALS_MAX &&
        !budget_has_room(&peer->budget, REQUEST_OVERHEAD_BYTES, peer_now_ms(peer))) {
        /* Even an error would have to be held. This is HTTP/2's own way to say "not sent". */
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                  NGHTTP2_REFUSED_STREAM);
        return 0;
    }
    http2->heading = request_create(peer);
    http2->heading->stream = frame->hd.stream_id;
    nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, http2->heading);
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t length, uint8_t flags,
                     void *context)
{
    (void)session;
    (void)frame;
    (void)flags;
    struct http2 *http2 = context;
    struct request *request = http2->heading;
    http2->head_bytes += name_length + length + HEADER_OVERHEAD_BYTES;
    if (http2->head_bytes > HEAD_BYTES_READ_MAX) {
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    if (request == NULL) {
        return 0;
    }
    request->head.size = (uint32_t)http2->head_bytes;
    if (name[0] != ':') {
        request_add_header(request, (const char *)name, name_length, (const char *)value, length);
    } else if (name[1] == 'p' && name[2] == 'a') { /* nghttp2 lets no unknown ones through. */
        request_set_target(request, (const char *)value, length);
    } else if (name[1] == 'm') {
        request_set_method(request, (const char *)value, length);
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t size, void *context)
{
    (void)flags;
    (void)context;
    struct request *request = nghttp2_session_get_stream_user_data(session, stream);
    if (request != NULL && request->phase != REQUEST_HEAD) {
        request_add_body(request, bytes, size);
    }
    return 0;
}

static void say_final_farewell(struct http2 *http2)
{
    http2->farewell = FAREWELL_FINAL;
    nghttp2_submit_goaway(http2->session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(http2->session), NGHTTP2_NO_ERROR,
                          NULL, 0);
    connection_wake(http2->peer->connection);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2 *http2 = context;
    uint8_t type = frame->hd.type;
    http2->peer->established = true;
    if (type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK) != 0 &&
        http2->farewell == FAREWELL_WARNED) {
        say_final_farewell(http2);
    }
    if (type != NGHTTP2_HEADERS && type != NGHTTP2_DATA) {
        return 0;
    }
    struct request *request = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (request == NULL) {
        return 0;
    }
    if (type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        request_end_head(request);
    }
    /* One still in its head had bad headers, and its stream is being reset. */
    if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0 && request->phase != REQUEST_HEAD) {
        request->received = true;
        request_end_body(request);
    }
    return 0;
}

static void detach(struct http2 *http2, struct request *request)
{
    request->stream = 0;
    http2->untaken -= request->counted;
    if (http2->heading == request) {
        http2->heading = NULL;
    }
    if (request->phase == REQUEST_HANDLING) {
        /* Its handler may be running now, so it is told later. */
        list_remove(&request->link);
        list_push_back(&http2->orphans, &request->link);
    } else {
        request_destroy(request);
    }
}

static int on_stream_closed(nghttp2_session *session, int32_t stream, uint32_t error, void *context)
{
    (void)error;
    struct request *request = nghttp2_session_get_stream_user_data(session, stream);
    if (request != NULL) {
        detach(context, request);
    }
    return 0;
}

static void abandon_orphans(struct http2 *http2)
{
    struct list *link;
    while ((link = list_pop_front(&http2->orphans)) != NULL) {
        struct request *request = CONTAINER_OF(link, struct request, link);
        request_abandon(request);
        request_destroy(request);
    }
}

static void on_received(struct peer *peer, const uint8_t *bytes, size_t size)
{
    struct http2 *http2 = peer->state;
    /* In slices, so that a burst of refusals leaves as it is made rather than piling up. */
    for (size_t done = 0; done < size && !http2->finished; done += SLICE_BYTES) {
        http2->in_library = true;
        ssize_t status = nghttp2_session_mem_recv(
            http2->session, bytes + done, size - done < SLICE_BYTES ? size - done : SLICE_BYTES);
        http2->in_library = false;
        if (status < 0) {
            nghttp2_session_terminate_session(http2->session, status == NGHTTP2_ERR_BAD_CLIENT_MAGIC
                                                                  ? NGHTTP2_PROTOCOL_ERROR
                                                                  : NGHTTP2_ENHANCE_YOUR_CALM);
        }
        pump(http2);
        if (status < 0) {
            finish(http2, true);
        }
        abandon_orphans(http2);
    }
    if (nghttp2_session_get_outbound_queue_size(http2->session) > QUEUED_FRAMES_MAX) {
        connection_pause(peer->connection);
    }
}

/* Ends the calls that would otherwise outlast a drain. */
static void end_open_ended_calls(struct http2 *http2)
{
    struct list *requests = &http2->peer->requests;
    http2->in_library = true; /* So that no request is destroyed under the loop. */
    for (struct list *link = requests->next; link != requests; link = link->next) {
        struct request *request = CONTAINER_OF(link, struct request, link);
        if (request->phase == REQUEST_HANDLING && request_is_open_ended(request)) {
            request_refuse(request, REFUSAL_SHUTTING_DOWN, "the server is shutting down");
        }
    }
    http2->in_library = false;
}

/* Whether a call is with its handler, or has a reply that only the socket holds back. */
static bool owes_answers(const struct peer *peer)
{
    for (struct list *link = peer->requests.next; link != &peer->requests; link = link->next) {
        const struct request *request = CONTAINER_OF(link, struct request, link);
        if (request->phase == REQUEST_HANDLING && !request_is_open_ended(request)) {
            return true;
        }
    }
    return peer_is_behind(peer);
}

static void on_writable(struct peer *peer)
{
    struct http2 *http2 = peer->state;
    if (peer->server->draining && http2->farewell == FAREWELL_NONE) {
        http2->farewell = FAREWELL_WARNED;
        http2->warned_ms = peer_now_ms(peer);
        end_open_ended_calls(http2);
        pump(http2);
        nghttp2_submit_shutdown_notice(http2->session);
        pump(http2); /* A ping would overtake the notice. */
        nghttp2_submit_ping(http2->session, NGHTTP2_FLAG_NONE, NULL);
    }
    pump(http2);
    abandon_orphans(http2);
    if (nghttp2_session_get_outbound_queue_size(http2->session) <= QUEUED_FRAMES_MAX) {
        connection_resume(peer->connection);
    }
    bool over =
        !nghttp2_session_want_read(http2->session) && !nghttp2_session_want_write(http2->session);
    if (over || (peer->ended && !owes_answers(peer))) {
        finish(http2, !list_is_empty(&peer->requests));
    }
}

static void on_tick(struct peer *peer, uint64_t now_ms)
{
    struct http2 *http2 = peer->state;
    uint64_t quiet_ms = now_ms - connection_active_ms(peer->connection);
    if (http2->farewell != FAREWELL_NONE && peer->server->draining) {
        end_open_ended_calls(http2);
        connection_wake(peer->connection);
    }
    if ((http2->farewell == FAREWELL_WARNED && now_ms - http2->warned_ms >= PEER_DRAIN_GRACE_MS) ||
        (http2->farewell == FAREWELL_NONE && list_is_empty(&peer->requests) &&
         quiet_ms >= peer->server->options.idle_timeout_ms)) {
        say_final_farewell(http2);
    }
}

static void *allocate(size_t size, void *context)
{
    (void)context;
    return pool_allocate(size);
}

static void *allocate_zeroed(size_t count, size_t size, void *context)
{
    return memset(allocate(count * size, context), 0, count * size);
}

static void *resize(void *memory, size_t size, void *context)
{
    (void)context;
    return pool_resize(memory, size);
}

static void release(void *memory, void *context)
{
    (void)context;
    pool_free(memory);
}

static void start(struct peer *peer)
{
    static nghttp2_mem memory = {NULL, allocate, release, allocate_zeroed, resize};
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAMS_MAX},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES},
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
    };
    struct http2 *http2 = memory_allocate_zeroed(1, sizeof *http2);
    http2->peer = peer;
    list_init(&http2->orphans);
    peer->state = http2;

    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    ASSERT(nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_stream_reset_rate_limit(options, RESETS_BURST, RESETS_PER_S);
    ASSERT(nghttp2_session_server_new3(&http2->session, callbacks, http2, options, &memory) == 0);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);

    nghttp2_submit_settings(http2->session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings));
    nghttp2_session_set_local_window_size(http2->session, NGHTTP2_FLAG_NONE, 0,
                                          CONNECTION_WINDOW_BYTES);
}

static void on_closed(struct peer *peer)
{
    struct http2 *http2 = peer->state;
    nghttp2_session_del(http2->session);
    struct list *link;
    while ((link = list_pop_front(&peer->requests)) != NULL) {
        detach(http2, CONTAINER_OF(link, struct request, link));
    }
    abandon_orphans(http2);
    free(http2);
}

const struct protocol http2_protocol = {
    .start = start,
    .received = on_received,
    .writable = on_writable,
    .tick = on_tick,
    .closed = on_closed,
    .respond = respond,
    .cancel = cancel,
};
