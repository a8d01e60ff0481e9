/* The gateway's rules, one scenario each, in simulated time. */
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "gateway/world.h"
#include "support/unit.h"

#define MS NS_PER_MS
#define SECOND NS_PER_S

struct test_call {
    struct gateway_call call;
    struct ledger_transfer transfers[3];
    struct gateway_create_result verdict; /* On the first event. */
    uint64_t done_ns;
};

static struct world *world;
static struct test_call calls[400];
static uint32_t call_count;
static u128 zero_ids[GATEWAY_CHUNKED_IDS_MAX];

static void on_done(struct gateway_call *call)
{
    struct test_call *own = CONTAINER_OF(call, struct test_call, call);
    own->done_ns = world->now_ns;
    if (call->error == GATEWAY_OK && call->operation == LEDGER_CREATE_TRANSFERS && !call->raw) {
        own->verdict = *(const struct gateway_create_result *)call->results;
    }
}

static void begin(struct gateway_limits limits)
{
    world = world_create(limits, 253);
    call_count = 0;
}

static int end(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < call_count; i++) {
        if (calls[i].done_ns == 0 && calls[i].call.error == GATEWAY_OK) {
            gateway_cancel(world->gateway, &calls[i].call);
        }
    }
    world_destroy(world);
    return 0;
}

/* Submits a lookup of `id_count` ids, or with none a chain of fresh transfers. */
struct options {
    uint32_t id_count, legs, caller, amount, first_id, timeout_ms;
    bool bulk, allow_chunks, raw;
};
#define SUBMIT(...) submit((struct options){__VA_ARGS__})

static struct test_call *submit(struct options options)
{
    struct test_call *own = &calls[call_count++];
    uint32_t legs = options.legs > 0 ? options.legs : 1;
    bool reads = options.id_count > 0;
    *own = (struct test_call){
        .call = {.operation = reads ? LEDGER_LOOKUP_TRANSFERS : LEDGER_CREATE_TRANSFERS,
                 .event_count = reads ? options.id_count : legs,
                 .events = reads ? (void *)zero_ids : (void *)own->transfers,
                 .caller = options.caller,
                 .timeout_ns = options.timeout_ms * MS,
                 .bulk = options.bulk,
                 .allow_chunks = options.allow_chunks,
                 .raw = options.raw,
                 .done = on_done},
    };
    for (uint32_t i = 0; i < legs; i++) {
        own->transfers[i] = (struct ledger_transfer){
            .id = (options.first_id > 0 ? options.first_id : 3 * call_count) + i,
            .amount = options.amount,
            .flags = i + 1 < legs ? TRANSFER_LINKED : 0,
        };
    }
    gateway_submit(world->gateway, &own->call, world->now_ns);
    world_pass(world, 0);
    return own;
}

static uint32_t times_executed(const struct test_call *own)
{
    return world->transfers[own->transfers[0].id].times_executed;
}

static bool is_ready(void)
{
    return gateway_health(world->gateway, world->now_ns).ready;
}

TEST(an_idle_lane_sends_at_once_and_a_busy_one_gathers)
{
    begin((struct gateway_limits){0});
    SUBMIT(.caller = 1);
    assert_int_equal(world_oldest(world, WORLD_INTERACTIVE)->event_count, 1);
    for (uint32_t i = 0; i < 300; i++) {
        SUBMIT(.caller = i);
    }
    world_reply(world, WORLD_INTERACTIVE, LEDGER_ANSWERED);
    world_pass(world, 0);
    assert_int_equal(world_oldest(world, WORLD_INTERACTIVE)->event_count, 253);
    world_answer_all(world);
    assert_int_equal(world->requests[WORLD_INTERACTIVE], 3);
}

