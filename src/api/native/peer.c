#include "api/native/peer.h"

#include <stdlib.h>

#include "api/native/job.h"
#include "base/clock.h"
#include "base/memory.h"

static void cut_off(struct native_peer *peer, enum native_cutoff cutoff, const char *detail)
{
    native_report_cutoff(&peer->server->reports, peer->connection, cutoff, detail);
    peer->leaving = true;
    connection_close(peer->connection);
}

void native_peer_dismiss(struct native_peer *peer)
{
    peer->leaving = true;
    connection_finish(peer->connection, peer->body_bytes_left > 0);
}

static struct native_budget *budget_of(const struct native_peer *peer,
                                       const struct native_header *frame)
{
    return frame->command != NATIVE_REPLY
               ? &peer->server->replies
               : native_reply_budget(peer->server, frame->reply.operation,
                                     frame->size - NATIVE_HEADER_BYTES);
}

void native_peer_send(struct native_peer *peer, const struct native_header *frame)
{
    if (peer->leaving) {
        return;
    }
    buffer_append(connection_output(peer->connection), frame, frame->size);
    if (peer->output_claim.bytes == 0) {
        peer->output_budget = budget_of(peer, frame);
    }
    native_claim_set(peer->output_budget, &peer->output_claim,
                     connection_backlog(peer->connection));
    if (frame->command == NATIVE_EVICTION) {
        native_peer_dismiss(peer);
    }
}

static void evict(struct native_peer *peer, const struct native_header *asked,
                  enum native_verdict verdict)
{
    native_report_eviction(&peer->server->reports, peer->connection, asked, verdict);
    struct native_header eviction;
    native_frame_eviction(&eviction, asked, native_refusals[verdict].reason);
    native_peer_send(peer, &eviction);
}

/* A replica would not evict here either: the address may be wrong only for the moment. */
static void refuse_cluster(struct native_peer *peer, u128 cluster)
{
    char theirs[U128_TEXT_BYTES];
    char ours[U128_TEXT_BYTES];
    u128_format(cluster, theirs);
    u128_format(peer->server->settings->tb_cluster_id, ours);
    struct error detail;
    error_set(&detail, "wrong cluster id: the client asks for cluster %s, and TB_CLUSTER_ID is %s",
              theirs, ours);
    cut_off(peer, NATIVE_CUTOFF_CLUSTER, detail.message);
}

/* False, having ended the connection, unless the header is sound and its client is served. */
static bool admit(struct native_peer *peer, const struct native_header *header)
{
    struct native_server *server = peer->server;
    const char *fault = native_header_fault(header);
    if (fault != NULL) {
        cut_off(peer, NATIVE_CUTOFF_FRAME, fault);
    } else if (header->cluster != server->settings->tb_cluster_id) {
        refuse_cluster(peer, header->cluster);
    } else if (native_judge_release(header->release) != NATIVE_ACCEPTED) {
        evict(peer, header, native_judge_release(header->release));
    } else if (peer->client == NULL) {
        peer->client = native_client_hold(&server->clients, native_header_client(header));
        metric_add(server->connected, 1);
    } else if (peer->client->id != native_header_client(header)) {
        cut_off(peer, NATIVE_CUTOFF_FRAME, "one connection speaks for two clients");
    }
    return !peer->leaving;
}

/* Deals with a request unless it is new. Its header is enough, since that covers the body. */
static bool answer_if_known(struct native_peer *peer, const struct native_header *request)
{
    struct native_client *client = peer->client;
    enum native_arrival arrival = native_client_classify(client, request);
    if (arrival == NATIVE_ARRIVAL_NEW) {
        return false;
    }
    metric_add(peer->server->arrivals[arrival], 1);
    if (arrival == NATIVE_ARRIVAL_RUNNING) {
        native_job_redirect(client->job, peer);
    } else if (arrival == NATIVE_ARRIVAL_DROPPED) {
        evict(peer, request, NATIVE_REFUSED_REPLY_DROPPED);
    } else if (arrival == NATIVE_ARRIVAL_ANSWERED &&
               native_budget_can_stretch(budget_of(peer, client->answer), client->answer->size)) {
        native_peer_send(peer, client->answer); /* Without room, it waits for the next resend. */
    }
    return true;
}

