/* Which answers give way when there is no room for them. */
#include "net/exchange.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/address.h"
#include "net/server.h"
#include "net/tokens.h"
#include "support/unit.h"

/* More than a stranger's connection may ever hold. */
enum { ANSWER_BYTES = 2 << 20, PATIENCE_MS = 600000 };

static void answer_at_length(struct exchange *exchange)
{
    struct buffer *output = exchange_output(exchange);
    memset(buffer_reserve(output, ANSWER_BYTES), 'x', ANSWER_BYTES);
    output->size = ANSWER_BYTES;
    exchange_respond(exchange, 200, "text/plain");
}

/* The socket keeps the port from others until the server has it. */
static int reserve_port(struct sockaddr_storage *address)
{
    int reservation = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in any = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    setsockopt(reservation, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    assert_int_equal(bind(reservation, (struct sockaddr *)&any, sizeof any), 0);
    getsockname(reservation, (struct sockaddr *)address, &(socklen_t){sizeof *address});
    return reservation;
}

static void read_to_end(struct loop *loop, int client, struct buffer *reply)
{
    for (ssize_t size = -1; size != 0;) {
        uv_run(&loop->uv, UV_RUN_NOWAIT);
        size = recv(client, buffer_reserve(reply, 65536), 65536, MSG_DONTWAIT);
        assert_true(size >= 0 || errno == EAGAIN);
        reply->size += size > 0 ? (size_t)size : 0;
    }
    *buffer_reserve(reply, 1) = '\0';
}

/* All that a caller with no token gets from a route that needs none. */
static struct buffer call_as_stranger(const char *method)
{
    struct error error;
    struct sockaddr_storage address = {0};
    char text[ADDRESS_TEXT_BYTES];
    int reservation = reserve_port(&address);
    address_format(&address, text);
    struct router *router = router_create();
    struct tokens *tokens = tokens_load("5b0e1c7fa3d94e68", NULL, NULL, &error);
    router_add(router,
               &(struct route){ROUTE_HTTP, method, "/", SCOPE_NONE, .handle = answer_at_length});
    struct server_options options = {.name = "test",
                                     .address = text,
                                     .router = router,
                                     .tokens = tokens,
                                     .connections_max = 1,
                                     .request_timeout_ms = PATIENCE_MS,
                                     .idle_timeout_ms = PATIENCE_MS};
    struct loop loop;
    loop_init(&loop);
    struct server *server = server_start(&loop, &options, &error);
    assert_non_null(server);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    dprintf(client, "%s / HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n", method);
    struct buffer reply = {0};
    read_to_end(&loop, client, &reply);
    close(client);
    close(reservation);
    server_stop(server);
    loop_finish(&loop);
    tokens_destroy(tokens);
    router_destroy(router);
    return reply;
}

TEST(a_public_read_whose_answer_has_no_room_is_refused_as_not_sent)
{
    struct buffer reply = call_as_stranger("GET");
    assert_memory_equal(reply.data, "HTTP/1.1 503", 12);
    assert_non_null(strstr((char *)reply.data, "\"code\":\"overloaded\",\"not_sent\":true"));
    buffer_release(&reply);
}

TEST(a_public_write_keeps_its_whole_answer_though_there_is_no_room)
{
    static const char *const methods[] = {"POST", "PUT", "PATCH", "DELETE"};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        struct buffer reply = call_as_stranger(methods[i]);
        assert_memory_equal(reply.data, "HTTP/1.1 200", 12);
        assert_int_equal(strspn(strstr((char *)reply.data, "\r\n\r\n") + 4, "x"), ANSWER_BYTES);
        buffer_release(&reply);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_public_read_whose_answer_has_no_room_is_refused_as_not_sent),
        cmocka_unit_test(a_public_write_keeps_its_whole_answer_though_there_is_no_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
