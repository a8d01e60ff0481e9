#include "onboarding/policy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "net/networks.h"
#include "onboarding/memo.h"
#include "support/unit.h"

static const struct seal_secret secret = {{1}};
static const struct settings settings = {
    .limit_signups = 5, .limit_logins = 20, .limit_devices = 5, .limit_failures = 10};

/* Stands for the database. */
static struct cell cells[4096];
static size_t cell_count;
static uint64_t now_ns;
static struct standing standing;

static int reset(__attribute__((unused)) void **state)
{
    cell_count = 0;
    standing = (struct standing){0};
    now_ns = clock_wall_ns();
    return 0;
}

static struct cell *cell_for(struct digest key)
{
    for (size_t i = 0; i < cell_count; i++) {
        if (memcmp(&cells[i].key, &key, sizeof key) == 0) {
            return &cells[i];
        }
    }
    assert_true(cell_count < COUNT_OF(cells));
    cells[cell_count] = (struct cell){.key = key};
    return &cells[cell_count++];
}

static struct applicant from(const char *address, enum public_action action, const char *account)
{
    struct applicant applicant = {.action = action};
    assert_true(host_parse(address, strlen(address), &applicant.host));
    assert_true(policy_read_account(account, applicant.account));
    return applicant;
}

/* How many of `tries` requests are admitted, each of which then ends so. */
static int admitted(struct applicant applicant, int tries, enum ending ending)
{
    int count = 0;
    for (int i = 0; i < tries; i++) {
        struct plan plan;
        policy_plan(&settings, &secret, &applicant, &standing, &plan);
        for (uint32_t j = 0; j < plan.count; j++) {
            plan.buckets[j].cell = cell_for(plan.buckets[j].key);
        }
        if (policy_decide(&plan, now_ns).admitted) {
            policy_refund(&plan, ending);
            count++;
        }
    }
    return count;
}

static int sign_ups(const char *address, int tries)
{
    return admitted(from(address, ACTION_SIGNUP, "a"), tries, ENDING_SUCCEEDED);
}

TEST(gcra_admits_just_what_a_token_bucket_would)
{
    struct random random = {9};
    for (int run = 0; run < 500; run++) {
        struct gcra_rule rule = {1 + (uint32_t)random_below(&random, 20),
                                 1 + random_below(&random, 1000)};
        uint64_t capacity = rule.burst * rule.interval_ns, level = capacity, full_ns = 0;
        for (uint64_t time_ns = 1, i = 0; i < 500; i++) {
            uint64_t pause_ns =
                random_below(&random, 2) * random_below(&random, 4 * rule.interval_ns);
            time_ns += pause_ns;
            level = level + pause_ns < capacity ? level + pause_ns : capacity;
            struct gcra_step step = gcra_take(rule, full_ns, time_ns);
            assert_int_equal(step.admitted, level >= rule.interval_ns);
            level -= step.admitted ? rule.interval_ns : 0;
            assert_int_equal(step.remaining, level / rule.interval_ns);
            assert_int_equal(step.wait_ns, (step.admitted ? capacity : rule.interval_ns) - level);
            full_ns = step.full_ns;
        }
    }
}

TEST(a_network_gets_its_burst_and_then_its_rate)
{
    assert_int_equal(sign_ups("192.0.2.1", 100), 5);
    now_ns += 12 * NS_PER_S - 1;
    assert_int_equal(sign_ups("192.0.2.1", 100), 0);
    now_ns += 1;
    assert_int_equal(sign_ups("192.0.2.1", 100), 1);
    now_ns += 3600 * NS_PER_S;
    assert_int_equal(sign_ups("192.0.2.1", 100), 5);
}

TEST(an_ipv4_address_is_one_network_however_it_is_written)
{
    assert_int_equal(sign_ups("192.0.2.1", 2) + sign_ups("::ffff:c000:201", 2), 4);
    assert_int_equal(sign_ups("64:ff9b::192.0.2.1", 5), 1);
    assert_int_equal(sign_ups("::ffff:192.0.2.2", 9) + sign_ups("64:ff9b::192.0.2.3", 9), 10);
}

TEST(ipv6_counts_by_its_64_and_its_48)
{
    int total = sign_ups("2001:db8::1", 3) + sign_ups("2001:db8::ffff:0:0:2", 3);
    assert_int_equal(total, 5);
    for (int i = 1; i < 100; i++) {
        char address[HOST_TEXT_BYTES];
        snprintf(address, sizeof address, "2001:db8:0:%x::1", i * 600);
        total += sign_ups(address, 5);
    }
    assert_int_equal(total, 16 * 5);
    assert_int_equal(sign_ups("2001:db8:1::1", 9), 5);
}

TEST(a_refusal_by_one_bucket_takes_nothing_from_the_others)
{
    assert_int_equal(admitted(from("192.0.2.1", ACTION_LOGIN, "ana"), 99, ENDING_FAILED), 10);
    assert_int_equal(admitted(from("192.0.2.1", ACTION_LOGIN, "bia"), 99, ENDING_SUCCEEDED), 10);
    assert_int_equal(admitted(from("192.0.2.1", ACTION_LOGIN, "eva"), 99, ENDING_FAILED), 0);
    assert_int_equal(admitted(from("192.0.2.2", ACTION_LOGIN, "eva"), 99, ENDING_FAILED), 10);
}