TEST(a_sent_write_expires_as_unknown_and_a_queued_one_is_never_sent)
{
    begin((struct gateway_limits){0});
    uint64_t start_ns = world->now_ns;
    struct test_call *sent = SUBMIT(.timeout_ms = 300);
    struct test_call *queued = SUBMIT(.timeout_ms = 300);
    world_pass(world, SECOND);
    assert_int_equal(sent->call.error, GATEWAY_OK);
    assert_int_equal(sent->verdict.outcome, GATEWAY_UNKNOWN);
    assert_in_range(sent->done_ns - start_ns, 200 * MS, 280 * MS);
    assert_int_equal(queued->call.error, GATEWAY_DEADLINE_EXCEEDED);
    world_answer_all(world);
    assert_int_equal(times_executed(sent), 1);
    assert_int_equal(times_executed(queued), 0);
}

TEST(one_eviction_recreates_one_session_and_the_writes_are_resent_in_order)
{
    begin((struct gateway_limits){0});
    SUBMIT(.caller = 1);
    struct test_call *first = SUBMIT(.legs = 3);
    struct test_call *second = SUBMIT(.legs = 1);
    world_reply(world, WORLD_INTERACTIVE, LEDGER_ANSWERED);
    world_pass(world, 0);
    struct test_call *third = SUBMIT(.legs = 1);
    world_evict(world, WORLD_INTERACTIVE, 1);
    world_pass(world, SECOND);
    const struct ledger_transfer *resent = world_oldest(world, WORLD_INTERACTIVE)->events;
    assert_memory_equal(resent, first->transfers, sizeof first->transfers);
    assert_true(resent[3].id == second->transfers[0].id && resent[4].id == third->transfers[0].id);
    world_answer_all(world);
    assert_int_equal(world->opened[WORLD_INTERACTIVE], 2);
    assert_int_equal(world->opened[WORLD_BULK], 1);
    assert_true(first->verdict.outcome == GATEWAY_EXISTS && first->call.resent);
    assert_true(third->verdict.outcome == GATEWAY_CREATED && !third->call.resent);
}

TEST(a_refusal_that_the_lost_attempt_caused_is_not_a_clean_failure)
{
    begin((struct gateway_limits){0});
    struct test_call *write = SUBMIT(.amount = WORLD_TOO_MUCH);
    world_evict(world, WORLD_INTERACTIVE, 1);
    world_pass(world, SECOND);
    world_answer_all(world);
    assert_int_equal(write->verdict.status, TRANSFER_ID_ALREADY_FAILED);
    assert_int_equal(write->verdict.outcome, GATEWAY_UNKNOWN);
    assert_string_equal(write->verdict.reason, "refused_after_resend");
}

TEST(three_lost_attempts_end_a_write_as_unknown_and_a_read_as_unavailable)
{
    begin((struct gateway_limits){.read_deadline_ns = 10 * SECOND});
    struct test_call *write = SUBMIT(.legs = 1);
    struct test_call *read = SUBMIT(.id_count = 1, .bulk = true);
    for (int attempt = 0; attempt < 3; attempt++) {
        assert_true(write->done_ns == 0 && read->done_ns == 0);
        world_evict(world, WORLD_INTERACTIVE, 0);
        world_evict(world, WORLD_BULK, 0);
        world_pass(world, SECOND);
    }
    assert_true(write->done_ns > 0 && write->verdict.outcome == GATEWAY_UNKNOWN);
    assert_int_equal(read->call.error, GATEWAY_UNAVAILABLE);
    assert_true(world->requests[WORLD_INTERACTIVE] == 3 && world->requests[WORLD_BULK] == 3);
}

TEST(a_resent_write_that_expires_in_the_queue_is_still_unknown)
{
    begin((struct gateway_limits){0});
    world->sessions_connect = false;
    struct test_call *write = SUBMIT(.legs = 1);
    world_evict(world, WORLD_INTERACTIVE, 1);
    world_pass(world, 10 * SECOND);
    assert_true(write->done_ns > 0 && write->call.error == GATEWAY_OK);
    assert_int_equal(write->verdict.outcome, GATEWAY_UNKNOWN);
}

