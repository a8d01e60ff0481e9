#include "api/native/clients.h"

#include <search.h>
#include <stdlib.h>

#include "base/assert.h"
#include "base/memory.h"

_Static_assert(offsetof(struct native_client, id) == 0, "a client is its own key");

void native_clients_init(struct native_clients *clients, uint64_t answer_bytes_max)
{
    ASSERT(answer_bytes_max / 2 >= NATIVE_FRAME_BYTES_MAX);
    *clients = (struct native_clients){
        .answer_bytes_max = answer_bytes_max,
        .remembered = metrics_gauge("lastro_native_clients_remembered",
                                    "Native clients known, connected or not.", NULL),
        .cached_bytes = metrics_gauge("lastro_native_cached_reply_bytes",
                                      "Bytes of replies kept for resends.", NULL),
        .dropped = metrics_counter("lastro_native_replies_dropped_total",
                                   "Kept replies that were dropped to make room.", NULL),
    };
    list_init(&clients->answers[false].oldest_first);
    list_init(&clients->answers[true].oldest_first);
    list_init(&clients->absent);
}

static void drop_answer(struct native_clients *clients, struct native_client *client)
{
    if (client->answer != NULL) {
        clients->answers[client->wrote].bytes -= client->answer->size;
        metric_add(clients->cached_bytes, -(int64_t)client->answer->size);
        list_remove(&client->answer_link);
        free(client->answer);
        client->answer = NULL;
    }
}

static void forget_longest_absent(struct native_clients *clients)
{
    struct native_client *client =
        CONTAINER_OF(list_pop_front(&clients->absent), struct native_client, absent_link);
    clients->absent_count--;
    drop_answer(clients, client);
    tdelete(client, &clients->by_id, u128_compare);
    metric_add(clients->remembered, -1);
    free(client);
}

void native_clients_release(struct native_clients *clients)
{
    while (clients->absent_count > 0) {
        forget_longest_absent(clients);
    }
    ASSERT(clients->by_id == NULL);
}

struct native_client *native_client_hold(struct native_clients *clients, u128 id)
{
    struct native_client **found = tfind(&id, &clients->by_id, u128_compare);
    struct native_client *client = found != NULL ? *found : NULL;
    if (client == NULL) {
        client = memory_allocate_zeroed(1, sizeof *client);
        client->id = id;
        ASSERT(tsearch(client, &clients->by_id, u128_compare) != NULL);
        metric_add(clients->remembered, 1);
    } else if (client->holders == 0) {
        list_remove(&client->absent_link);
        clients->absent_count--;
    }
    client->holders++;
    return client;
}

void native_client_let_go(struct native_clients *clients, struct native_client *client)
{
    if (--client->holders == 0) {
        list_push_back(&clients->absent, &client->absent_link);
        if (++clients->absent_count > NATIVE_ABSENT_CLIENTS_MAX) {
            forget_longest_absent(clients);
        }
    }
}

/* Numbers may skip, and need not start at a registration: the requests between were answered by
 * another lastro, or by this one before a restart. */
enum native_arrival native_client_classify(const struct native_client *client,
                                           const struct native_header *request)
{
    if (request->request.number < client->request_number) {
        return NATIVE_ARRIVAL_STALE;
    }
    if (client->state == NATIVE_CLIENT_FRESH) {
        return NATIVE_ARRIVAL_NEW;
    }
    if (request->request.number > client->request_number) {
        return client->state == NATIVE_CLIENT_RUNNING ? NATIVE_ARRIVAL_STALE : NATIVE_ARRIVAL_NEW;
    }
    if (request->checksum != client->request_checksum) {
        return NATIVE_ARRIVAL_STALE;
    }
    if (client->state == NATIVE_CLIENT_RUNNING) {
        return NATIVE_ARRIVAL_RUNNING;
    }
    if (client->answer != NULL) {
        return NATIVE_ARRIVAL_ANSWERED;
    }
    return client->wrote ? NATIVE_ARRIVAL_DROPPED : NATIVE_ARRIVAL_NEW;
}

void native_client_begin(struct native_clients *clients, struct native_client *client,
                         const struct native_header *request, bool writes)
{
    ASSERT(native_client_classify(client, request) == NATIVE_ARRIVAL_NEW);
    drop_answer(clients, client);
    client->request_number = request->request.number;
    client->request_checksum = request->checksum;
    client->state = NATIVE_CLIENT_RUNNING;
    client->wrote = writes;
    client->holders++;
}

void native_client_answer(struct native_clients *clients, struct native_client *client,
                          struct native_header *answer)
{
    ASSERT(client->state == NATIVE_CLIENT_RUNNING);
    struct native_answers *answers = &clients->answers[client->wrote];
    while (answers->bytes + answer->size > clients->answer_bytes_max / 2) {
        drop_answer(clients,
                    CONTAINER_OF(answers->oldest_first.next, struct native_client, answer_link));
        metric_add(clients->dropped, 1);
    }
    client->state = NATIVE_CLIENT_ANSWERED;
    client->answer = answer;
    list_push_back(&answers->oldest_first, &client->answer_link);
    answers->bytes += answer->size;
    metric_add(clients->cached_bytes, answer->size);
    native_client_let_go(clients, client);
}

void native_client_withdraw(struct native_clients *clients, struct native_client *client)
{
    ASSERT(client->state == NATIVE_CLIENT_RUNNING);
    client->state = NATIVE_CLIENT_FRESH;
    native_client_let_go(clients, client);
}
