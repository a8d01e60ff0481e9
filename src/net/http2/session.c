#include "net/http2/session.h"

#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"

enum {
    /* A cancelled call stops costing at once, and a stall makes honest callers cancel them all. */
    RESETS_BURST = 100000,
    RESETS_PER_S = 20000,

    /* Bodies stop at the usual backlog. What cannot wait, such as errors and acknowledgements, is
     * bounded by not reading what causes it. */
    PAUSE_BACKLOG_BYTES = 2 * CONNECTION_BACKLOG_BYTES,
};

static void finish(struct http2 *http2, bool peer_is_sending)
{
    http2->finished = true;
    connection_finish(http2->peer->connection, peer_is_sending);
}

static void write_goaway(struct http2 *http2, uint32_t last_stream, uint32_t error_code)
{
    const uint32_t payload[] = {htobe32(last_stream), htobe32(error_code)};
    memcpy(frame_add(http2_output(http2), NGHTTP2_GOAWAY, 0, 0, sizeof payload), payload,
           sizeof payload);
}

void http2_fail(struct http2 *http2, uint32_t error_code)
{
    if (!http2->finished) {
        write_goaway(http2, http2->last_accepted, error_code);
        finish(http2, true);
    }
}

void http2_count_reset(struct http2 *http2)
{
    const uint64_t cost_ns = NS_PER_S / RESETS_PER_S;
    uint64_t now_ns = peer_now_ms(http2->peer) * NS_PER_MS;
    http2->resets_due_ns =
        (http2->resets_due_ns > now_ns ? http2->resets_due_ns : now_ns) + cost_ns;
    if (http2->resets_due_ns - now_ns > RESETS_BURST * cost_ns) {
        http2_fail(http2, NGHTTP2_ENHANCE_YOUR_CALM);
    }
}

static void say_final_farewell(struct http2 *http2)
{
    http2->farewell = FAREWELL_FINAL;
    write_goaway(http2, http2->last_accepted, NGHTTP2_NO_ERROR);
}

/* Gives a window back once half of it is spent. */
static void consume_window(struct http2 *http2, uint32_t stream, uint32_t *consumed, uint32_t size)
{
    *consumed += size;
    if (*consumed >=
        (stream == 0 ? HTTP2_CONNECTION_WINDOW_BYTES : HTTP2_STREAM_WINDOW_BYTES) / 2) {
        frame_add_number(http2_output(http2), NGHTTP2_WINDOW_UPDATE, stream, *consumed);
        *consumed = 0;
    }
}

/* Takes the padding and `skipped` leading bytes off a frame. False if it is too short for them. */
static bool unpad(struct frame *frame, uint32_t skipped)
{
    uint32_t padding = 0;
    if ((frame->flags & NGHTTP2_FLAG_PADDED) != 0) {
        padding = frame->size > 0 ? frame->payload[0] : 0;
        skipped++;
    }
    if (skipped + padding > frame->size) {
        return false;
    }
    frame->payload += skipped;
    frame->size -= skipped + padding;
    return true;
}

/* Each of these returns the error code of a fault in the connection as a whole, or zero. Frames
 * for a closed stream are ignored, since they may have crossed our reset. */

static uint32_t read_data(struct http2 *http2, struct frame frame)
{
    uint32_t counted = frame.size;
    if (!unpad(&frame, 0)) {
        return NGHTTP2_PROTOCOL_ERROR;
    }
    consume_window(http2, 0, &http2->window_consumed, counted);
    struct request *request = http2->reading = http2_stream_find(http2, frame.stream);
    if (request == NULL) {
        return 0;
    }
    request->stream.body_bytes += frame.size;
    if (request->received) {
        http2_stream_reset(http2, request, NGHTTP2_STREAM_CLOSED);
    } else if ((frame.flags & NGHTTP2_FLAG_END_STREAM) != 0) {
        http2_end_request(http2, request, frame.payload, frame.size);
    } else {
        consume_window(http2, frame.stream, &request->stream.window_consumed, counted);
        request_add_body(request, frame.payload, frame.size);
    }
    return 0;
}

static uint32_t read_headers(struct http2 *http2, struct frame frame)
{
    if (!unpad(&frame, (frame.flags & NGHTTP2_FLAG_PRIORITY) != 0 ? FRAME_PRIORITY_BYTES : 0)) {
        return NGHTTP2_PROTOCOL_ERROR;
    }
    http2_read_headers(http2, &frame);
    return 0;
}