TEST(a_replay_whose_check_gets_no_answer_is_unknown)
{
    begin((struct gateway_limits){0});
    SUBMIT(.legs = 3, .first_id = 100);
    world_answer_all(world);
    struct test_call *replay = SUBMIT(.legs = 3, .first_id = 100);
    world_reply(world, WORLD_INTERACTIVE, LEDGER_ANSWERED);
    world_pass(world, 10 * SECOND);
    assert_int_equal(replay->verdict.status, TRANSFER_EXISTS);
    assert_int_equal(replay->verdict.outcome, GATEWAY_UNKNOWN);
    assert_string_equal(replay->verdict.reason, "replay_check_unanswered");
}

TEST(an_idle_eviction_and_a_failed_attempt_heal_with_no_caller)
{
    begin((struct gateway_limits){0});
    world->sessions_connect = false;
    world->sessions[WORLD_INTERACTIVE]->evicted_silently = true;
    world_pass(world, SECOND);
    assert_int_equal(world->opened[WORLD_INTERACTIVE], 2);
    assert_false(is_ready());
    world_evict(world, WORLD_INTERACTIVE, 0);
    world->sessions_connect = true;
    world_pass(world, SECOND);
    assert_int_equal(world->opened[WORLD_INTERACTIVE], 3);
    assert_true(is_ready());
}

TEST(a_stall_opens_one_breaker_lets_one_probe_through_and_never_recreates)
{
    begin((struct gateway_limits){0});
    for (int i = 0; i < 5; i++) {
        struct test_call *read = SUBMIT(.id_count = 1);
        world_pass(world, 1500 * MS);
        assert_int_equal(read->call.error, GATEWAY_UNAVAILABLE);
    }
    assert_false(is_ready());
    assert_int_equal(SUBMIT(.legs = 1)->call.error, GATEWAY_BREAKER_OPEN);
    assert_int_equal(SUBMIT(.bulk = true)->call.error, GATEWAY_OK);
    assert_int_equal(SUBMIT(.raw = true)->call.error, GATEWAY_OK);
    world_pass(world, 4999 * MS);
    assert_int_equal(SUBMIT(.legs = 1)->call.error, GATEWAY_BREAKER_OPEN);
    world_pass(world, MS);
    assert_int_equal(SUBMIT(.id_count = 1)->call.error, GATEWAY_OK);
    assert_int_equal(SUBMIT(.legs = 1)->call.error, GATEWAY_BREAKER_OPEN);
    world_pass(world, 6 * SECOND); /* The probe failed, and started another cooldown. */
    assert_int_equal(SUBMIT(.legs = 1)->call.error, GATEWAY_BREAKER_OPEN);

    world_answer_all(world);
    assert_true(is_ready());
    assert_int_equal(SUBMIT(.legs = 1)->call.error, GATEWAY_OK);
    assert_int_equal(world->opened[WORLD_INTERACTIVE], 1);
}

TEST(one_callers_short_deadlines_do_not_open_the_breaker)
{
    begin((struct gateway_limits){0});
    for (int i = 0; i < 50; i++) {
        SUBMIT(.id_count = 1, .timeout_ms = 1);
        world_pass(world, 2 * MS);
    }
    assert_int_equal(SUBMIT(.caller = 2)->call.error, GATEWAY_OK);
}

TEST(readiness_follows_an_idle_ledger)
{
    begin((struct gateway_limits){0});
    world_pass(world, 2900 * MS);
    assert_true(is_ready());
    world_pass(world, 200 * MS);
    assert_false(is_ready());
    world_answer_all(world);
    assert_true(is_ready());
}

TEST(a_greedy_caller_leaves_room_and_waits_its_turn)
{
    begin((struct gateway_limits){.calls_max = 400});
    uint32_t admitted = 0;
    while (SUBMIT(.caller = 1, .legs = 3)->call.error == GATEWAY_OK) {
        admitted++;
    }
    assert_int_equal(admitted, 300);
    assert_int_equal(calls[call_count - 1].call.error, GATEWAY_OVERLOADED);
    struct test_call *modest = SUBMIT(.caller = 2);
    for (int round = 0; round < 2; round++) {
        world_reply(world, WORLD_INTERACTIVE, LEDGER_ANSWERED);
        world_pass(world, 0);
    }
    assert_int_equal(modest->verdict.outcome, GATEWAY_CREATED);
    assert_int_equal(calls[100].done_ns, 0);
}

