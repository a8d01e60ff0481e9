/* Calls as unary gRPC. The load generator shares its machine with what it measures, and a full
 * HTTP/2 session costs about as much as the gateway's own, so this writes and reads the frames
 * itself (RFC 9113) and leaves only header decompression to nghttp2. */
#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/memory.h"
#include "cli/bench/codec.h"
#include "cli/bench/grpc_headers.h"
#include "cli/bench/remote.h"

enum {
    FRAME_HEAD_BYTES = 9,
    FRAME_BYTES_MAX = 16384, /* What every peer takes, and all that we do. */
    MESSAGE_HEAD_BYTES = 5,
    RECEIVE_WINDOW_BYTES = 1 << 30, /* Above any answer, so a stream's is never renewed. */
};

struct stream {
    struct list blocked; /* While flow control holds back some of the request. */
    struct bench_call *call;
    enum ledger_operation operation;
    uint32_t id;
    int64_t window;
    struct buffer unsent;
    size_t unsent_offset;
    struct buffer body;
};

struct client {
    struct bench_link *link;
    struct grpc_request_headers request_headers;
    struct stream **streams; /* By id, modulo a power of two that grows until none collide. */
    uint32_t stream_slots;
    uint32_t next_id;
    struct list blocked;
    int64_t window;
    int64_t stream_window;
    uint32_t streams_max;
    uint32_t received_bytes; /* Since the connection's window was last renewed. */
    bool going_away;
    struct buffer partial_frame;
    struct buffer header_block; /* Waiting for its CONTINUATION. */
    bool header_block_ends_stream;
    nghttp2_hd_inflater *inflater;
};

struct frame {
    uint8_t type;
    uint8_t flags;
    uint32_t stream_id;
    const uint8_t *payload;
    size_t size;
};

static uint32_t read_word(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return ntohl(word);
}

static void write_word(uint8_t *bytes, uint32_t value)
{
    memcpy(bytes, &(uint32_t){htonl(value)}, sizeof value);
}

static void write_frame(struct client *client, struct frame frame)
{
    struct buffer *out = connection_output(client->link->connection);
    uint8_t *head = buffer_reserve(out, FRAME_HEAD_BYTES + frame.size);
    write_word(head, (uint32_t)frame.size << 8 | frame.type);
    head[4] = frame.flags;
    write_word(head + 5, frame.stream_id);
    out->size += FRAME_HEAD_BYTES;
    buffer_append(out, frame.payload, frame.size);
}

static void write_word_frame(struct client *client, uint8_t type, uint32_t stream_id, uint32_t word)
{
    uint8_t payload[4];
    write_word(payload, word);
    write_frame(client, (struct frame){type, 0, stream_id, payload, sizeof payload});
}

static struct stream **slot_of(const struct client *client, uint32_t id)
{
    return &client->streams[id / 2 & (client->stream_slots - 1)];
}

static struct stream *find_stream(const struct client *client, uint32_t id)
{
    struct stream *stream = *slot_of(client, id);
    return stream != NULL && stream->id == id ? stream : NULL;
}

static void add_stream(struct client *client, struct stream *stream)
{
    while (*slot_of(client, stream->id) != NULL) {
        struct stream **old = client->streams;
        client->stream_slots *= 2;
        client->streams = memory_allocate_zeroed(client->stream_slots, sizeof *old);
        for (uint32_t i = 0; i < client->stream_slots / 2; i++) {
            if (old[i] != NULL) {
                *slot_of(client, old[i]->id) = old[i];
            }
        }
        free(old);
    }
    *slot_of(client, stream->id) = stream;
}

static void close_if_drained(struct client *client)
{
    if (client->going_away && client->link->carrier.calls == 0) {
        bench_link_close(client->link);
    }
}

static void go_away(struct client *client)
{
    client->going_away = true;
    bench_carrier_limit(&client->link->remote->target, &client->link->carrier, 0);
}

/* With a NULL answer, the call gets none. */
static void end_stream(struct client *client, struct stream *stream,
                       const struct bench_answer *answer)
{
    *slot_of(client, stream->id) = NULL;
    list_remove(&stream->blocked);
    bench_carrier_finish(&client->link->remote->target, &client->link->carrier,
                         answer != NULL ? stream->call : NULL, answer);
    buffer_release(&stream->unsent);
    buffer_release(&stream->body);
    free(stream);
    close_if_drained(client);
}

