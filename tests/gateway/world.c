#include "gateway/world.h"

#include <stdlib.h>

#include "base/memory.h"
#include "support/unit.h"

static struct world_transfer *transfer_at(struct world *world, u128 id)
{
    assert_true(id < WORLD_IDS);
    return &world->transfers[id];
}

static uint32_t create_one(struct world *world, const struct ledger_transfer *event,
                           uint64_t *timestamp)
{
    struct world_transfer *known = transfer_at(world, event->id);
    if (known->stored.id != 0) {
        if (known->stored.flags != event->flags) {
            return TRANSFER_EXISTS_WITH_DIFFERENT_FLAGS;
        }
        if (known->stored.amount != event->amount) {
            return TRANSFER_EXISTS_WITH_DIFFERENT_AMOUNT;
        }
        *timestamp = known->stored.timestamp;
        return TRANSFER_EXISTS;
    }
    if (known->id_failed) {
        return TRANSFER_ID_ALREADY_FAILED;
    }
    if (event->amount == WORLD_TOO_MUCH) {
        known->id_failed = true;
        return TRANSFER_EXCEEDS_CREDITS;
    }
    known->stored = *event;
    known->stored.timestamp = *timestamp;
    return LEDGER_CREATED;
}

static void create_all(struct world *world, struct ledger_request *request)
{
    const struct ledger_transfer *events = request->events;
    struct ledger_create_result *results = request->results;
    uint32_t chain = 0;
    bool broken = false;
    for (uint32_t i = 0; i < request->event_count; i++) {
        bool linked = (events[i].flags & TRANSFER_LINKED) != 0;
        transfer_at(world, events[i].id)->times_executed++;
        results[i] = (struct ledger_create_result){.timestamp = ++world->timestamp};
        if (linked && i + 1 == request->event_count) {
            results[i].status = TRANSFER_LINKED_EVENT_CHAIN_OPEN;
        } else if (broken) {
            results[i].status = TRANSFER_LINKED_EVENT_FAILED;
        } else if (((events[i].flags ^ events[0].flags) & TRANSFER_IMPORTED) != 0) {
            results[i].status = TRANSFER_IMPORTED_EVENT_EXPECTED;
        } else {
            results[i].status = create_one(world, &events[i], &results[i].timestamp);
        }
        if (results[i].status != LEDGER_CREATED && !broken) {
            broken = true;
            for (uint32_t undone = chain; undone < i; undone++) {
                results[undone].status = TRANSFER_LINKED_EVENT_FAILED;
                transfer_at(world, events[undone].id)->stored.id = 0;
            }
        }
        if (!linked) {
            chain = i + 1;
            broken = false;
        }
    }
    request->result_count = request->event_count;
}

/* There are no accounts, and a query finds nothing. */
static void apply(struct world *world, struct ledger_request *request)
{
    request->result_count = 0;
    if (request->operation == LEDGER_CREATE_TRANSFERS) {
        create_all(world, request);
    } else if (request->operation == LEDGER_LOOKUP_TRANSFERS) {
        const u128 *ids = request->events;
        struct ledger_transfer *results = request->results;
        for (uint32_t i = 0; i < request->event_count; i++) {
            if (transfer_at(world, ids[i])->stored.id != 0) {
                results[request->result_count++] = transfer_at(world, ids[i])->stored;
            }
        }
    }
}

static void want_step(void *context)
{
    struct world *world = context;
    world->step_wanted = true;
}

static struct world_session *session_of(struct ledger_session *base)
{
    return CONTAINER_OF(base, struct world_session, base);
}

static int lane_of(const struct world_session *session)
{
    return session == session->world->sessions[WORLD_INTERACTIVE] ? WORLD_INTERACTIVE : WORLD_BULK;
}

static struct ledger_session *session_open(struct ledger *ledger, ledger_wake *wake, void *context)
{
    (void)wake;
    (void)context;
    struct world *world = CONTAINER_OF(ledger, struct world, ledger);
    /* With both lanes down, the one whose cooldown ends first is the one that is asking. */
    int lane = world->sessions[0] != NULL ||
               (world->sessions[1] == NULL && world->opened_ns[1] < world->opened_ns[0] &&
                world->now_ns < world->opened_ns[0] + NS_PER_S);
    assert_null(world->sessions[lane]);
    assert_true(world->opened[lane]++ == 0 || world->now_ns >= world->opened_ns[lane] + NS_PER_S);
    world->opened_ns[lane] = world->now_ns;

    struct world_session *session = memory_allocate_zeroed(1, sizeof *session);
    session->base.methods = ledger->methods;
    session->world = world;
    list_init(&session->sent);
    list_init(&session->finished);
    world->sessions[lane] = session;
    if (world->sessions_connect) {
        world_connect(world, lane);
    }
    return &session->base;
}

static struct ledger_session_status session_status(struct ledger_session *base)
{
    return session_of(base)->status;
}

