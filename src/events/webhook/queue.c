#include "events/webhook/queue.h"

#include <search.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"

static int compare_keys(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void webhook_queue_init(struct webhook_queue *queue)
{
    *queue = (struct webhook_queue){0};
    list_init(&queue->lines);
    list_init(&queue->ready);
    list_init(&queue->retries);
    list_init(&queue->unstored);
}

static struct webhook_line *add_line(struct webhook_queue *queue, const char *key, bool is_retry)
{
    size_t size = strlen(key) + 1;
    struct webhook_line *line = memory_allocate(sizeof *line + size);
    *line = (struct webhook_line){.queue = queue, .is_retry = is_retry};
    line->key = memcpy(line->bytes, key, size);
    list_init(&line->deliveries);
    list_push_back(&queue->lines, &line->link);
    list_push_back(is_retry ? &queue->retries : &queue->ready, &line->turn);
    ASSERT(tsearch(line, &queue->index, compare_keys) != NULL);
    return line;
}

void webhook_queue_add(struct webhook_queue *queue, const struct event *event, int64_t attempts,
                       bool stored)
{
    struct webhook_line **found = tfind(&event->key, &queue->index, compare_keys);
    struct webhook_line *line = found != NULL ? *found : add_line(queue, event->key, attempts > 0);
    size_t type_size = strlen(event->type) + 1;
    struct webhook_delivery *delivery =
        memory_allocate(sizeof *delivery + UUID_BYTES + type_size + event->payload_size + 1);
    *delivery = (struct webhook_delivery){
        .event = *event, .attempts = attempts, .added_ns = clock_monotonic_ns(), .line = line};
    uint8_t *bytes = delivery->bytes;
    delivery->event.key = line->key;
    delivery->event.id = memcpy(bytes, event->id, UUID_BYTES);
    delivery->event.type = memcpy(bytes + UUID_BYTES, event->type, type_size);
    delivery->event.payload =
        memcpy(bytes + UUID_BYTES + type_size, event->payload, event->payload_size + 1);
    list_push_back(&line->deliveries, &delivery->link);
    if (stored) {
        line->has_rows = true;
    } else {
        list_push_back(&queue->unstored, &delivery->unstored);
    }
    queue->count++;
    queue->payload_bytes += event->payload_size;
}

struct webhook_delivery *webhook_line_first(const struct webhook_line *line)
{
    return CONTAINER_OF(line->deliveries.next, struct webhook_delivery, link);
}

struct webhook_delivery *webhook_line_last(const struct webhook_line *line)
{
    return CONTAINER_OF(line->deliveries.previous, struct webhook_delivery, link);
}

bool webhook_queue_remove(struct webhook_delivery *delivery)
{
    struct webhook_line *line = delivery->line;
    struct webhook_queue *queue = line->queue;
    queue->count--;
    queue->payload_bytes -= delivery->event.payload_size;
    list_remove(&delivery->link);
    list_remove(&delivery->unstored);
    free(delivery);
    if (!list_is_empty(&line->deliveries)) {
        return true;
    }
    tdelete(line, &queue->index, compare_keys);
    list_remove(&line->link);
    list_remove(&line->turn);
    free(line);
    return false;
}