static void end_streams_after(struct client *client, uint32_t id, const struct bench_answer *answer)
{
    for (uint32_t i = 0; i < client->stream_slots; i++) {
        if (client->streams[i] != NULL && client->streams[i]->id > id) {
            end_stream(client, client->streams[i], answer);
        }
    }
}

/* Writes as much of a request's end as the windows allow, and returns how much that was. */
static size_t write_data(struct client *client, struct stream *stream, const uint8_t *bytes,
                         size_t size)
{
    size_t sent = 0;
    while (sent < size && client->window > 0 && stream->window > 0) {
        int64_t room = client->window < stream->window ? client->window : stream->window;
        room = room < FRAME_BYTES_MAX ? room : FRAME_BYTES_MAX;
        size_t part = size - sent < (size_t)room ? size - sent : (size_t)room;
        uint8_t flags = sent + part == size ? NGHTTP2_FLAG_END_STREAM : 0;
        write_frame(client, (struct frame){NGHTTP2_DATA, flags, stream->id, bytes + sent, part});
        client->window -= (int64_t)part;
        stream->window -= (int64_t)part;
        sent += part;
    }
    return sent;
}

static void write_blocked(struct client *client)
{
    struct list *next = client->blocked.next;
    while (next != &client->blocked && client->window > 0) {
        struct stream *stream = CONTAINER_OF(next, struct stream, blocked);
        next = next->next;
        stream->unsent_offset +=
            write_data(client, stream, stream->unsent.data + stream->unsent_offset,
                       stream->unsent.size - stream->unsent_offset);
        if (stream->unsent_offset == stream->unsent.size) {
            list_remove(&stream->blocked);
        }
    }
}

static void send_call(struct bench_link *link, struct bench_call *call,
                      const struct bench_question *question)
{
    struct client *client = link->state;
    struct stream *stream = memory_allocate(sizeof *stream);
    *stream = (struct stream){.call = call,
                              .operation = question->operation,
                              .id = client->next_id,
                              .window = client->stream_window};
    call->ticket = stream;
    add_stream(client, stream);
    client->next_id += 2;
    if (client->next_id > INT32_MAX) {
        go_away(client);
    }

    const struct buffer *headers =
        grpc_request_headers_next(&client->request_headers, link->remote, question->operation);
    write_frame(client, (struct frame){NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, stream->id,
                                       headers->data, headers->size});
    struct buffer *message = &link->remote->request;
    message->size = 0;
    buffer_append(message, (uint8_t[MESSAGE_HEAD_BYTES]){0}, MESSAGE_HEAD_BYTES);
    bench_protobuf_encode(question, message);
    write_word(message->data + 1, (uint32_t)message->size - MESSAGE_HEAD_BYTES);
    size_t sent = write_data(client, stream, message->data, message->size);
    if (sent < message->size) {
        buffer_append(&stream->unsent, message->data + sent, message->size - sent);
        list_push_back(&client->blocked, &stream->blocked);
    }
}

static void abandon(struct bench_link *link, struct bench_call *call)
{
    struct stream *stream = call->ticket;
    write_word_frame(link->state, NGHTTP2_RST_STREAM, stream->id, NGHTTP2_CANCEL);
    end_stream(link->state, stream, NULL);
}

static void complete(struct client *client, struct stream *stream,
                     const struct grpc_trailers *trailers)
{
    const struct buffer *body = &stream->body;
    struct bench_answer answer = {.reply = BENCH_GARBLED, .code = "bad_grpc_message"};
    if (!trailers->ok) {
        answer.reply = trailers->not_sent ? BENCH_REFUSED : BENCH_ERRED;
        answer.code = trailers->code[0] != '\0' ? trailers->code : "no_grpc_status";
        answer.detail = trailers->detail;
        answer.denied = trailers->denied;
    } else if (body->size >= MESSAGE_HEAD_BYTES && body->data[0] == 0 &&
               read_word(body->data + 1) == body->size - MESSAGE_HEAD_BYTES) {
        answer =
            bench_protobuf_decode(stream->operation, body->data + MESSAGE_HEAD_BYTES,
                                  body->size - MESSAGE_HEAD_BYTES, &client->link->remote->results);
    }
    if (list_is_linked(&stream->blocked)) {
        write_word_frame(client, NGHTTP2_RST_STREAM, stream->id, NGHTTP2_CANCEL);
    }
    end_stream(client, stream, &answer);
}

