/* What is remembered of each client, so that a request runs once however often, and on whatever
 * connection, it arrives: the number of its latest request, and the answer. No I/O. */
#pragma once

#include "api/native/frame.h"
#include "base/list.h"
#include "base/metrics.h"

/* How many clients are remembered after their last connection and request have ended. */
enum { NATIVE_ABSENT_CLIENTS_MAX = 65536 };

enum native_client_state {
    NATIVE_CLIENT_FRESH, /* Its latest request, if it has one, may run. */
    NATIVE_CLIENT_RUNNING,
    NATIVE_CLIENT_ANSWERED,
};

/* Read it freely; change it through the functions below. */
struct native_client {
    u128 id;
    u128 request_checksum;
    uint32_t request_number;
    enum native_client_state state;
    bool wrote;                   /* The latest request must never run a second time. */
    uint32_t holders;             /* Its connections and its running request. */
    struct native_header *answer; /* NULL once dropped. */
    struct list answer_link;
    struct list absent_link;
    struct native_job *job; /* The owner's record of the running request. */
};

/* Answers to reads and to writes each get half of the bound, so that large reads, which can run
 * again, never push out the answer to a write, which cannot. */
struct native_answers {
    struct list oldest_first;
    uint64_t bytes;
};

struct native_clients {
    void *by_id; /* A tree, since clients choose their own ids. Searched once a connection. */
    struct native_answers answers[2]; /* By `wrote`. */
    uint64_t answer_bytes_max;
    struct list absent;
    uint32_t absent_count;
    struct metric *remembered;
    struct metric *cached_bytes;
    struct metric *dropped;
};

/* What a request is, given what its client sent before. */
enum native_arrival {
    NATIVE_ARRIVAL_NEW,
    NATIVE_ARRIVAL_RUNNING,  /* A resend: the answer will come. */
    NATIVE_ARRIVAL_ANSWERED, /* A resend: send `answer` again. */
    NATIVE_ARRIVAL_DROPPED,  /* A resend of a write whose answer is no longer kept. */
    NATIVE_ARRIVAL_STALE,    /* Older, or not what its number stood for, or too early: ignore it. */
    NATIVE_ARRIVAL_COUNT,
};

/* `answer_bytes_max` is at least two frames of the largest size. */
void native_clients_init(struct native_clients *clients, uint64_t answer_bytes_max);

/* Once no client is held. */
void native_clients_release(struct native_clients *clients);

/* Finds a client or starts to remember it. It stays in place until it is let go. */
struct native_client *native_client_hold(struct native_clients *clients, u128 id);
void native_client_let_go(struct native_clients *clients, struct native_client *client);

enum native_arrival native_client_classify(const struct native_client *client,
                                           const struct native_header *request);

/* Starts a new request, which holds the client until one of the next two functions ends it. */
void native_client_begin(struct native_clients *clients, struct native_client *client,
                         const struct native_header *request, bool writes);

/* Takes ownership of the answer, a reply or an eviction, and may drop older ones. */
void native_client_answer(struct native_clients *clients, struct native_client *client,
                          struct native_header *answer);

/* Ends the request without an answer, so that a resend runs it. */
void native_client_withdraw(struct native_clients *clients, struct native_client *client);
