/* Load on the official client, as an application without a gateway would use it: each call is one
 * packet, which the library merges with others that wait on the same session. */
#include <stdlib.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "cli/bench/target.h"
#include "cli/cluster.h"

#define REOPEN_PAUSE_NS NS_PER_S

struct seat {
    struct bench_carrier carrier;
    struct direct *direct;
    struct ledger_session *session; /* NULL between a death and the reopening. */
    struct list packets;
    uint64_t reopen_ns;
};

struct direct {
    struct bench_target target;
    struct ledger *ledger;
    uv_async_t wake;
    uint32_t calls_each;
    struct buffer results;
    struct seat seats[];
};

/* The events follow it, then room for the results. */
struct packet {
    struct ledger_request request;
    struct list link;
    struct bench_call *call; /* NULL once abandoned. */
};

static void send_call(struct bench_call *call, const struct bench_question *question)
{
    struct seat *seat = CONTAINER_OF(call->carrier, struct seat, carrier);
    const struct ledger_operation_schema *schema = &ledger_operations[question->operation];
    size_t event_bytes = (size_t)question->event_count * schema->event_size;
    size_t results =
        ledger_results_max(question->operation, question->events, question->event_count);
    struct packet *packet =
        memory_allocate(sizeof *packet + event_bytes + results * schema->result_size);
    memcpy(packet + 1, question->events, event_bytes);
    packet->request = (struct ledger_request){
        .operation = question->operation,
        .event_count = question->event_count,
        .events = packet + 1,
        .results = (uint8_t *)(packet + 1) + event_bytes,
    };
    packet->call = call;
    call->ticket = packet;
    list_push_back(&seat->packets, &packet->link);
    seat->session->methods->submit(seat->session, &packet->request);
}

/* The library cannot cancel, so the packet keeps its room on the session. */
static void abandon(struct bench_call *call)
{
    ((struct packet *)call->ticket)->call = NULL;
}

/* A run's chains never share ids, so `exists` on the first leg speaks for the whole chain. The
 * audit checks that it did. */
static void judge_chains(const struct ledger_request *request, struct gateway_create_result *judged)
{
    const struct ledger_create_result *results = request->results;
    const struct ledger_transfer *transfers = request->events;
    bool are_transfers = request->operation == LEDGER_CREATE_TRANSFERS;
    uint32_t exists = are_transfers ? TRANSFER_EXISTS : ACCOUNT_EXISTS;
    uint32_t first = 0;
    for (uint32_t i = 0; i < request->result_count; i++) {
        judged[i] = (struct gateway_create_result){
            .outcome = results[i].status == LEDGER_CREATED ? GATEWAY_CREATED
                       : results[first].status == exists   ? GATEWAY_EXISTS
                                                           : GATEWAY_FAILED,
        };
        if (!are_transfers || (transfers[i].flags & TRANSFER_LINKED) == 0) {
            first = i + 1;
        }
    }
}

/* The ledger leaves out what it does not have. */
static void spread_records(const struct ledger_request *request, struct ledger_account *spread)
{
    const u128 *ids = request->events;
    const struct ledger_account *found = request->results;
    const struct ledger_account *end = found + request->result_count;
    for (uint32_t i = 0; i < request->event_count; i++) {
        spread[i] = found < end && found->id == ids[i] ? *found++ : (struct ledger_account){0};
    }
}

static struct bench_answer read_answer(const struct ledger_request *request, struct buffer *scratch)
{
    struct bench_answer answer = {.detail = request->cause};
    enum ledger_kind kind = ledger_operations[request->operation].kind;
    void *results = buffer_reserve(scratch, (size_t)request->event_count * LEDGER_RECORD_BYTES);
    if (request->reply != LEDGER_ANSWERED) {
        answer.reply = request->reply == LEDGER_LOST ? BENCH_UNANSWERED : BENCH_REFUSED;
        answer.code = request->reply == LEDGER_REFUSED ? "client_refused" : "session_lost";
        return answer;
    }
    if (kind == LEDGER_CREATE) {
        judge_chains(request, results);
    } else if (kind == LEDGER_LOOKUP) {
        spread_records(request, results);
    }
    answer.result_count = kind == LEDGER_LOOKUP ? request->event_count : request->result_count;
    answer.results = kind == LEDGER_QUERY ? request->results : results;
    return answer;
}

