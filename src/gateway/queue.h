/* A lane's waiting calls. Each caller's stay in order and callers take turns, so a long backlog
 * from one delays another by at most one call. */
#pragma once

#include "gateway/call.h"

struct queue {
    struct list turns;         /* The callers that have calls waiting. */
    struct queue_line **lines; /* By caller; made on first use. */
    uint32_t line_count;
    uint32_t length;
};

void queue_init(struct queue *queue);
void queue_release(struct queue *queue);

void queue_push_back(struct queue *queue, struct gateway_call *call);

/* For a call that is being resent, so that it stays ahead of its caller's later ones. */
void queue_push_front(struct queue *queue, struct gateway_call *call);

/* The call whose turn it is, or NULL. */
struct gateway_call *queue_peek(const struct queue *queue);

/* Removes the call that queue_peek() gave, and passes the turn on. */
void queue_pop(struct queue *queue);

/* Does nothing to a call that is not queued. */
void queue_remove(struct queue *queue, struct gateway_call *call);