/* Leaves the payload without its padding and priority. */
static bool trim(struct frame *frame)
{
    bool padded = (frame->flags & NGHTTP2_FLAG_PADDED) != 0;
    bool has_priority = frame->type == NGHTTP2_HEADERS && (frame->flags & NGHTTP2_FLAG_PRIORITY);
    size_t before = (padded ? 1U : 0U) + (has_priority ? 5U : 0U);
    size_t after = padded && frame->size > 0 ? frame->payload[0] : 0;
    if (before + after > frame->size) {
        return false;
    }
    frame->payload += before;
    frame->size -= before + after;
    return true;
}

static bool on_data(struct client *client, struct frame frame)
{
    client->received_bytes += (uint32_t)frame.size;
    if (client->received_bytes >= RECEIVE_WINDOW_BYTES / 64) {
        write_word_frame(client, NGHTTP2_WINDOW_UPDATE, 0, client->received_bytes);
        client->received_bytes = 0;
    }
    struct stream *stream = find_stream(client, frame.stream_id);
    if (!trim(&frame) || (stream != NULL && stream->body.size > BENCH_ANSWER_BYTES_MAX)) {
        return false;
    }
    if (stream != NULL) {
        buffer_append(&stream->body, frame.payload, frame.size);
        if ((frame.flags & NGHTTP2_FLAG_END_STREAM) != 0) {
            complete(client, stream, &(struct grpc_trailers){0});
        }
    }
    return true;
}

static bool on_headers(struct client *client, struct frame frame)
{
    struct buffer *block = &client->header_block;
    if (frame.type == NGHTTP2_HEADERS) {
        client->header_block_ends_stream = (frame.flags & NGHTTP2_FLAG_END_STREAM) != 0;
        block->size = 0;
        if (!trim(&frame)) {
            return false;
        }
    }
    buffer_append(block, frame.payload, frame.size);
    if ((frame.flags & NGHTTP2_FLAG_END_HEADERS) == 0) {
        return block->size <= BENCH_ANSWER_BYTES_MAX;
    }
    struct grpc_trailers trailers;
    if (!grpc_trailers_read(client->inflater, block, &trailers)) {
        return false;
    }
    struct stream *stream = find_stream(client, frame.stream_id);
    if (stream != NULL && client->header_block_ends_stream) {
        complete(client, stream, &trailers);
    }
    return true;
}

static void on_settings(struct client *client, struct frame frame)
{
    for (size_t at = 0; at + 6 <= frame.size; at += 6) {
        int name = frame.payload[at] << 8 | frame.payload[at + 1];
        uint32_t value = read_word(frame.payload + at + 2);
        if (name == NGHTTP2_SETTINGS_HEADER_TABLE_SIZE) {
            grpc_request_headers_limit(&client->request_headers, value);
        } else if (name == NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS) {
            client->streams_max = value;
        } else if (name == NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE) {
            for (struct list *link = client->blocked.next; link != &client->blocked;
                 link = link->next) {
                CONTAINER_OF(link, struct stream, blocked)->window += value - client->stream_window;
            }
            client->stream_window = value;
        }
    }
    write_frame(client, (struct frame){.type = NGHTTP2_SETTINGS, .flags = NGHTTP2_FLAG_ACK});
    struct bench_remote *remote = client->link->remote;
    if (!client->going_away) {
        bench_carrier_limit(&remote->target, &client->link->carrier,
                            client->streams_max < remote->calls_each ? client->streams_max
                                                                     : remote->calls_each);
    }
}

/* The three frames that begin with a number. Refused streams, and those past a GOAWAY's last,
 * provably never reached a handler. */