static void submit(struct ledger_session *base, struct ledger_request *request)
{
    struct world_session *session = session_of(base);
    assert_true(session->status.batch_max > 0);
    assert_true(request->event_count <=
                ledger_events_max(request->operation, session->status.batch_max));
    request->cause = NULL;
    if (session->evicted_silently) {
        world_evict(session->world, lane_of(session), 0);
    }
    if (session->status.state == LEDGER_SESSION_DEAD) {
        request->reply = LEDGER_NOT_SENT;
        list_push_back(&session->finished, &request->link);
        want_step(session->world);
        return;
    }
    session->world->requests[lane_of(session)] += request->operation != LEDGER_LOOKUP_ACCOUNTS;
    list_push_back(&session->sent, &request->link);
}

static struct ledger_request *collect(struct ledger_session *base)
{
    struct list *link = list_pop_front(&session_of(base)->finished);
    return link != NULL ? CONTAINER_OF(link, struct ledger_request, link) : NULL;
}

static void session_close(struct ledger_session *base)
{
    struct world_session *session = session_of(base);
    struct world *world = session->world;
    assert_true(session->status.state == LEDGER_SESSION_DEAD || world->gateway == NULL);
    world->sessions[lane_of(session)] = NULL;
    free(session);
}

struct world *world_create(struct gateway_limits limits, uint32_t batch_max)
{
    static const struct ledger_methods methods = {
        session_open, session_status, submit, collect, session_close, NULL,
    };
    struct world *world = memory_allocate_zeroed(1, sizeof *world);
    world->ledger.methods = &methods;
    world->now_ns = 1000 * NS_PER_S;
    world->batch_max = batch_max;
    world->sessions_connect = true;
    world->step_wanted = true;
#define DEFAULT(field, value) limits.field = limits.field > 0 ? limits.field : (value)
    DEFAULT(calls_max, 16384);
    DEFAULT(bytes_max, 128 << 20);
    DEFAULT(write_deadline_ns, 10 * NS_PER_S);
    DEFAULT(read_deadline_ns, 1500 * NS_PER_MS);
    DEFAULT(lookup_chunk, 500);
    struct gateway_host host = {want_step, want_step, world, 1};
    world->gateway = gateway_create(&world->ledger, &limits, &host);
    world_pass(world, 0);
    return world;
}

void world_destroy(struct world *world)
{
    struct gateway *gateway = world->gateway;
    world->gateway = NULL;
    gateway_destroy(gateway);
    free(world);
}

void world_pass(struct world *world, uint64_t duration_ns)
{
    uint64_t end_ns = world->now_ns + duration_ns;
    unsigned steps_at_this_time = 0;
    while (world->step_wanted || world->next_step_ns <= end_ns) {
        if (!world->step_wanted && world->next_step_ns > world->now_ns) {
            world->now_ns = world->next_step_ns;
            steps_at_this_time = 0;
        }
        assert_true(++steps_at_this_time < 100); /* Or the real loop would spin. */
        world->step_wanted = false;
        world->next_step_ns = gateway_step(world->gateway, world->now_ns);
    }
    world->now_ns = end_ns;
}

void world_connect(struct world *world, int lane)
{
    struct world_session *session = world->sessions[lane];
    if (session != NULL && session->status.state == LEDGER_SESSION_CONNECTING) {
        session->status =
            (struct ledger_session_status){LEDGER_SESSION_READY, world->batch_max, NULL};
        want_step(world);
    }
}

struct ledger_request *world_oldest(struct world *world, int lane)
{
    struct world_session *session = world->sessions[lane];
    if (session == NULL || list_is_empty(&session->sent)) {
        return NULL;
    }
    return CONTAINER_OF(session->sent.next, struct ledger_request, link);
}

void world_reply(struct world *world, int lane, enum ledger_reply reply)
{
    struct ledger_request *request = world_oldest(world, lane);
    assert_non_null(request);
    if (reply == LEDGER_ANSWERED) {
        apply(world, request);
    }
    request->reply = reply;
    request->cause = reply == LEDGER_REFUSED ? "the disk is full" : NULL;
    list_remove(&request->link);
    list_push_back(&world->sessions[lane]->finished, &request->link);
    want_step(world);
}

void world_answer_all(struct world *world)
{
    for (world_pass(world, 0);; world_pass(world, 0)) {
        int lane = world_oldest(world, WORLD_INTERACTIVE) != NULL ? WORLD_INTERACTIVE : WORLD_BULK;
        if (world_oldest(world, lane) == NULL) {
            return;
        }
        world_reply(world, lane, LEDGER_ANSWERED);
    }
}

void world_evict(struct world *world, int lane, uint32_t applied)
{
    struct world_session *session = world->sessions[lane];
    struct ledger_request *request;
    for (uint32_t i = 0; (request = world_oldest(world, lane)) != NULL; i++) {
        if (i < applied) {
            apply(world, request);
        }
        world_reply(world, lane, LEDGER_LOST);
    }
    session->status.state = LEDGER_SESSION_DEAD;
    session->status.cause = "evicted";
    session->evicted_silently = false;
    want_step(world);
}
