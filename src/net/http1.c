/* HTTP/1.1 on llhttp. A connection has one request at a time: what is pipelined behind it waits
 * unparsed, which keeps both the calls and their replies in order. */
#include <ctype.h>
#include <llhttp.h>
#include <stdlib.h>
#include <strings.h>

#include "base/assert.h"
#include "base/memory.h"
#include "base/u128.h"
#include "net/http.h"
#include "net/request.h"

enum {
    PIPELINED_BYTES_MAX = 16 * 1024,    /* Reading pauses once this much is waiting. */
    SKIPPED_BODY_BYTES_MAX = 64 * 1024, /* A refused request with more ends its connection. */
    AFTER_BODY = 256,                   /* For `previous`. */
};

/* Why the parser paused. Requests are acted on outside it, where they may be destroyed. */
enum milestone { MILESTONE_HEAD, MILESTONE_MESSAGE };

struct http1 {
    llhttp_t parser;
    struct peer *peer;
    struct request *request;
    enum milestone milestone;
    bool keep_alive;
    bool is_old; /* HTTP/1.0. */
    bool expects_continue;
    bool finished;
    const char *fault;     /* Static: why the framing cannot be trusted. */
    const char *unscanned; /* Framing that scan_framing() has not seen, during a parse. */
    int previous;          /* The last byte that it saw. */
    struct buffer field;   /* The target, or a header's name and then its value. */
    size_t name_size;
    struct buffer pipelined;
    size_t pipelined_done;
};

/* llhttp 8 forgives stray CRs and LFs and folded lines. A proxy in front may read those another
 * way, and so be made to pass on a request that it never saw. */
static void scan_framing(struct http1 *http1, const char *end)
{
    int previous = http1->previous;
    for (const char *at = http1->unscanned; at < end; previous = (unsigned char)*at++) {
        if (*at > ' ' && previous > ' ' && previous != AFTER_BODY) {
            continue;
        }
        if ((previous == '\r') != (*at == '\n') || (previous == AFTER_BODY && *at != '\r')) {
            http1->fault = "lines must end in CR LF";
        } else if (previous == '\n' && (*at == ' ' || *at == '\t')) {
            http1->fault = "a line starts with a space";
        }
    }
    http1->previous = previous;
    http1->unscanned = end;
}

static struct http1 *http1_of(llhttp_t *parser)
{
    return CONTAINER_OF(parser, struct http1, parser);
}

static int on_message_begin(llhttp_t *parser)
{
    struct http1 *http1 = http1_of(parser);
    http1->request = request_create(http1->peer);
    http1->keep_alive = false;
    http1->expects_continue = false;
    return 0;
}

/* Trailers are ignored. */
static int on_field_bytes(llhttp_t *parser, const char *bytes, size_t size)
{
    struct http1 *http1 = http1_of(parser);
    if (http1->request->phase == REQUEST_HEAD) {
        buffer_append(&http1->field, bytes, size);
    }
    return 0;
}

static int on_target_complete(llhttp_t *parser)
{
    struct http1 *http1 = http1_of(parser);
    const char *method = llhttp_method_name(parser->method);
    request_set_method(http1->request, method, strlen(method));
    request_set_target(http1->request, (const char *)http1->field.data, http1->field.size);
    http1->field.size = 0;
    return 0;
}

static int on_name_complete(llhttp_t *parser)
{
    struct http1 *http1 = http1_of(parser);
    http1->name_size = http1->field.size;
    for (size_t i = 0; i < http1->name_size; i++) {
        uint8_t *letter = &http1->field.data[i];
        *letter = (uint8_t)tolower(*letter);
        if (*letter <= ' ') {
            http1->fault = "a header's name has a space in it";
        }
    }
    return 0;
}