static uint32_t read_continuation(struct http2 *http2, struct frame frame)
{
    http2_read_continuation(http2, &frame);
    return 0;
}

static uint32_t read_reset(struct http2 *http2, struct frame frame)
{
    struct request *request = http2_stream_find(http2, frame.stream);
    if (request != NULL) {
        http2_stream_close(http2, request);
        connection_wake(http2->peer->connection); /* It may have been the last of a drain. */
    }
    http2_count_reset(http2);
    return 0;
}

static uint32_t apply_setting(struct http2 *http2, unsigned id, uint32_t value)
{
    switch (id) {
    case NGHTTP2_SETTINGS_HEADER_TABLE_SIZE:
        http2_resize_header_table(http2, value);
        return 0;
    case NGHTTP2_SETTINGS_ENABLE_PUSH:
        return value > 1 ? NGHTTP2_PROTOCOL_ERROR : 0;
    case NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE:
        http2->initial_stream_window = value;
        http2_unstall(http2, NULL);
        return value > INT32_MAX ? NGHTTP2_FLOW_CONTROL_ERROR : 0;
    case NGHTTP2_SETTINGS_MAX_FRAME_SIZE:
        return value < FRAME_PAYLOAD_BYTES_MAX || value >= 1 << 24 ? NGHTTP2_PROTOCOL_ERROR : 0;
    default:
        return 0;
    }
}

static uint32_t read_settings(struct http2 *http2, struct frame frame)
{
    bool is_ack = (frame.flags & NGHTTP2_FLAG_ACK) != 0;
    if (frame.size % FRAME_SETTING_BYTES != 0 || (is_ack && frame.size > 0)) {
        return NGHTTP2_FRAME_SIZE_ERROR;
    }
    for (uint32_t at = 0; at < frame.size; at += FRAME_SETTING_BYTES) {
        const uint8_t *setting = frame.payload + at;
        uint32_t fault =
            apply_setting(http2, frame_read_32(setting) >> 16, frame_read_32(setting + 2));
        if (fault != 0) {
            return fault;
        }
    }
    if (!is_ack) {
        http2->peer->established = true;
        frame_add(http2_output(http2), NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK, 0, 0);
    }
    return 0;
}

static uint32_t read_ping(struct http2 *http2, struct frame frame)
{
    if ((frame.flags & NGHTTP2_FLAG_ACK) == 0) {
        memcpy(frame_add(http2_output(http2), NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, frame.size),
               frame.payload, frame.size);
    } else if (http2->farewell == FAREWELL_WARNED) {
        say_final_farewell(http2); /* The peer has seen the warning. */
    }
    return 0;
}

static uint32_t read_window_update(struct http2 *http2, struct frame frame)
{
    uint32_t increment = frame_read_31(frame.payload);
    uint32_t fault = increment == 0 ? NGHTTP2_PROTOCOL_ERROR : 0;
    if (frame.stream == 0) {
        http2->send_window += increment;
        connection_wake(http2->peer->connection);
        return http2->send_window > INT32_MAX ? NGHTTP2_FLOW_CONTROL_ERROR : fault;
    }
    struct request *request = http2_stream_find(http2, frame.stream);
    if (request != NULL) {
        request->stream.window_change += increment;
        http2_unstall(http2, request);
        if (fault != 0 ||
            http2->initial_stream_window + request->stream.window_change > INT32_MAX) {
            http2_stream_reset(http2, request, fault != 0 ? fault : NGHTTP2_FLOW_CONTROL_ERROR);
        }
    }
    return 0;
}

/* What a frame's stream id may be. */
enum frame_scope {
    ON_CONNECTION = 1 << 0,
    ON_NEW_STREAM = 1 << 1,
    ON_OLD_STREAM = 1 << 2,
    ON_SERVER_STREAM = 1 << 3, /* An even id, which we never open. */
};

