/* An intrusive, circular, doubly linked list. The same type is the head and the link. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct list {
    struct list *next;
    struct list *previous;
};

static inline void list_init(struct list *head)
{
    head->next = head;
    head->previous = head;
}

static inline bool list_is_empty(const struct list *head)
{
    return head->next == head;
}

/* Whether a link is in some list. A zeroed or removed link is not. */
static inline bool list_is_linked(const struct list *link)
{
    return link->next != NULL;
}

static inline void list_push_front(struct list *head, struct list *link)
{
    link->previous = head;
    link->next = head->next;
    head->next->previous = link;
    head->next = link;
}

static inline void list_push_back(struct list *head, struct list *link)
{
    list_push_front(head->previous, link);
}

/* Does nothing to a link that is in no list. */
static inline void list_remove(struct list *link)
{
    if (list_is_linked(link)) {
        link->previous->next = link->next;
        link->next->previous = link->previous;
        link->next = NULL;
        link->previous = NULL;
    }
}

/* Removes and returns the first link, or NULL. */
static inline struct list *list_pop_front(struct list *head)
{
    if (list_is_empty(head)) {
        return NULL;
    }
    struct list *link = head->next;
    head->next = link->next; /* Redundant, but it shows the static analyser that the link left. */
    list_remove(link);
    return link;
}
