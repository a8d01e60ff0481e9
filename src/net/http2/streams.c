#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "net/http2/session.h"

enum { BUCKET_BITS_MIN = 3 };

void http2_streams_init(struct http2 *http2)
{
    /* The peer chooses the ids, so it must not know where they land. */
    struct random random = {clock_monotonic_ns()};
    http2->hash_factor = (uint32_t)random_next(&random) | 1;
    http2->bucket_bits = BUCKET_BITS_MIN;
    http2->buckets = memory_allocate_zeroed(1U << BUCKET_BITS_MIN, sizeof *http2->buckets);
}

void http2_streams_release(struct http2 *http2)
{
    struct list *link;
    while ((link = list_pop_front(&http2->peer->requests)) != NULL) {
        http2_stream_close(http2, CONTAINER_OF(link, struct request, link));
    }
    free(http2->buckets);
}

/* Neighbouring ids get neighbouring buckets; only the start of each run is scattered. */
static struct request **bucket_of(const struct http2 *http2, uint32_t stream)
{
    uint32_t index = stream / 2;
    index += (index >> http2->bucket_bits) * http2->hash_factor >> (32 - http2->bucket_bits);
    return &http2->buckets[index & ((1U << http2->bucket_bits) - 1)];
}

static void insert(struct http2 *http2, struct request *request)
{
    struct request **bucket = bucket_of(http2, request->stream.id);
    request->stream.next_in_bucket = *bucket;
    *bucket = request;
}

static void grow(struct http2 *http2)
{
    struct request **old = http2->buckets;
    uint32_t old_count = 1U << http2->bucket_bits++;
    http2->buckets = memory_allocate_zeroed(2 * (size_t)old_count, sizeof *old);
    for (uint32_t i = 0; i < old_count; i++) {
        while (old[i] != NULL) {
            struct request *request = old[i];
            old[i] = request->stream.next_in_bucket;
            insert(http2, request);
        }
    }
    free(old);
}

struct request *http2_stream_open(struct http2 *http2, uint32_t stream)
{
    if (++http2->stream_count > 1U << http2->bucket_bits) {
        grow(http2);
    }
    struct request *request = request_create(http2->peer);
    request->stream.id = stream;
    insert(http2, request);
    return request;
}

static struct request **place_of(const struct http2 *http2, uint32_t stream)
{
    struct request **place = bucket_of(http2, stream);
    while (*place != NULL && (*place)->stream.id != stream) {
        place = &(*place)->stream.next_in_bucket;
    }
    return place;
}

struct request *http2_stream_find(const struct http2 *http2, uint32_t stream)
{
    return *place_of(http2, stream);
}

static void destroy(struct request *request)
{
    request_abandon(request);
    request_destroy(request);
}

void http2_stream_close(struct http2 *http2, struct request *request)
{
    struct request_stream *stream = &request->stream;
    *place_of(http2, stream->id) = stream->next_in_bucket;
    stream->id = 0;
    list_remove(&stream->waiting_link);
    http2->stream_count--;
    http2->untaken -= stream->untaken;
    if (http2->block.request == request) {
        http2->block.request = NULL;
    }
    if (request != http2->reading) {
        destroy(request);
    }
}

void http2_stream_reset(struct http2 *http2, struct request *request, uint32_t error_code)
{
    frame_add_number(http2_output(http2), NGHTTP2_RST_STREAM, request->stream.id, error_code);
    http2_stream_close(http2, request);
    http2_count_reset(http2);
}

void http2_stream_leave(struct http2 *http2)
{
    struct request *request = http2->reading;
    http2->reading = NULL;
    if (request != NULL && request->stream.id == 0) {
        destroy(request);
    }
}