static void serve_seat(struct seat *seat)
{
    struct direct *direct = seat->direct;
    const struct ledger_methods *methods = seat->session->methods;
    struct ledger_request *request;
    while ((request = methods->collect(seat->session)) != NULL) {
        struct packet *packet = CONTAINER_OF(request, struct packet, request);
        struct bench_answer answer = read_answer(request, &direct->results);
        list_remove(&packet->link);
        bench_carrier_finish(&direct->target, &seat->carrier, packet->call, &answer);
        free(packet);
    }
    struct ledger_session_status status = methods->session_status(seat->session);
    if (status.state == LEDGER_SESSION_READY) {
        direct->target.batch_max = status.batch_max;
        bench_carrier_limit(&direct->target, &seat->carrier, direct->calls_each);
    } else if (status.state == LEDGER_SESSION_DEAD) {
        error_set(&direct->target.trouble, "%s", status.cause);
        bench_carrier_limit(&direct->target, &seat->carrier, 0);
        if (seat->carrier.calls == 0) {
            methods->session_close(seat->session);
            seat->session = NULL;
            seat->reopen_ns = clock_monotonic_ns() + REOPEN_PAUSE_NS;
        }
    }
}

static void on_wake(uv_async_t *handle)
{
    struct direct *direct = CONTAINER_OF(handle, struct direct, wake);
    for (uint32_t i = 0; i < direct->target.carriers; i++) {
        if (direct->seats[i].session != NULL) {
            serve_seat(&direct->seats[i]);
        }
    }
}

static void wake(void *handle)
{
    uv_async_send(handle);
}

static void tend(struct bench_target *target, uint64_t now_ns)
{
    struct direct *direct = CONTAINER_OF(target, struct direct, target);
    for (struct seat *seat = direct->seats; seat < direct->seats + target->carriers; seat++) {
        if (seat->session == NULL && now_ns >= seat->reopen_ns) {
            seat->session =
                direct->ledger->methods->session_open(direct->ledger, wake, &direct->wake);
        }
    }
}

static void on_closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct direct, wake));
}

static void close_target(struct bench_target *target)
{
    struct direct *direct = CONTAINER_OF(target, struct direct, target);
    for (struct seat *seat = direct->seats; seat < direct->seats + target->carriers; seat++) {
        if (seat->session != NULL) {
            seat->session->methods->session_close(seat->session);
        }
        for (struct list *link = seat->packets.next; link != &seat->packets;) {
            struct packet *packet = CONTAINER_OF(link, struct packet, link);
            link = link->next;
            free(packet);
        }
    }
    direct->ledger->methods->close(direct->ledger);
    buffer_release(&direct->results);
    uv_close((uv_handle_t *)&direct->wake, on_closed);
}

struct bench_target *bench_direct_open(struct loop *loop,
                                       const struct bench_target_options *options,
                                       struct error *error)
{
    static const struct bench_target_methods methods = {send_call, abandon, tend, close_target};
    struct ledger *ledger = cluster_open(options->settings, error);
    if (ledger == NULL) {
        return NULL;
    }
    struct direct *direct =
        memory_allocate_zeroed(1, sizeof *direct + options->carriers * sizeof(struct seat));
    direct->target =
        (struct bench_target){.methods = &methods, .loop = loop, .carriers = options->carriers};
    list_init(&direct->target.roomy);
    error_set(&direct->target.trouble,
              "no answer from %s; check the addresses, the cluster id, and that the replicas have "
              "connections to spare (32 each, or 8 with --development)",
              options->settings->tb_addresses);
    direct->ledger = ledger;
    direct->calls_each = options->calls_each;
    uv_async_init(&loop->uv, &direct->wake, on_wake);
    for (uint32_t i = 0; i < options->carriers; i++) {
        direct->seats[i].direct = direct;
        list_init(&direct->seats[i].packets);
    }
    return &direct->target;
}