/* A PUSH_PROMISE is in no scope. A GOAWAY needs no action: its sender closes when it is done. */
static const struct frame_rule {
    unsigned scopes;
    uint32_t size_min;
    uint32_t size_max;
    uint32_t (*read)(struct http2 *http2, struct frame frame);
} frame_rules[] = {
    [NGHTTP2_DATA] = {ON_OLD_STREAM, 0, UINT32_MAX, read_data},
    [NGHTTP2_HEADERS] = {ON_NEW_STREAM | ON_OLD_STREAM, 0, UINT32_MAX, read_headers},
    [NGHTTP2_PRIORITY] = {~(unsigned)ON_CONNECTION, FRAME_PRIORITY_BYTES, FRAME_PRIORITY_BYTES,
                          NULL},
    [NGHTTP2_RST_STREAM] = {ON_OLD_STREAM, 4, 4, read_reset},
    [NGHTTP2_SETTINGS] = {ON_CONNECTION, 0, UINT32_MAX, read_settings},
    [NGHTTP2_PING] = {ON_CONNECTION, FRAME_PING_BYTES, FRAME_PING_BYTES, read_ping},
    [NGHTTP2_GOAWAY] = {ON_CONNECTION, 8, UINT32_MAX, NULL},
    [NGHTTP2_WINDOW_UPDATE] = {ON_CONNECTION | ON_OLD_STREAM, 4, 4, read_window_update},
    [NGHTTP2_CONTINUATION] = {ON_OLD_STREAM, 0, UINT32_MAX, read_continuation},
};

static uint32_t read_frame(struct http2 *http2, struct frame frame)
{
    uint32_t continued = frame.type == NGHTTP2_CONTINUATION ? frame.stream : 0;
    if (continued != http2->block.stream ||
        (!http2->peer->established && frame.type != NGHTTP2_SETTINGS)) {
        return NGHTTP2_PROTOCOL_ERROR;
    }
    if (frame.type >= COUNT_OF(frame_rules)) {
        return 0; /* An extension. */
    }
    const struct frame_rule *rule = &frame_rules[frame.type];
    enum frame_scope scope = frame.stream == 0                   ? ON_CONNECTION
                             : frame.stream % 2 == 0             ? ON_SERVER_STREAM
                             : frame.stream > http2->last_stream ? ON_NEW_STREAM
                                                                 : ON_OLD_STREAM;
    if ((rule->scopes & scope) == 0) {
        return NGHTTP2_PROTOCOL_ERROR;
    }
    if (frame.size < rule->size_min || frame.size > rule->size_max) {
        return NGHTTP2_FRAME_SIZE_ERROR;
    }
    return rule->read != NULL ? rule->read(http2, frame) : 0;
}

/* The size of the frame that starts these bytes or, while they end sooner, of its header. */
static size_t bytes_needed(const uint8_t *bytes, size_t size)
{
    return FRAME_HEADER_BYTES + (size < FRAME_HEADER_BYTES ? 0 : frame_parse(bytes).size);
}

/* Handles the whole frames among the bytes, and returns how many bytes those were. */
static size_t read_frames(struct http2 *http2, const uint8_t *bytes, size_t size)
{
    size_t done = 0;
    while (!http2->finished) {
        size_t needed = bytes_needed(bytes + done, size - done);
        uint32_t fault = NGHTTP2_FRAME_SIZE_ERROR;
        if (needed <= FRAME_HEADER_BYTES + FRAME_PAYLOAD_BYTES_MAX) {
            if (needed > size - done) {
                break;
            }
            fault = read_frame(http2, frame_parse(bytes + done));
            http2_stream_leave(http2);
            done += needed;
        }
        if (fault != 0) {
            http2_fail(http2, fault);
        }
    }
    return done;
}

static size_t read_preface(struct http2 *http2, const uint8_t *bytes, size_t size)
{
    size_t left = NGHTTP2_CLIENT_MAGIC_LEN - http2->preface_read;
    size = size < left ? size : left;
    if (memcmp(bytes, &NGHTTP2_CLIENT_MAGIC[http2->preface_read], size) != 0) {
        http2_fail(http2, NGHTTP2_PROTOCOL_ERROR);
    }
    http2->preface_read += size;
    return size;
}

static void on_received(struct peer *peer, const uint8_t *bytes, size_t size)
{
    struct http2 *http2 = peer->state;
    struct buffer *partial = &http2->partial;
    size_t done = read_preface(http2, bytes, size);
    while (partial->size > 0 && done < size && !http2->finished) {
        size_t missing = bytes_needed(partial->data, partial->size) - partial->size;
        size_t taken = missing < size - done ? missing : size - done;
        buffer_append(partial, bytes + done, taken);
        done += taken;
        if (read_frames(http2, partial->data, partial->size) > 0) {
            buffer_release(partial);
        }
    }
    done += read_frames(http2, bytes + done, size - done);
    if (!http2->finished) {
        buffer_append(partial, bytes + done, size - done);
    }
    if (connection_backlog(peer->connection) > PAUSE_BACKLOG_BYTES) {
        connection_pause(peer->connection);
    }
}

