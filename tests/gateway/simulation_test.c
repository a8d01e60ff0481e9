/* Random callers against random faults. Every call gets one answer, in time, and the ledger bears
 * that answer out, then and at the end. SEED=N replays one run. */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "gateway/world.h"
#include "support/unit.h"

enum { SEEDS = 500, ACTIONS = 3000, CALLS_MAX = 1500, EVENTS_MAX = 10, BATCH_MAX = 24 };

struct caller {
    struct gateway_call call;
    struct ledger_transfer transfers[EVENTS_MAX];
    u128 ids[4 * EVENTS_MAX];
    bool stored_before[4 * EVENTS_MAX];
    struct ledger_query_filter filter;
    struct gateway_create_result verdicts[EVENTS_MAX];
    uint64_t due_ns;
    bool fresh;    /* No other call has its ids. */
    bool flawless; /* Fresh, and nothing of its own can make it fail. */
    bool over;
    bool cancelled;
};

static struct world *world;
static struct random dice;
static struct caller *callers;
static uint32_t caller_count;
static uint32_t last_id;
static unsigned long seed;
static struct {
    unsigned outcomes[GATEWAY_OUTCOME_COUNT], errors[GATEWAY_ERROR_COUNT], resent, long_replays;
} reached;

static uint32_t roll(uint32_t sides)
{
    return (uint32_t)random_below(&dice, sides);
}

static bool chain_is_stored(const struct ledger_transfer *legs, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct ledger_transfer *stored = &world->transfers[legs[i].id].stored;
        if (stored->id == 0 || stored->flags != legs[i].flags || stored->amount != legs[i].amount ||
            stored->timestamp != world->transfers[legs[0].id].stored.timestamp + i) {
            return false;
        }
    }
    return (legs[count - 1].flags & TRANSFER_LINKED) == 0;
}

static void check_verdicts(const struct caller *caller)
{
    uint32_t first = 0;
    for (uint32_t i = 0; i < caller->call.event_count; i++) {
        const struct ledger_transfer *leg = &caller->transfers[i];
        const struct gateway_create_result *verdict = &caller->verdicts[i];
        enum gateway_outcome outcome = verdict->outcome;
        bool applied = outcome == GATEWAY_CREATED || outcome == GATEWAY_EXISTS;
        assert_int_equal(outcome, caller->verdicts[first].outcome);
        assert_int_equal(verdict->reason == NULL, applied);
        assert_int_equal(verdict->timestamp,
                         applied ? world->transfers[leg->id].stored.timestamp : 0);
        assert_false(caller->flawless && outcome == GATEWAY_FAILED);
        assert_false(caller->flawless && outcome == GATEWAY_EXISTS && !caller->call.resent);
        if ((leg->flags & TRANSFER_LINKED) == 0 || i + 1 == caller->call.event_count) {
            if (outcome != GATEWAY_UNKNOWN) {
                assert_int_equal(applied,
                                 chain_is_stored(&caller->transfers[first], i + 1 - first));
            }
            reached.long_replays += outcome == GATEWAY_EXISTS && i > first;
            first = i + 1;
        }
    }
}

static void check_lookup(const struct caller *caller)
{
    const struct ledger_transfer *found = caller->call.results;
    for (uint32_t i = 0; i < caller->call.event_count; i++) {
        if (found[i].id == 0) {
            assert_false(caller->stored_before[i]);
        } else {
            assert_memory_equal(&found[i], &world->transfers[caller->ids[i]].stored, sizeof *found);
        }
    }
}

static void maybe_cancel(void)
{
    struct caller *caller =
        &callers[caller_count - 1 - roll(caller_count < 20 ? caller_count : 20)];
    if (!caller->over) {
        gateway_cancel(world->gateway, &caller->call);
        caller->over = caller->cancelled = true;
    }
}