TEST(expected_results_count_towards_the_bytes_in_flight)
{
    begin((struct gateway_limits){.bytes_max = 3 * 2000 * (16 + 128)});
    for (uint32_t caller = 1; caller <= 3; caller++) {
        assert_int_equal(SUBMIT(.id_count = 2000, .caller = caller)->call.error, GATEWAY_OK);
    }
    assert_int_equal(SUBMIT(.caller = 4)->call.error, GATEWAY_OVERLOADED);
}

TEST(a_lookup_is_one_request_unless_it_allows_chunks)
{
    begin((struct gateway_limits){0});
    SUBMIT(.id_count = 500);
    SUBMIT(.id_count = 2031);
    world_answer_all(world);
    assert_true(world->requests[WORLD_INTERACTIVE] == 1 && world->requests[WORLD_BULK] == 1);
    assert_int_equal(SUBMIT(.id_count = 2032)->call.error, GATEWAY_BATCH_TOO_LARGE);
    struct test_call *scan = SUBMIT(.id_count = 8000, .allow_chunks = true);
    world_answer_all(world);
    assert_int_equal(scan->call.result_count, 8000);
    assert_int_equal(world->requests[WORLD_BULK], 1 + 16);
}

TEST(bulk_work_rests_only_while_payments_flow)
{
    begin((struct gateway_limits){0});
    SUBMIT(.id_count = 8000, .allow_chunks = true);
    world_pass(world, 5 * MS);
    world_reply(world, WORLD_BULK, LEDGER_ANSWERED);
    world_pass(world, 0);
    assert_non_null(world_oldest(world, WORLD_BULK));
    SUBMIT(.legs = 1);
    world_reply(world, WORLD_INTERACTIVE, LEDGER_ANSWERED);
    world_pass(world, 5 * MS);
    world_reply(world, WORLD_BULK, LEDGER_ANSWERED);
    world_pass(world, 4 * MS);
    assert_null(world_oldest(world, WORLD_BULK));
    world_pass(world, 50 * MS);
    assert_non_null(world_oldest(world, WORLD_BULK));
}

/* How long the bulk lane rests, beside a payment, after a round of that many ids and that long. */
static uint64_t rest_ms_after(uint32_t id_count, uint64_t took_ms)
{
    SUBMIT(.legs = 1);
    SUBMIT(.id_count = id_count);
    world_reply(world, WORLD_INTERACTIVE, LEDGER_ANSWERED);
    world_pass(world, took_ms * MS);
    world_reply(world, WORLD_BULK, LEDGER_ANSWERED);
    SUBMIT(.id_count = id_count);
    uint64_t rest_ms = 0;
    for (; world_oldest(world, WORLD_BULK) == NULL; rest_ms++) {
        world_pass(world, MS);
    }
    world_answer_all(world);
    world_pass(world, 500 * MS);
    return rest_ms;
}

TEST(a_larger_bulk_round_rests_longer_but_not_without_bound)
{
    begin((struct gateway_limits){0});
    assert_int_equal(rest_ms_after(1000, 10), 15);
    assert_int_equal(rest_ms_after(2000, 10), 25);
    assert_int_equal(rest_ms_after(2000, 90), 100);
}

/* Ends the payments' round after that long, with another payment waiting to follow it. */
static void pay_on_after(uint64_t took_ms)
{
    SUBMIT(.legs = 1);
    world_pass(world, took_ms * MS);
    world_reply(world, WORLD_INTERACTIVE, LEDGER_ANSWERED);
    world_pass(world, 0);
}