static void end_frame(struct native_peer *peer)
{
    struct native_header *frame = peer->frame;
    size_t claimed = peer->frame_claim.bytes;
    peer->frame = NULL;
    peer->frame_began_ms = 0;
    native_claim_set(&peer->server->requests, &peer->frame_claim, 0);
    if (frame == NULL) {
        return;
    }
    if (!native_body_is_intact(frame, frame + 1)) {
        cut_off(peer, NATIVE_CUTOFF_FRAME, "a body's checksum is wrong");
    } else if (frame->command == NATIVE_PING) {
        struct native_header pong;
        native_frame_pong(&pong, frame);
        native_peer_send(peer, &pong);
    } else if (!answer_if_known(peer, frame)) {
        metric_add(peer->server->arrivals[NATIVE_ARRIVAL_NEW], 1);
        native_job_start(peer, frame, claimed);
        return;
    }
    free(frame);
}

/* False if the header is to be read again later, or never. */
static bool begin_frame(struct native_peer *peer, const uint8_t *bytes)
{
    struct native_header header;
    memcpy(&header, bytes, sizeof header);
    if (!admit(peer, &header)) {
        return false;
    }
    /* While the ledger is slow, clients resend whole requests. Those must not cost memory. */
    if (header.size <= NATIVE_SMALL_BYTES || !answer_if_known(peer, &header)) {
        bool granted = peer->frame_claim.bytes > 0;
        if (!granted &&
            !native_claim_make(&peer->server->requests, &peer->frame_claim, header.size)) {
            return false;
        }
        peer->frame = memcpy(memory_allocate(header.size), &header, sizeof header);
    }
    peer->body_bytes_left = header.size - NATIVE_HEADER_BYTES;
    return true;
}

/* For the ledger's first answer, which brings its batch limit; for memory; or for the client to
 * read what it was sent. */
static bool must_wait(const struct native_peer *peer)
{
    struct native_server *server = peer->server;
    server->started =
        server->started || gateway_health(server->gateway, clock_monotonic_ns()).started;
    return !server->started || native_claim_is_waiting(&peer->frame_claim) ||
           peer->output_claim.bytes > 0;
}

/* Returns how many bytes it used. */
static size_t read_frames(struct native_peer *peer, const uint8_t *bytes, size_t size)
{
    size_t used = 0;
    while (used < size && !peer->leaving) {
        if (peer->body_bytes_left == 0) {
            if (size - used < NATIVE_HEADER_BYTES || must_wait(peer) ||
                !begin_frame(peer, bytes + used)) {
                break;
            }
            used += NATIVE_HEADER_BYTES;
        }
        size_t part = size - used < peer->body_bytes_left ? size - used : peer->body_bytes_left;
        if (peer->frame != NULL) {
            uint8_t *end = (uint8_t *)peer->frame + peer->frame->size;
            memcpy(end - peer->body_bytes_left, bytes + used, part);
        }
        used += part;
        peer->body_bytes_left -= (uint32_t)part;
        if (peer->body_bytes_left == 0) {
            end_frame(peer);
        }
    }
    return used;
}

/* A whole header that is still unread is one that has to wait. Reading only a little past each
 * frame keeps what waits with it small, and the rest in the kernel or with the client. */
static void pace(struct native_peer *peer)
{
    bool paused = peer->unread.size >= NATIVE_HEADER_BYTES;
    if (paused != peer->paused) {
        peer->paused = paused;
        (paused ? connection_pause : connection_resume)(peer->connection);
    }
    connection_limit_read(peer->connection, peer->body_bytes_left + NATIVE_SMALL_BYTES);
    if (paused) {
        peer->frame_began_ms = 0;
    } else if (peer->frame_began_ms == 0 && (peer->unread.size > 0 || peer->body_bytes_left > 0)) {
        peer->frame_began_ms = uv_now(&peer->server->loop->uv);
    }
}