static void on_done(struct gateway_call *call)
{
    struct caller *caller = CONTAINER_OF(call, struct caller, call);
    assert_false(caller->over);
    assert_true(world->now_ns <= caller->due_ns);
    caller->over = true;
    reached.errors[call->error]++;
    reached.resent += call->resent;
    if (call->error != GATEWAY_OK || call->raw) {
        assert_true(call->error == GATEWAY_OK || !call->raw || call->event_count > BATCH_MAX / 4);
    } else if (call->operation == LEDGER_CREATE_TRANSFERS) {
        assert_int_equal(call->result_count, call->event_count);
        memcpy(caller->verdicts, call->results, call->event_count * sizeof *caller->verdicts);
        reached.outcomes[caller->verdicts[0].outcome]++;
        check_verdicts(caller);
    } else if (call->operation == LEDGER_LOOKUP_TRANSFERS) {
        assert_int_equal(call->result_count, call->event_count);
        check_lookup(caller);
    }
    if (roll(50) == 0) {
        maybe_cancel();
    }
}

static void make_fresh_write(struct caller *caller)
{
    uint32_t count = caller->call.event_count = 1 + roll(roll(2) == 0 ? 1 : EVENTS_MAX);
    uint16_t imported = roll(10) == 0 ? TRANSFER_IMPORTED : 0;
    for (uint32_t i = 0; i < count; i++) {
        uint16_t linked = i + 1 < count && roll(2) == 0 ? TRANSFER_LINKED : 0;
        caller->transfers[i] = (struct ledger_transfer){
            .id = ++last_id, .amount = 1 + roll(9), .flags = linked | imported};
    }
    caller->fresh = true;
    caller->flawless = roll(4) > 0;
    if (!caller->flawless && roll(2) == 0) {
        caller->transfers[count - 1].flags |= TRANSFER_LINKED;
    } else if (!caller->flawless) {
        caller->transfers[roll(count)].amount = WORLD_TOO_MUCH;
    }
}

/* An earlier write again, as it was or with one leg changed. */
static bool make_replay(struct caller *caller)
{
    struct caller *earlier = &callers[roll(caller_count)];
    if (earlier == caller || earlier->call.operation != LEDGER_CREATE_TRANSFERS) {
        return false;
    }
    earlier->fresh = earlier->flawless = false;
    uint32_t count = caller->call.event_count = earlier->call.event_count;
    memcpy(caller->transfers, earlier->transfers, sizeof caller->transfers);
    struct ledger_transfer *leg = &caller->transfers[roll(count)];
    switch (roll(6)) {
    case 0:
        leg->id = ++last_id;
        break;
    case 1:
        leg->amount += 100;
        break;
    case 2:
        *leg = (leg->flags & TRANSFER_IMPORTED) != 0 ? *leg : caller->transfers[roll(count)];
        break;
    default:
        break;
    }
    return true;
}

static void make_read(struct caller *caller)
{
    struct gateway_call *call = &caller->call;
    if (roll(5) == 0) {
        caller->filter.limit = 1 + roll(LEDGER_BATCH_MAX);
        call->operation = LEDGER_QUERY_TRANSFERS;
        call->events = &caller->filter;
        call->event_count = 1;
        return;
    }
    call->operation = LEDGER_LOOKUP_TRANSFERS;
    call->events = caller->ids;
    call->event_count = roll(COUNT_OF(caller->ids) + 1);
    call->allow_chunks = !call->raw && roll(2) == 0;
    for (uint32_t i = 0; i < call->event_count; i++) {
        caller->ids[i] = roll(last_id + 3);
        caller->stored_before[i] = world->transfers[caller->ids[i]].stored.id != 0;
    }
}

static void start_call(void)
{
    struct caller *caller = &callers[caller_count++];
    caller->call = (struct gateway_call){
        .operation = LEDGER_CREATE_TRANSFERS,
        .events = caller->transfers,
        .caller = roll(5),
        .timeout_ns = roll(2) == 0 ? 0 : 1 + roll(roll(2) == 0 ? 20 : 3000) * NS_PER_MS,
        .bulk = roll(8) == 0,
        .raw = roll(10) == 0,
        .done = on_done,
    };
    struct gateway_call *call = &caller->call;
    uint64_t longest_ns = 10 * NS_PER_S;
    if (roll(3) == 0) {
        make_read(caller);
        longest_ns = 1500 * NS_PER_MS;
    } else if (roll(3) > 0 || !make_replay(caller)) {
        make_fresh_write(caller);
    }
    longest_ns =
        call->timeout_ns > 0 && call->timeout_ns < longest_ns ? call->timeout_ns : longest_ns;
    caller->due_ns = call->raw ? CLOCK_NEVER : world->now_ns + longest_ns;
    caller->over = !gateway_submit(world->gateway, call, world->now_ns);
    reached.errors[call->error] += caller->over;
}