TEST(bulk_work_keeps_out_of_a_stall_but_does_not_wait_for_a_dead_lane)
{
    begin((struct gateway_limits){0});
    SUBMIT(.legs = 1);
    for (int i = 0; i < 50; i++) {
        pay_on_after(1);
    }
    world_pass(world, MS);
    SUBMIT(.id_count = 1000);
    pay_on_after(30);
    assert_null(world_oldest(world, WORLD_BULK));
    pay_on_after(1);
    world_reply(world, WORLD_BULK, LEDGER_ANSWERED);

    world_pass(world, MS);
    SUBMIT(.id_count = 1000);
    world_pass(world, 90 * MS);
    assert_null(world_oldest(world, WORLD_BULK));
    world_pass(world, 10 * MS);
    assert_non_null(world_oldest(world, WORLD_BULK));
}

TEST(a_raw_write_waits_and_is_resent_for_as_long_as_it_takes)
{
    begin((struct gateway_limits){0});
    struct test_call *write = SUBMIT(.raw = true);
    for (int i = 0; i < 10; i++) {
        world_evict(world, WORLD_INTERACTIVE, 0);
        world_pass(world, 60 * SECOND);
    }
    assert_int_equal(write->done_ns, 0);
    world_answer_all(world);
    assert_true(write->done_ns > 0 && times_executed(write) == 1);
}

TEST(a_drain_refuses_new_calls_and_finishes_the_rest)
{
    begin((struct gateway_limits){0});
    SUBMIT(.legs = 1);
    struct test_call *queued = SUBMIT(.legs = 1);
    gateway_drain(world->gateway);
    assert_false(is_ready());
    assert_int_equal(SUBMIT(.legs = 1)->call.error, GATEWAY_SHUTTING_DOWN);
    world_answer_all(world);
    assert_int_equal(queued->verdict.outcome, GATEWAY_CREATED);
}

int main(void)
{
    log_set_level("off");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(an_idle_lane_sends_at_once_and_a_busy_one_gathers, end),
        cmocka_unit_test_teardown(a_sent_write_expires_as_unknown_and_a_queued_one_is_never_sent,
                                  end),
        cmocka_unit_test_teardown(
            one_eviction_recreates_one_session_and_the_writes_are_resent_in_order, end),
        cmocka_unit_test_teardown(a_refusal_that_the_lost_attempt_caused_is_not_a_clean_failure,
                                  end),
        cmocka_unit_test_teardown(
            three_lost_attempts_end_a_write_as_unknown_and_a_read_as_unavailable, end),
        cmocka_unit_test_teardown(a_resent_write_that_expires_in_the_queue_is_still_unknown, end),
        cmocka_unit_test_teardown(a_replay_whose_check_gets_no_answer_is_unknown, end),
        cmocka_unit_test_teardown(an_idle_eviction_and_a_failed_attempt_heal_with_no_caller, end),
        cmocka_unit_test_teardown(
            a_stall_opens_one_breaker_lets_one_probe_through_and_never_recreates, end),
        cmocka_unit_test_teardown(one_callers_short_deadlines_do_not_open_the_breaker, end),
        cmocka_unit_test_teardown(readiness_follows_an_idle_ledger, end),
        cmocka_unit_test_teardown(a_greedy_caller_leaves_room_and_waits_its_turn, end),
        cmocka_unit_test_teardown(expected_results_count_towards_the_bytes_in_flight, end),
        cmocka_unit_test_teardown(a_lookup_is_one_request_unless_it_allows_chunks, end),
        cmocka_unit_test_teardown(bulk_work_rests_only_while_payments_flow, end),
        cmocka_unit_test_teardown(a_larger_bulk_round_rests_longer_but_not_without_bound, end),
        cmocka_unit_test_teardown(bulk_work_keeps_out_of_a_stall_but_does_not_wait_for_a_dead_lane,
                                  end),
        cmocka_unit_test_teardown(a_raw_write_waits_and_is_resent_for_as_long_as_it_takes, end),
        cmocka_unit_test_teardown(a_drain_refuses_new_calls_and_finishes_the_rest, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