static void on_received(void *state, const uint8_t *bytes, size_t size)
{
    struct native_peer *peer = state;
    struct buffer earlier = peer->unread;
    peer->unread = (struct buffer){0};
    if (earlier.size > 0) {
        buffer_append(&earlier, bytes, size);
        bytes = earlier.data;
        size = earlier.size;
    }
    size_t used = read_frames(peer, bytes, size);
    if (!peer->leaving) {
        buffer_append(&peer->unread, bytes + used, size - used);
        pace(peer);
    }
    buffer_release(&earlier);
}

/* Whenever a wait may be over. */
static void on_review(struct loop_task *task)
{
    struct native_peer *peer = CONTAINER_OF(task, struct native_peer, review);
    if (connection_backlog(peer->connection) == 0) {
        native_claim_set(peer->output_budget, &peer->output_claim, 0);
    }
    if (peer->paused && !must_wait(peer)) {
        on_received(peer, NULL, 0);
    }
}

static void on_writable(void *state)
{
    struct native_peer *peer = state;
    if (peer->output_claim.bytes > 0) {
        loop_defer(peer->server->loop, &peer->review);
    }
}

static void on_frame_granted(struct native_claim *claim)
{
    struct native_peer *peer = CONTAINER_OF(claim, struct native_peer, frame_claim);
    loop_defer(peer->server->loop, &peer->review);
}

static void on_tick(void *state, uint64_t now_ms)
{
    struct native_peer *peer = state;
    const struct settings *settings = peer->server->settings;
    bool expects_answer = native_job_of(peer) != NULL;
    bool silent = !peer->paused &&
                  now_ms - connection_active_ms(peer->connection) >= settings->idle_timeout_ms;
    if (peer->frame_began_ms != 0 &&
        now_ms - peer->frame_began_ms >= settings->request_timeout_ms) {
        cut_off(peer, NATIVE_CUTOFF_SLOW, "a frame took longer than REQUEST_TIMEOUT_MS to arrive");
    } else if (!expects_answer && (silent || peer->server->draining)) {
        native_peer_dismiss(peer);
    } else if (peer->paused) {
        loop_defer(peer->server->loop, &peer->review);
    }
}

static void *on_opened(void *context, struct connection *connection)
{
    struct native_server *server = context;
    struct native_peer *peer = memory_allocate(sizeof *peer);
    *peer = (struct native_peer){
        .server = server,
        .connection = connection,
        .frame_claim.granted = on_frame_granted,
        .output_budget = &server->replies,
        .review.run = on_review,
    };
    u128 host = 0;
    if (!connection_peer_host(connection, &host)) { /* Already reset. */
        connection_close(connection);
    } else if (!networks_contain_host(&server->networks, host)) {
        cut_off(peer, NATIVE_CUTOFF_NETWORK, "the host is outside NATIVE_ALLOWED_NETWORKS");
    }
    pace(peer);
    return peer;
}

static void on_closed(void *state)
{
    struct native_peer *peer = state;
    struct native_server *server = peer->server;
    struct native_job *job = native_job_of(peer);
    if (job != NULL) {
        native_job_redirect(job, NULL);
    }
    if (peer->client != NULL) {
        native_client_let_go(&server->clients, peer->client);
        metric_add(server->connected, -1);
    }
    native_claim_set(&server->requests, &peer->frame_claim, 0);
    native_claim_set(peer->output_budget, &peer->output_claim, 0);
    loop_task_cancel(&peer->review);
    buffer_release(&peer->unread);
    free(peer->frame);
    free(peer);
}

const struct connection_handlers native_peer_handlers = {
    .opened = on_opened,
    .received = on_received,
    .writable = on_writable,
    .tick = on_tick,
    .closed = on_closed,
};