static bool matches(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

static int on_value_complete(llhttp_t *parser)
{
    struct http1 *http1 = http1_of(parser);
    if (http1->request->phase != REQUEST_HEAD) {
        return 0;
    }
    const char *name = (const char *)http1->field.data;
    const char *value = name + http1->name_size;
    size_t length = http1->field.size - http1->name_size;
    while (length > 0 && isblank((unsigned char)value[length - 1])) {
        length--;
    }
    if (matches(name, http1->name_size, "transfer-encoding")) {
        if (!matches(value, length, "chunked") || parser->http_minor == 0) {
            http1->fault = "the only Transfer-Encoding is chunked, in HTTP/1.1";
        }
    } else if (matches(name, http1->name_size, "expect")) {
        http1->expects_continue = matches(value, length, "100-continue") && parser->http_minor > 0;
    } else {
        request_add_header(http1->request, name, http1->name_size, value, length);
    }
    http1->field.size = 0;
    http1->name_size = 0;
    return 0;
}

static int on_headers_complete(llhttp_t *parser)
{
    struct http1 *http1 = http1_of(parser);
    if (parser->http_major != 1) {
        http1->fault = "the version must be HTTP/1.1, HTTP/1.0 or HTTP/2";
    }
    parser->upgrade = 0; /* An offer to change protocols is declined by carrying on. */
    http1->keep_alive = llhttp_should_keep_alive(parser) && parser->method != HTTP_CONNECT;
    http1->is_old = parser->http_minor == 0;
    http1->milestone = MILESTONE_HEAD;
    return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    struct http1 *http1 = http1_of(parser);
    if (size > 0) {
        scan_framing(http1, bytes);
        http1->unscanned = bytes + size;
        http1->previous = AFTER_BODY;
        request_add_body(http1->request, (const uint8_t *)bytes, size);
    }
    return 0;
}

static int on_message_complete(llhttp_t *parser)
{
    http1_of(parser)->milestone = MILESTONE_MESSAGE;
    return HPE_PAUSED;
}

static const llhttp_settings_t settings = {
    .on_message_begin = on_message_begin,
    .on_url = on_field_bytes,
    .on_url_complete = on_target_complete,
    .on_header_field = on_field_bytes,
    .on_header_field_complete = on_name_complete,
    .on_header_value = on_field_bytes,
    .on_header_value_complete = on_value_complete,
    .on_headers_complete = on_headers_complete,
    .on_body = on_body,
    .on_message_complete = on_message_complete,
};

static void finish(struct http1 *http1, bool peer_is_sending)
{
    http1->finished = true;
    connection_finish(http1->peer->connection, peer_is_sending || http1->pipelined.size > 0);
}

static void forget_request(struct http1 *http1)
{
    request_destroy(http1->request);
    http1->request = NULL;
}

static void refuse_framing(struct http1 *http1, const char *fault)
{
    if (http1->request == NULL) {
        http1->request = request_create(http1->peer);
    }
    http1->keep_alive = false;
    if (http1->request->phase == REQUEST_ANSWERED) {
        finish(http1, true);
    } else {
        request_refuse(http1->request, REFUSAL_MALFORMED, "this is not valid HTTP: %s", fault);
    }
}

static void pass_milestone(struct http1 *http1)
{
    struct request *request = http1->request;
    ASSERT(request != NULL);
    if (http1->milestone == MILESTONE_HEAD) {
        llhttp_resume(&http1->parser);
        buffer_release(&http1->field);
        request_end_head(request);
        if (http1->expects_continue && request->phase == REQUEST_BODY) {
            buffer_append_text(connection_output(http1->peer->connection),
                               "HTTP/1.1 100 Continue\r\n\r\n");
        }
        return;
    }
    llhttp_reset(&http1->parser);
    http1->previous = 0;
    request->received = true;
    if (request->phase == REQUEST_ANSWERED) {
        forget_request(http1);
    } else {
        request_end_body(request, NULL, 0);
    }
}

/* Whether the parser may go on. It waits for the present request's answer to be made and taken. */
static bool can_parse(const struct http1 *http1)
{
    return !http1->finished &&
           (http1->request != NULL ? !http1->request->received : !peer_is_behind(http1->peer));
}

/* Returns how many bytes it took. */
static size_t parse(struct http1 *http1, const char *bytes, size_t size)
{
    size_t done = 0;
    bool after_head = false; /* A request without a body ends with no further byte. */
    while ((done < size || after_head) && can_parse(http1)) {
        bool in_head = http1->request == NULL || http1->request->phase == REQUEST_HEAD;
        size_t step = in_head && size - done > REQUEST_HEAD_BYTES_MAX ? REQUEST_HEAD_BYTES_MAX + 1
                                                                      : size - done;
        http1->unscanned = bytes + done;
        llhttp_errno_t status = llhttp_execute(&http1->parser, bytes + done, step);
        if (status != HPE_OK && status != HPE_PAUSED) {
            bool is_tls = in_head && bytes[done] == 0x16;
            refuse_framing(http1, is_tls ? "it looks like TLS, which this port does not speak"
                                         : llhttp_get_error_reason(&http1->parser));
            break;
        }
        if (status == HPE_PAUSED) {
            step = (size_t)(llhttp_get_error_pos(&http1->parser) - (bytes + done));
        }
        done += step;
        scan_framing(http1, bytes + done);
        if (in_head && http1->request != NULL) {
            http1->request->head.size += (uint32_t)step;
        }
        after_head = status == HPE_PAUSED && http1->milestone == MILESTONE_HEAD;
        if (http1->fault != NULL) {
            refuse_framing(http1, http1->fault);
        } else if (status == HPE_PAUSED) {
            pass_milestone(http1);
        } else if (in_head && http1->request != NULL &&
                   http1->request->head.size > REQUEST_HEAD_BYTES_MAX) {
            request_end_head(http1->request); /* Which refuses it. */
        }
    }
    return done;
}

static void on_received(struct peer *peer, const uint8_t *bytes, size_t size)
{
    struct http1 *http1 = peer->state;
    size_t done = http1->pipelined.size == 0 ? parse(http1, (const char *)bytes, size) : 0;
    if (done < size && !http1->finished) {
        buffer_append(&http1->pipelined, bytes + done, size - done);
        if (http1->pipelined.size >= PIPELINED_BYTES_MAX) {
            connection_pause(peer->connection);
        }
    }
}

static void on_writable(struct peer *peer)
{
    struct http1 *http1 = peer->state;
    struct buffer *pipelined = &http1->pipelined;
    if (pipelined->size > 0) {
        http1->pipelined_done += parse(http1, (const char *)pipelined->data + http1->pipelined_done,
                                       pipelined->size - http1->pipelined_done);
        if (http1->pipelined_done < pipelined->size) {
            return;
        }
        buffer_release(pipelined);
        http1->pipelined_done = 0;
        connection_resume(peer->connection);
    }
    if (peer->ended && !http1->finished) {
        if (http1->request == NULL) {
            finish(http1, false);
        } else if (!http1->request->received) {
            refuse_framing(http1, "the connection ended before the request did");
        }
    }
}

static void write_header(struct buffer *out, const char *name, const char *value)
{
    buffer_append_text(out, name);
    buffer_append_text(out, ": ");
    buffer_append_text(out, value);
    buffer_append_text(out, "\r\n");
}

/* Whether the connection can carry another request after this answer. */
static bool can_continue(const struct http1 *http1, int status)
{
    const struct request *request = http1->request;
    if (!http1->keep_alive || http1->peer->server->draining) {
        return false;
    }
    /* A caller that waits for 100 Continue may or may not go on to send its body. */
    return request->received ||
           (status != 408 && !http1->expects_continue && (http1->parser.flags & F_CHUNKED) == 0 &&
            request->head.content_length <= SKIPPED_BODY_BYTES_MAX);
}

static void respond(struct request *request, int status, const char *content_type,
                    const struct buffer *body)
{
    struct peer *peer = request->peer;
    struct http1 *http1 = peer->state;
    bool continues = can_continue(http1, status);
    struct buffer *out = connection_output(peer->connection);
    char number[U128_TEXT_BYTES];
    buffer_reserve(out, 256 + body->size);
    buffer_append_text(out, "HTTP/1.1 ");
    buffer_append(out, number, u128_format((u128)status, number));
    buffer_append_text(out, " ");
    buffer_append_text(out, http_reason(status));
    buffer_append_text(out, "\r\n");
    write_header(out, "Date", http_date());
    write_header(out, "Content-Type", content_type);
    u128_format(body->size, number);
    write_header(out, "Content-Length", number);
    for (const char *name = NULL, *value = NULL; request_next_field(request, &name, &value);) {
        write_header(out, name, value);
    }
    if (!continues || http1->is_old) {
        write_header(out, "Connection", continues ? "keep-alive" : "close");
    }
    buffer_append_text(out, "\r\n");
    if (strcmp(request->head.method, "HEAD") != 0) {
        buffer_append(out, body->data, body->size);
    }
    peer_charge_backlog(peer);

    if (!continues) {
        finish(http1, !request->received);
    }
    if (request->received) {
        forget_request(http1);
    } else {
        request_account(request);
    }
}

static void cancel(struct request *request)
{
    finish(request->peer->state, true);
}

static void on_tick(struct peer *peer, uint64_t now_ms)
{
    struct http1 *http1 = peer->state;
    const struct server *server = peer->server;
    uint64_t limit_ms = server->draining ? PEER_DRAIN_GRACE_MS : server->options.idle_timeout_ms;
    if (http1->request == NULL && connection_backlog(peer->connection) == 0 &&
        now_ms - connection_active_ms(peer->connection) >= limit_ms) {
        finish(http1, false);
    }
}

static void start(struct peer *peer)
{
    struct http1 *http1 = memory_allocate_zeroed(1, sizeof *http1);
    llhttp_init(&http1->parser, HTTP_REQUEST, &settings);
    http1->peer = peer;
    peer->state = http1;
}

static void on_closed(struct peer *peer)
{
    struct http1 *http1 = peer->state;
    if (http1->request != NULL) {
        request_abandon(http1->request);
        forget_request(http1);
    }
    buffer_release(&http1->field);
    buffer_release(&http1->pipelined);
    free(http1);
}

const struct protocol http1_protocol = {
    .start = start,
    .received = on_received,
    .writable = on_writable,
    .tick = on_tick,
    .closed = on_closed,
    .respond = respond,
    .cancel = cancel,
};
