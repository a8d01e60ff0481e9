#include "api/native/clients.h"

#include "base/memory.h"
#include "support/unit.h"

static struct native_header request(uint32_t number)
{
    return (struct native_header){.checksum = 1000 + number, .request.number = number};
}

static enum native_arrival classify(struct native_clients *clients, u128 id, uint32_t number)
{
    struct native_header header = request(number);
    struct native_client *client = native_client_hold(clients, id);
    enum native_arrival arrival = native_client_classify(client, &header);
    native_client_let_go(clients, client);
    return arrival;
}

/* The client connects, sends a request and disconnects. */
static struct native_client *begin(struct native_clients *clients, u128 id, uint32_t number,
                                   bool writes)
{
    struct native_header header = request(number);
    struct native_client *client = native_client_hold(clients, id);
    native_client_begin(clients, client, &header, writes);
    native_client_let_go(clients, client);
    return client;
}

static void serve(struct native_clients *clients, u128 id, uint32_t number, bool writes,
                  uint32_t answer_size)
{
    struct native_header *answer = memory_allocate_zeroed(1, sizeof *answer);
    answer->size = answer_size;
    native_client_answer(clients, begin(clients, id, number, writes), answer);
}

TEST(large_reads_never_push_out_the_answer_to_a_write)
{
    struct native_clients clients;
    native_clients_init(&clients, 2 * NATIVE_FRAME_BYTES_MAX);
    serve(&clients, 1, 7, true, 300);
    for (u128 id = 2; id < 10; id++) {
        serve(&clients, id, 7, false, NATIVE_FRAME_BYTES_MAX);
    }
    assert_int_equal(classify(&clients, 1, 7), NATIVE_ARRIVAL_ANSWERED);
    assert_int_equal(classify(&clients, 9, 7), NATIVE_ARRIVAL_ANSWERED);
    assert_int_equal(classify(&clients, 8, 7), NATIVE_ARRIVAL_NEW);
    assert_int_equal(metric_value(clients.cached_bytes), NATIVE_FRAME_BYTES_MAX + 300);
    native_clients_release(&clients);
    assert_int_equal(metric_value(clients.cached_bytes), 0);
}

TEST(a_write_whose_answer_was_dropped_does_not_run_again)
{
    struct native_clients clients;
    native_clients_init(&clients, 2 * NATIVE_FRAME_BYTES_MAX);
    for (u128 id = 1; id <= 3; id++) {
        serve(&clients, id, 7, true, NATIVE_FRAME_BYTES_MAX / 2);
    }
    assert_int_equal(classify(&clients, 1, 7), NATIVE_ARRIVAL_DROPPED);
    assert_int_equal(classify(&clients, 1, 8), NATIVE_ARRIVAL_NEW);
    assert_int_equal(classify(&clients, 2, 7), NATIVE_ARRIVAL_ANSWERED);
    native_clients_release(&clients);
}

TEST(a_withdrawn_request_may_run_but_an_older_one_may_not)
{
    struct native_clients clients;
    native_clients_init(&clients, 2 * NATIVE_FRAME_BYTES_MAX);
    serve(&clients, 1, 7, true, 300);
    struct native_client *client = begin(&clients, 1, 8, true);
    assert_int_equal(classify(&clients, 1, 8), NATIVE_ARRIVAL_RUNNING);
    assert_int_equal(classify(&clients, 1, 9), NATIVE_ARRIVAL_STALE);
    native_client_withdraw(&clients, client);
    assert_int_equal(classify(&clients, 1, 8), NATIVE_ARRIVAL_NEW);
    assert_int_equal(classify(&clients, 1, 7), NATIVE_ARRIVAL_STALE);
    native_clients_release(&clients);
}

TEST(only_the_longest_absent_clients_are_forgotten)
{
    struct native_clients clients;
    native_clients_init(&clients, 64 * NATIVE_FRAME_BYTES_MAX);
    serve(&clients, 1, 7, true, 300);
    struct native_client *connected = native_client_hold(&clients, 1);
    struct native_client *running = begin(&clients, 2, 7, true);
    for (u128 id = 3; id <= 3 + NATIVE_ABSENT_CLIENTS_MAX; id++) {
        serve(&clients, id, 7, true, 300);
    }
    assert_int_equal(metric_value(clients.remembered), NATIVE_ABSENT_CLIENTS_MAX + 2);
    assert_int_equal(classify(&clients, 1, 7), NATIVE_ARRIVAL_ANSWERED);
    assert_int_equal(classify(&clients, 2, 7), NATIVE_ARRIVAL_RUNNING);
    assert_int_equal(classify(&clients, 4, 7), NATIVE_ARRIVAL_ANSWERED);
    assert_int_equal(classify(&clients, 3, 7), NATIVE_ARRIVAL_NEW);
    native_client_let_go(&clients, connected);
    native_client_withdraw(&clients, running);
    native_clients_release(&clients);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_reads_never_push_out_the_answer_to_a_write),
        cmocka_unit_test(a_write_whose_answer_was_dropped_does_not_run_again),
        cmocka_unit_test(a_withdrawn_request_may_run_but_an_older_one_may_not),
        cmocka_unit_test(only_the_longest_absent_clients_are_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
