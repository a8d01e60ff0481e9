/* Whatever a server sends, the load generator reads it safely and ends each call exactly once. */
#include <stdlib.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/memory.h"
#include "cli/bench/codec.h"
#include "cli/bench/remote.h"

enum { CALLS = 3 };

static void count_answer(void *context, struct bench_call *call, const struct bench_answer *answer)
{
    (void)context;
    ASSERT(answer->reply == BENCH_ANSWERED || answer->code != NULL);
    call->number++;
}

static void converse(const char *gateway, enum ledger_operation operation, const uint8_t *bytes,
                     size_t size)
{
    static const u128 events[LEDGER_RECORD_BYTES / sizeof(u128)] = {1};
    static const uint8_t empty_settings[9] = {[3] = 4};
    const struct settings settings = {.gateway = gateway, .token = "token"};
    struct loop loop;
    loop_init(&loop);
    struct bench_target *target = bench_remote_open(
        &loop, &(struct bench_target_options){&settings, 1, CALLS, 0}, &(struct error){0});
    target->answered = count_answer;

    /* A socket pair stands in for dialling. */
    struct bench_remote *remote = CONTAINER_OF(target, struct bench_remote, target);
    struct bench_link *link = remote->opening = &remote->links[0];
    int ends[2];
    ASSERT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    connection_open(&remote->group, ends[0]);
    remote->group.handlers->received(link, empty_settings,
                                     remote->protocol == &bench_grpc ? sizeof empty_settings : 0);

    struct bench_call calls[CALLS] = {0};
    size_t sent = 0;
    while (bench_target_has_room(target)) {
        bench_target_send(target, &calls[sent++],
                          &(struct bench_question){operation, 1, events, false, false});
    }
    if (remote->protocol->receive(link, bytes, size / 2)) {
        remote->protocol->receive(link, bytes + size / 2, size - size / 2);
    }
    target->methods->close(target);
    ASSERT(sent > 0);
    for (size_t i = 0; i < sent; i++) {
        ASSERT(calls[i].number == 1);
    }
    close(ends[1]);
    loop_finish(&loop);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const enum ledger_operation operations[] = {
        LEDGER_CREATE_TRANSFERS, LEDGER_LOOKUP_ACCOUNTS, LEDGER_QUERY_TRANSFERS};
    struct buffer results = {0};
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        bench_protobuf_decode(operations[i], bytes, size, &results);
        bench_json_decode(operations[i], bytes, size, &results);
    }
    buffer_release(&results);
    converse("grpc://127.0.0.1:1", LEDGER_CREATE_TRANSFERS, bytes, size);
    converse("http://127.0.0.1:1", LEDGER_LOOKUP_ACCOUNTS, bytes, size);
    return 0;
}