static void act(uint32_t fault_odds)
{
    int lane = (int)roll(2);
    struct world_session *session = world->sessions[lane];
    uint32_t action = roll(100);
    if (roll(fault_odds) == 0 && session != NULL) {
        if (action < 40) {
            world_evict(world, lane, roll(3));
        } else if (action < 50) {
            session->evicted_silently = world_oldest(world, lane) == NULL;
        } else if (action < 60 && world_oldest(world, lane) != NULL) {
            world_reply(world, lane, LEDGER_REFUSED);
        } else if (action < 70) {
            world->batch_max = roll(2) == 0 ? BATCH_MAX : BATCH_MAX / 4;
        } else {
            world_pass(world, roll(roll(4) == 0 ? 12000 : 1500) * NS_PER_MS);
        }
    } else if (action < 35 && caller_count < CALLS_MAX) {
        start_call();
    } else if (action < 37 && caller_count > 0) {
        maybe_cancel();
    } else if (action < 70 && world_oldest(world, lane) != NULL) {
        world_reply(world, lane, LEDGER_ANSWERED);
    } else if (action < 75) {
        world_connect(world, lane);
    } else {
        world_pass(world, roll(30) * NS_PER_MS);
    }
}

static void audit(const struct caller *caller)
{
    assert_true(caller->over);
    const struct gateway_call *call = &caller->call;
    if (call->operation != LEDGER_CREATE_TRANSFERS || call->raw) {
        return;
    }
    for (uint32_t i = 0; i < call->event_count && caller->fresh; i++) {
        uint32_t times = world->transfers[caller->transfers[i].id].times_executed;
        assert_in_range(times, 0, call->error != GATEWAY_OK ? 0 : call->resent ? 3 : 1);
    }
    if (call->error == GATEWAY_OK && !caller->cancelled) {
        check_verdicts(caller);
    }
}

static void simulate(void)
{
    dice.state = seed;
    callers = memory_allocate_zeroed(CALLS_MAX, sizeof *callers);
    caller_count = last_id = 0;
    struct gateway_limits limits = {.calls_max = 8 << roll(6), .lookup_chunk = 3 + roll(20)};
    world = world_create(limits, BATCH_MAX);
    world->sessions_connect = false;
    uint32_t fault_odds = 5U << roll(7);
    for (int i = 0; i < ACTIONS; i++) {
        act(fault_odds);
    }

    /* The faults end: everything is answered, and the gateway comes back by itself. */
    world->sessions_connect = true;
    world_connect(world, WORLD_INTERACTIVE);
    world_connect(world, WORLD_BULK);
    for (int i = 0; i < 400; i++) {
        world_answer_all(world);
        world_pass(world, 50 * NS_PER_MS);
    }
    assert_true(gateway_health(world->gateway, world->now_ns).ready);
    for (uint32_t i = 0; i < caller_count; i++) {
        audit(&callers[i]);
    }
    world_destroy(world);
    free(callers);
}

TEST(no_answer_is_missing_late_or_contradicted_by_the_ledger)
{
    const char *chosen = getenv("SEED");
    if (chosen != NULL) {
        seed = strtoul(chosen, NULL, 10);
        simulate();
        return;
    }
    for (seed = 1; seed <= SEEDS; seed++) {
        simulate();
    }
    /* A simulation that stopped reaching the hard cases would prove nothing. */
    for (size_t i = 0; i < GATEWAY_OUTCOME_COUNT; i++) {
        assert_true(reached.outcomes[i] > 100);
    }
    for (enum gateway_error i = 0; i < GATEWAY_ERROR_COUNT; i++) {
        assert_true(reached.errors[i] > 0 || i == GATEWAY_INVALID_FILTER ||
                    i == GATEWAY_UNSAFE_IMPORT || i == GATEWAY_FENCED ||
                    i == GATEWAY_SHUTTING_DOWN);
    }
    assert_true(reached.resent > 100 && reached.long_replays > 100);
}

int main(void)
{
    log_set_level("off");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_answer_is_missing_late_or_contradicted_by_the_ledger),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (failures > 0) {
        printf("Replay with SEED=%lu\n", seed);
    }
    return failures;
}
