#include "gateway/queue.h"

#include <stdlib.h>

#include "base/memory.h"

struct queue_line {
    struct list turn;
    struct list calls;
};

void queue_init(struct queue *queue)
{
    *queue = (struct queue){0};
    list_init(&queue->turns);
}

void queue_release(struct queue *queue)
{
    for (uint32_t i = 0; i < queue->line_count; i++) {
        free(queue->lines[i]);
    }
    free(queue->lines);
}

/* Counts a call that is about to join its caller's line, and returns that line's list. */
static struct list *join(struct queue *queue, uint32_t caller)
{
    queue->lines = memory_reach(queue->lines, &queue->line_count, caller, sizeof *queue->lines);
    struct queue_line *line = queue->lines[caller];
    if (line == NULL) {
        line = queue->lines[caller] = memory_allocate_zeroed(1, sizeof *line);
        list_init(&line->calls);
    }
    if (!list_is_linked(&line->turn)) {
        list_push_back(&queue->turns, &line->turn);
    }
    queue->length++;
    return &line->calls;
}

void queue_push_back(struct queue *queue, struct gateway_call *call)
{
    list_push_back(join(queue, call->caller), &call->progress.link);
}

void queue_push_front(struct queue *queue, struct gateway_call *call)
{
    list_push_front(join(queue, call->caller), &call->progress.link);
}

struct gateway_call *queue_peek(const struct queue *queue)
{
    if (list_is_empty(&queue->turns)) {
        return NULL;
    }
    struct queue_line *line = CONTAINER_OF(queue->turns.next, struct queue_line, turn);
    return CONTAINER_OF(line->calls.next, struct gateway_call, progress.link);
}

void queue_pop(struct queue *queue)
{
    struct gateway_call *call = queue_peek(queue);
    list_push_back(&queue->turns, list_pop_front(&queue->turns));
    queue_remove(queue, call);
}

void queue_remove(struct queue *queue, struct gateway_call *call)
{
    if (!list_is_linked(&call->progress.link)) {
        return;
    }
    list_remove(&call->progress.link);
    queue->length--;
    struct queue_line *line = queue->lines[call->caller];
    if (list_is_empty(&line->calls)) {
        list_remove(&line->turn);
    }
}