TEST(a_request_that_was_never_tried_costs_nothing)
{
    assert_int_equal(admitted(from("192.0.2.1", ACTION_LOGIN, "ana"), 99, ENDING_UNTRIED), 99);
}

TEST(a_device_tokens_allowance_never_refills)
{
    struct applicant applicant = from("192.0.2.1", ACTION_SIGNUP, "a");
    applicant.device = seal_new_claims(DEVICE_LIFETIME_S);
    assert_int_equal(admitted(applicant, 99, ENDING_FAILED), 5);
    applicant.device = seal_new_claims(DEVICE_LIFETIME_S);
    assert_int_equal(admitted(applicant, 99, ENDING_SUCCEEDED), 1);
    now_ns += DEVICE_LIFETIME_S * NS_PER_S;
    assert_int_equal(admitted(applicant, 99, ENDING_SUCCEEDED), 0);
}

TEST(collecting_known_devices_does_not_multiply_logins)
{
    int total = 0;
    for (int i = 0; i < 10; i++) {
        struct applicant applicant = from("192.0.2.1", ACTION_LOGIN, "ana");
        char token[SEAL_TEXT_BYTES];
        policy_write_known_device(&secret, &applicant, 0, token);
        policy_read_tokens(&secret, &applicant, token, NULL);
        int count = admitted(applicant, 99, ENDING_SUCCEEDED);
        assert_int_equal(count, i < 2 ? 10 : 0);
        total += count;
    }
    assert_int_equal(total, 20);
}

TEST(changing_the_password_does_not_renew_an_accounts_logins)
{
    int total = 0;
    for (uint32_t epoch = 1; epoch <= 50; epoch++) {
        struct applicant applicant = from("192.0.2.1", ACTION_LOGIN, "ana");
        char token[SEAL_TEXT_BYTES];
        policy_write_known_device(&secret, &applicant, epoch, token);
        policy_read_tokens(&secret, &applicant, token, NULL);
        standing.epoch = epoch;
        total += admitted(applicant, 1, ENDING_SUCCEEDED);
    }
    assert_int_equal(total, 20);
}

TEST(a_token_is_good_only_whole_in_time_and_for_its_kind_and_secret)
{
    struct claims claims = seal_new_claims(60), read;
    char text[SEAL_TEXT_BYTES];
    seal_write(&secret, SEAL_PASS, &claims, text);
    assert_true(seal_read(&secret, SEAL_PASS, text, now_ns, &read));
    assert_memory_equal(&read, &claims, sizeof read);
    assert_false(seal_read(&secret, SEAL_PASS, text, claims.expires_s * NS_PER_S, &read));
    assert_false(seal_read(&(struct seal_secret){{2}}, SEAL_PASS, text, now_ns, &read));
    for (char *letter = text; *letter != '\0'; letter++) {
        char right = *letter;
        *letter = right == 'A' ? 'B' : 'A';
        assert_false(seal_read(&secret, SEAL_PASS, text, now_ns, &read));
        *letter = '\0';
        assert_false(seal_read(&secret, SEAL_PASS, text, now_ns, &read));
        *letter = right;
    }
    text[1] = SEAL_SESSION;
    assert_false(seal_read(&secret, SEAL_SESSION, text, now_ns, &read));
}

TEST(a_flood_of_newcomers_does_not_wash_a_debtor_out_of_the_memo)
{
    struct memo *memo = memory_allocate_zeroed(1, sizeof *memo);
    struct digest debtor = seal_digest(&secret, "debtor", "", 0);
    memo_put(memo, &(struct memo_note){debtor, .until_ns = 1000});
    for (uint32_t i = 0; i < 100 * MEMO_WAYS; i++) {
        struct digest newcomer = debtor; /* In the same set. */
        memcpy(newcomer.bytes + 8, &i, sizeof i);
        memo_put(memo, &(struct memo_note){newcomer, .until_ns = 10 + i});
        assert_non_null(memo_find(memo, newcomer, 5));
    }
    assert_non_null(memo_find(memo, debtor, 999));
    assert_null(memo_find(memo, debtor, 1000));
    free(memo);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gcra_admits_just_what_a_token_bucket_would),
        cmocka_unit_test_setup(a_network_gets_its_burst_and_then_its_rate, reset),
        cmocka_unit_test_setup(an_ipv4_address_is_one_network_however_it_is_written, reset),
        cmocka_unit_test_setup(ipv6_counts_by_its_64_and_its_48, reset),
        cmocka_unit_test_setup(a_refusal_by_one_bucket_takes_nothing_from_the_others, reset),
        cmocka_unit_test_setup(a_request_that_was_never_tried_costs_nothing, reset),
        cmocka_unit_test_setup(a_device_tokens_allowance_never_refills, reset),
        cmocka_unit_test_setup(collecting_known_devices_does_not_multiply_logins, reset),
        cmocka_unit_test_setup(changing_the_password_does_not_renew_an_accounts_logins, reset),
        cmocka_unit_test_setup(a_token_is_good_only_whole_in_time_and_for_its_kind_and_secret,
                               reset),
        cmocka_unit_test(a_flood_of_newcomers_does_not_wash_a_debtor_out_of_the_memo),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