static void on_word_frame(struct client *client, struct frame frame)
{
    static const struct bench_answer refused = {.reply = BENCH_REFUSED, .code = "stream_refused"};
    static const struct bench_answer reset = {.reply = BENCH_UNANSWERED, .code = "stream_reset"};
    uint32_t word = read_word(frame.payload) & INT32_MAX;
    struct stream *stream = find_stream(client, frame.stream_id);
    if (frame.type == NGHTTP2_GOAWAY) {
        go_away(client);
        end_streams_after(client, word, &refused);
        close_if_drained(client);
    } else if (frame.type == NGHTTP2_WINDOW_UPDATE && frame.stream_id == 0) {
        client->window += word;
    } else if (frame.type == NGHTTP2_WINDOW_UPDATE && stream != NULL) {
        stream->window += word;
    } else if (stream != NULL) {
        end_stream(client, stream, word == NGHTTP2_REFUSED_STREAM ? &refused : &reset);
    }
}

static bool on_frame(struct client *client, struct frame frame)
{
    bool acknowledges = (frame.flags & NGHTTP2_FLAG_ACK) != 0;
    switch (frame.type) {
    case NGHTTP2_DATA:
        return on_data(client, frame);
    case NGHTTP2_HEADERS:
    case NGHTTP2_CONTINUATION:
        return on_headers(client, frame);
    case NGHTTP2_SETTINGS:
        if (!acknowledges) {
            on_settings(client, frame);
        }
        return true;
    case NGHTTP2_PING:
        if (!acknowledges) {
            frame.flags = NGHTTP2_FLAG_ACK;
            write_frame(client, frame);
        }
        return true;
    case NGHTTP2_GOAWAY:
    case NGHTTP2_WINDOW_UPDATE:
    case NGHTTP2_RST_STREAM:
        if (frame.size >= 4) {
            on_word_frame(client, frame);
        }
        return frame.size >= 4;
    default:
        return frame.type != NGHTTP2_PUSH_PROMISE;
    }
}

static bool receive(struct bench_link *link, const uint8_t *bytes, size_t size)
{
    struct client *client = link->state;
    struct buffer *input = &client->partial_frame;
    buffer_append(input, bytes, size);
    size_t at = 0;
    while (input->size - at >= FRAME_HEAD_BYTES) {
        const uint8_t *head = input->data + at;
        const struct frame frame = {head[3], head[4], read_word(head + 5) & INT32_MAX,
                                    head + FRAME_HEAD_BYTES, read_word(head) >> 8};
        if (frame.size > FRAME_BYTES_MAX) {
            return false;
        }
        if (frame.size > input->size - at - FRAME_HEAD_BYTES) {
            break;
        }
        if (!on_frame(client, frame)) {
            return false;
        }
        at += FRAME_HEAD_BYTES + frame.size;
    }
    input->size -= at;
    memmove(input->data, input->data + at, input->size);
    write_blocked(client);
    return true;
}

/* Calls wait for the server's settings, which say how many it takes. */
static void start(struct bench_link *link)
{
    struct client *client = memory_allocate(sizeof *client);
    *client = (struct client){
        .link = link,
        .streams = memory_allocate_zeroed(1, sizeof *client->streams),
        .stream_slots = 1,
        .next_id = 1,
        .window = NGHTTP2_INITIAL_CONNECTION_WINDOW_SIZE,
        .stream_window = NGHTTP2_INITIAL_WINDOW_SIZE,
        .streams_max = UINT32_MAX,
    };
    list_init(&client->blocked);
    ASSERT(nghttp2_hd_inflate_new(&client->inflater) == 0);
    link->state = client;

    uint8_t settings[12] = {
        [1] = NGHTTP2_SETTINGS_ENABLE_PUSH, [7] = NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE};
    write_word(settings + 8, RECEIVE_WINDOW_BYTES);
    buffer_append_text(connection_output(link->connection), NGHTTP2_CLIENT_MAGIC);
    write_frame(client, (struct frame){NGHTTP2_SETTINGS, 0, 0, settings, sizeof settings});
    write_word_frame(client, NGHTTP2_WINDOW_UPDATE, 0, RECEIVE_WINDOW_BYTES);
}

static void stop(struct bench_link *link, const struct bench_answer *lost)
{
    struct client *client = link->state;
    client->going_away = false; /* The connection has closed already. */
    end_streams_after(client, 0, lost);
    nghttp2_hd_inflate_del(client->inflater);
    buffer_release(&client->request_headers.block);
    buffer_release(&client->partial_frame);
    buffer_release(&client->header_block);
    free(client->streams);
    free(client);
}

const struct bench_protocol bench_grpc = {"h2", start, send_call, abandon, receive, stop};
