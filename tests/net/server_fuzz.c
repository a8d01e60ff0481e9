/* Sends any bytes to a real server over loopback, cut into pieces, while its handlers answer at
 * once, later or never. Every exchange must end exactly once, and none may get past its token. */
#include "net/server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/assert.h"
#include "base/memory.h"
#include "base/random.h"
#include "net/address.h"
#include "net/tokens.h"

/* A handler's hold on an exchange. It is in the arena, so the sanitizer sees one that outlives it.
 */
struct hold {
    struct list link;
    struct exchange *exchange;
};

static struct list holds;
static struct random choices;
static bool answering;

static void on_abandoned(struct exchange *exchange)
{
    struct hold *hold = exchange->handler_state;
    ASSERT(!answering && list_is_linked(&hold->link));
    list_remove(&hold->link);
}

static void answer(struct hold *hold)
{
    struct exchange *exchange = hold->exchange;
    size_t size = random_below(&choices, 16) == 0 ? 300000 : random_below(&choices, 40);
    struct buffer *output = exchange_output(exchange);
    memset(buffer_reserve(output, size), 'x', size);
    output->size = size;

    answering = true;
    uint64_t choice = random_below(&choices, 8);
    if (choice > 1 && exchange->route->kind >= ROUTE_GRPC_STREAM) {
        exchange_send_message(exchange);
    } else if (choice > 0) {
        list_remove(&hold->link);
        exchange_respond(exchange, 200, "text/plain");
    } else {
        list_remove(&hold->link);
        exchange_fail(exchange, &(struct problem){500, GRPC_INTERNAL, "fault", " \xff\r\n% ",
                                                  .retry_after_s = 1});
    }
    answering = false;
}

static void handle(struct exchange *exchange)
{
    free(memcpy(memory_allocate(exchange->body_size), exchange->body, exchange->body_size));
    if (exchange->handler_state == NULL) {
        struct hold *hold = arena_allocate(&exchange->arena, sizeof *hold);
        hold->exchange = exchange;
        list_push_back(&holds, &hold->link);
        exchange->handler_state = hold;
        exchange->abandoned = on_abandoned;
    }
    if (random_below(&choices, 2) == 0) {
        answer(exchange->handler_state);
    }
}

static void handle_forbidden(struct exchange *exchange)
{
    ASSERT(exchange == NULL && "no token has this route's scope");
}

static struct router *make_router(void)
{
    static const struct route routes[] = {
        {ROUTE_HTTP, "GET", "/h", .handle = handle},
        {ROUTE_HTTP, "POST", "/h", .handle = handle},
        {ROUTE_HTTP, "POST", "/t", SCOPE_READ, .handle = handle_forbidden},
        {ROUTE_GRPC, "POST", "/u", .handle = handle},
        {ROUTE_GRPC_STREAM, "POST", "/s", .handle = handle},
        {ROUTE_GRPC_WATCH, "POST", "/w", .handle = handle},
    };
    struct router *router = router_create();
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        router_add(router, &routes[i]);
    }
    return router;
}

static struct server *start(struct loop *loop, struct sockaddr_storage *address)
{
    static struct server_options options = {
        .name = "fuzz", .connections_max = 1, .request_timeout_ms = 1000, .idle_timeout_ms = 1000};
    static int reservation = -1; /* Keeps the port ours between runs. */
    struct error error;
    if (reservation < 0) {
        options.router = make_router();
        options.tokens = tokens_load("5b0e1c7fa3d94e68", NULL, NULL, &error);
        reservation = socket(AF_INET, SOCK_STREAM, 0);
        struct sockaddr_in any = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        setsockopt(reservation, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        ASSERT(bind(reservation, (struct sockaddr *)&any, sizeof any) == 0);
    }
    char text[ADDRESS_TEXT_BYTES];
    getsockname(reservation, (struct sockaddr *)address, &(socklen_t){sizeof *address});
    address_format(address, text);
    options.address = text;
    struct server *server = server_start(loop, &options, &error);
    options.address = NULL;
    ASSERT(server != NULL);
    return server;
}

/* One turn of the server, and then perhaps an answer, and perhaps a read. */
static void step(struct loop *loop, int client)
{
    static char sink[1 << 20];
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    if (!list_is_empty(&holds) && random_below(&choices, 2) == 0) {
        answer(CONTAINER_OF(random_below(&choices, 2) ? holds.next : holds.previous, struct hold,
                            link));
    }
    if (random_below(&choices, 2) == 0) {
        recv(client, sink, sizeof sink, MSG_DONTWAIT | MSG_TRUNC);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    choices.state = size > 0 ? size * 256 + bytes[size - 1] : 0;
    list_init(&holds);
    struct loop loop;
    loop_init(&loop);
    struct sockaddr_storage address = {0};
    struct server *server = start(&loop, &address);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    ASSERT(connect(client, (struct sockaddr *)&address, sizeof address) == 0);
    step(&loop, client);

    for (size_t done = 0, piece; done < size; done += piece) {
        piece = 1 + random_below(&choices, size - done);
        send(client, bytes + done, piece, MSG_NOSIGNAL | MSG_DONTWAIT);
        step(&loop, client);
        if (random_below(&choices, 32) == 0) {
            server_drain(server);
        }
    }
    if (random_below(&choices, 2) == 0) {
        shutdown(client, SHUT_WR);
    }
    for (int i = 0; i < 6; i++) {
        step(&loop, client);
    }
    close(client);
    server_stop(server);
    ASSERT(list_is_empty(&holds));
    loop_finish(&loop);
    return 0;
}
