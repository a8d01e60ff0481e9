#include "events/webhook/message.h"

#include "base/memory.h"
#include "support/unit.h"

TEST(an_answer_reads_the_same_in_pieces_of_any_size)
{
    const struct {
        const char *text;
        long status;
        bool reusable;
        uint64_t retry_after_ms;
    } cases[] = {
        {"HTTP/1.1 204 No Content\r\n\r\n", 204, true, 0},
        {"HTTP/1.1 200\r\nContent-Length: 2\r\n\r\nok", 200, true, 0},
        {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n", 500, true, 0},
        {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n", 200, true, 0},
        {"HTTP/1.0 200 OK\r\n\r\nuntil it closes", 200, false, 0},
        {"HTTP/1.0 429 No\r\nEmpty:\r\nretry-AFTER: 7 \r\nRetry-After-X: 1\r\n\r\n", 429, false,
         7000},
        {"HTTP/1.0 503 No\r\nRetry-After: 99999999999999999999\r\n\r\n", 503, false, 86400000},
        {"HTTP/1.0 503 No\r\nRetry-After: Fri, 01 Jan 2900 00:00:00 GMT\r\n\r\n", 503, false,
         86400000},
        {"HTTP/1.0 503 No\r\nRetry-After: Sat, 01 Jan 2000 00:00:00 GMT\r\n\r\n", 503, false, 0},
        {"HTTP/1.0 503 No\r\nRetry-After: -1\r\n\r\n", 503, false, 0},
        {"220 ready\r\n", 0, false, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t piece = 1; piece <= strlen(cases[i].text); piece++) {
            struct webhook_answer answer;
            webhook_answer_init(&answer);
            const char *rest = cases[i].text;
            for (; webhook_answer_read(&answer, rest, strnlen(rest, piece)); rest += piece) {
                assert_true(strlen(rest) > piece);
            }
            assert_int_equal(answer.status, cases[i].status);
            assert_int_equal(answer.reusable, cases[i].reusable);
            assert_int_equal(webhook_answer_retry_after_ms(&answer), cases[i].retry_after_ms);
        }
    }
}

TEST(a_second_answer_spoils_the_connection)
{
    const char *text = "HTTP/1.1 204 No Content\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n";
    struct webhook_answer answer;
    webhook_answer_init(&answer);
    assert_false(webhook_answer_read(&answer, text, strlen(text)));
    assert_int_equal(answer.status, 204);
    assert_false(answer.reusable);
}

TEST(a_request_starts_with_the_parts_of_its_url)
{
    const char *const cases[][2] = {
        {"https://a.example:443", "POST / HTTP/1.1\r\nHost: a.example\r\nUser-Agent"},
        {"https://a:%40@[2001:db8::1]:8/b%0a?c=d#e",
         "POST /b%0a?c=d HTTP/1.1\r\nHost: [2001:db8::1]:8\r\nAuthorization: Basic YTpA\r\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer out = {0};
        webhook_request_begin(&out, cases[i][0]);
        assert_memory_equal(out.data, cases[i][1], strlen(cases[i][1]));
        buffer_release(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_reads_the_same_in_pieces_of_any_size),
        cmocka_unit_test(a_second_answer_spoils_the_connection),
        cmocka_unit_test(a_request_starts_with_the_parts_of_its_url),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
