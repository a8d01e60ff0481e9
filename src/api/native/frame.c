#include "api/native/frame.h"

#include <string.h>

#include "api/native/checksum.h"

static u128 header_checksum(const struct native_header *header)
{
    return native_checksum((const uint8_t *)header + sizeof header->checksum,
                           sizeof *header - sizeof header->checksum);
}

bool native_header_is_intact(const struct native_header *header)
{
    return header->checksum == header_checksum(header);
}

static const char *request_fault(const struct native_header *header)
{
    bool registers = header->request.operation == NATIVE_REGISTER;
    if (registers != (header->request.number == 0) || registers != (header->request.session == 0)) {
        return "a request's number or session does not fit its operation";
    }
    return header->request.timestamp != 0 ? "recovery from an append-only file is not served"
                                          : NULL;
}

const char *native_header_fault(const struct native_header *header)
{
    if (!native_header_is_intact(header)) {
        return "a header's checksum is wrong: it is corrupt, or this is no TigerBeetle client";
    }
    if (header->protocol != 0) {
        return "a frame has an unknown protocol version";
    }
    if (header->size < NATIVE_HEADER_BYTES || header->size > NATIVE_FRAME_BYTES_MAX) {
        return "a frame's size is not from 256 bytes to 1 MiB";
    }
    if (header->command != NATIVE_PING && header->command != NATIVE_REQUEST) {
        return "a frame is neither a client's ping nor its request";
    }
    if (native_header_client(header) == 0) {
        return "a frame names no client";
    }
    if (header->command == NATIVE_PING) {
        return header->size != NATIVE_HEADER_BYTES ? "a ping has a body" : NULL;
    }
    return request_fault(header);
}

u128 native_header_client(const struct native_header *header)
{
    return header->command == NATIVE_PING ? header->ping.client : header->request.client;
}

bool native_body_is_intact(const struct native_header *header, const void *body)
{
    return header->body_checksum == native_checksum(body, header->size - NATIVE_HEADER_BYTES);
}

void native_frame_seal(struct native_header *header, uint32_t body_size)
{
    header->size = NATIVE_HEADER_BYTES + body_size;
    header->body_checksum = native_checksum(header + 1, body_size);
    header->checksum = header_checksum(header);
}

/* A client that once spoke to a cluster keeps its view, and ignores an eviction from an older one.
 * Echoing the view also never sends a client to another address. */
static void begin_answer(struct native_header *answer, const struct native_header *asked,
                         enum native_command command, uint32_t release)
{
    memset(answer, 0, sizeof *answer);
    answer->cluster = asked->cluster;
    answer->view = asked->view;
    answer->command = (uint8_t)command;
    answer->release = release;
}

void native_frame_pong(struct native_header *pong, const struct native_header *asked)
{
    begin_answer(pong, asked, NATIVE_PONG, NATIVE_RELEASE_NEWEST);
    pong->pong.ping_sent_ns = asked->ping.sent_ns;
    native_frame_seal(pong, 0);
}

void native_frame_eviction(struct native_header *eviction, const struct native_header *asked,
                           enum native_reason reason)
{
    begin_answer(eviction, asked, NATIVE_EVICTION, NATIVE_RELEASE_NEWEST);
    eviction->eviction.client = native_header_client(asked);
    eviction->eviction.reason = (uint8_t)reason;
    native_frame_seal(eviction, 0);
}

void native_frame_reply(struct native_header *reply, const struct native_header *asked,
                        uint32_t body_size, uint64_t timestamp)
{
    begin_answer(reply, asked, NATIVE_REPLY, asked->release);
    reply->reply.request_checksum = asked->checksum;
    reply->reply.context = asked->checksum;
    reply->reply.client = asked->request.client;
    /* A registration's commit number becomes the session number. Making it the same for everyone
     * leaves nothing for a restart to forget. */
    reply->reply.op = (uint64_t)asked->request.number + 1;
    reply->reply.commit = reply->reply.op;
    reply->reply.timestamp = timestamp;
    reply->reply.number = asked->request.number;
    reply->reply.operation = asked->request.operation;
    native_frame_seal(reply, body_size);
}