/* Ends the calls that would otherwise outlast a drain. */
static void end_open_ended_calls(struct peer *peer)
{
    for (struct list *link = peer->requests.next; link != &peer->requests;) {
        struct request *request = CONTAINER_OF(link, struct request, link);
        link = link->next;
        if (request->phase == REQUEST_HANDLING && request_is_open_ended(request)) {
            request_refuse(request, REFUSAL_SHUTTING_DOWN, "the server is shutting down");
        }
    }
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
        end_open_ended_calls(peer);
        write_goaway(http2, INT32_MAX, NGHTTP2_NO_ERROR);
        memset(frame_add(http2_output(http2), NGHTTP2_PING, 0, 0, FRAME_PING_BYTES), 0,
               FRAME_PING_BYTES);
    }
    http2_send_waiting(http2);
    if (connection_backlog(peer->connection) <= PAUSE_BACKLOG_BYTES) {
        connection_resume(peer->connection);
    }
    if ((http2->farewell == FAREWELL_FINAL && http2->stream_count == 0) ||
        (peer->ended && !owes_answers(peer))) {
        finish(http2, http2->stream_count > 0);
    }
}

static void on_tick(struct peer *peer, uint64_t now_ms)
{
    struct http2 *http2 = peer->state;
    uint64_t quiet_ms = now_ms - connection_active_ms(peer->connection);
    if (http2->farewell != FAREWELL_NONE && peer->server->draining) {
        end_open_ended_calls(peer);
        connection_wake(peer->connection);
    }
    if (!http2->finished &&
        ((http2->farewell == FAREWELL_WARNED && now_ms - http2->warned_ms >= PEER_DRAIN_GRACE_MS) ||
         (http2->farewell == FAREWELL_NONE && http2->stream_count == 0 &&
          quiet_ms >= peer->server->options.idle_timeout_ms))) {
        say_final_farewell(http2);
    }
}

static void cancel(struct request *request)
{
    struct http2 *http2 = request->peer->state;
    if (request->phase == REQUEST_HEAD) {
        /* Nothing else can arrive in the middle of a block of headers. */
        http2_fail(http2, NGHTTP2_PROTOCOL_ERROR);
    } else if (!http2->finished) {
        /* NO_ERROR asks a peer that has its whole answer to stop sending. */
        http2_stream_reset(http2, request,
                           request->stream.replied ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
    }
}

static void start(struct peer *peer)
{
    struct http2 *http2 = peer->state = memory_allocate_zeroed(1, sizeof *http2);
    http2->peer = peer;
    http2->send_window = NGHTTP2_INITIAL_CONNECTION_WINDOW_SIZE;
    http2->initial_stream_window = NGHTTP2_INITIAL_WINDOW_SIZE;
    list_init(&http2->sending);
    list_init(&http2->stalled);
    http2_streams_init(http2);
    ASSERT(nghttp2_hd_inflate_new(&http2->inflater) == 0);
    ASSERT(nghttp2_hd_deflate_new(&http2->deflater, NGHTTP2_DEFAULT_HEADER_TABLE_SIZE) == 0);

    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, HTTP2_STREAMS_MAX},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, HTTP2_STREAM_WINDOW_BYTES},
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
    };
    size_t size = COUNT_OF(settings) * FRAME_SETTING_BYTES;
    struct buffer *out = http2_output(http2);
    nghttp2_pack_settings_payload(frame_add(out, NGHTTP2_SETTINGS, 0, 0, size), size, settings,
                                  COUNT_OF(settings));
    frame_add_number(out, NGHTTP2_WINDOW_UPDATE, 0,
                     HTTP2_CONNECTION_WINDOW_BYTES - NGHTTP2_INITIAL_CONNECTION_WINDOW_SIZE);
}

static void on_closed(struct peer *peer)
{
    struct http2 *http2 = peer->state;
    http2_streams_release(http2);
    nghttp2_hd_inflate_del(http2->inflater);
    nghttp2_hd_deflate_del(http2->deflater);
    buffer_release(&http2->partial);
    free(http2);
}

const struct protocol http2_protocol = {
    .start = start,
    .received = on_received,
    .writable = on_writable,
    .tick = on_tick,
    .closed = on_closed,
    .respond = http2_respond,
    .cancel = cancel,
};
