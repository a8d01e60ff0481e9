/* Calls as JSON over HTTP/1.1, one at a time on each kept-alive connection. */
#include <inttypes.h>
#include <jansson.h>
#include <llhttp.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/bench/codec.h"
#include "cli/bench/remote.h"

struct client {
    llhttp_t parser;
    struct bench_link *link;
    struct bench_call *call;
    enum ledger_operation operation;
    struct buffer head; /* The operation's request, up to the value of Content-Length. */
    struct buffer body;
};

static void finish(struct client *client, const struct bench_answer *answer)
{
    struct bench_call *call = client->call;
    client->call = NULL;
    bench_carrier_finish(&client->link->remote->target, &client->link->carrier, call, answer);
}

/* A proxy's errors are not problem documents, and prove nothing. */
static void finish_with_problem(struct client *client)
{
    char status[16];
    snprintf(status, sizeof status, "http_%u", client->parser.status_code);
    json_t *problem = json_loadb((const char *)client->body.data, client->body.size, 0, NULL);
    const char *code = json_string_value(json_object_get(problem, "code"));
    const struct bench_answer answer = {
        .reply = json_is_true(json_object_get(problem, "not_sent")) ? BENCH_REFUSED : BENCH_ERRED,
        .code = code != NULL ? code : status,
        .detail = json_string_value(json_object_get(problem, "detail")),
        .denied = client->parser.status_code == 401 || client->parser.status_code == 403,
    };
    finish(client, &answer);
    json_decref(problem);
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    struct client *client = parser->data;
    buffer_append(&client->body, bytes, size);
    return client->body.size <= BENCH_ANSWER_BYTES_MAX ? 0 : -1;
}

static int on_message_complete(llhttp_t *parser)
{
    struct client *client = parser->data;
    if (client->call == NULL || !llhttp_should_keep_alive(parser)) {
        bench_link_close(client->link);
    }
    if (client->call != NULL && parser->status_code == 200) {
        struct bench_answer answer =
            bench_json_decode(client->operation, client->body.data, client->body.size,
                              &client->link->remote->results);
        finish(client, &answer);
    } else if (client->call != NULL) {
        finish_with_problem(client);
    }
    client->body.size = 0;
    return 0;
}

static void start(struct bench_link *link)
{
    static const llhttp_settings_t callbacks = {.on_body = on_body,
                                                .on_message_complete = on_message_complete};
    struct client *client = memory_allocate_zeroed(1, sizeof *client);
    llhttp_init(&client->parser, HTTP_RESPONSE, &callbacks);
    client->parser.data = client;
    client->link = link;
    link->state = client;
    bench_carrier_limit(&link->remote->target, &link->carrier, 1);
}

static void write_head(struct client *client, enum ledger_operation operation)
{
    const struct bench_remote *remote = client->link->remote;
    client->operation = operation;
    client->head.size = 0;
    buffer_format(&client->head,
                  "POST /v1/ledger/%s HTTP/1.1\r\nHost: %s\r\nAuthorization: %s\r\n"
                  "Content-Type: application/json\r\n",
                  ledger_operations[operation].name, remote->authority, remote->authorization);
    if (remote->timeout_ms != 0) {
        buffer_format(&client->head, "Request-Timeout-Ms: %" PRIu64 "\r\n", remote->timeout_ms);
    }
    buffer_append_text(&client->head, "Content-Length: ");
}

static void send_call(struct bench_link *link, struct bench_call *call,
                      const struct bench_question *question)
{
    struct client *client = link->state;
    if (client->head.size == 0 || client->operation != question->operation) {
        write_head(client, question->operation);
    }
    client->call = call;
    struct buffer *body = &link->remote->request;
    body->size = 0;
    bench_json_encode(question, body);

    char length[U128_TEXT_BYTES];
    struct buffer *out = connection_output(link->connection);
    buffer_reserve(out, client->head.size + sizeof length + body->size);
    buffer_append(out, client->head.data, client->head.size);
    buffer_append(out, length, u128_format(body->size, length));
    buffer_append_text(out, "\r\n\r\n");
    buffer_append(out, body->data, body->size);
}

/* HTTP/1.1 has no way to cancel but to close. */
static void abandon(struct bench_link *link, struct bench_call *call)
{
    (void)call;
    ((struct client *)link->state)->call = NULL;
    bench_link_close(link);
    bench_carrier_finish(&link->remote->target, &link->carrier, NULL, NULL);
}

static bool receive(struct bench_link *link, const uint8_t *bytes, size_t size)
{
    struct client *client = link->state;
    return llhttp_execute(&client->parser, (const char *)bytes, size) == HPE_OK;
}

static void stop(struct bench_link *link, const struct bench_answer *lost)
{
    struct client *client = link->state;
    if (client->call != NULL) {
        finish(client, lost);
    }
    buffer_release(&client->head);
    buffer_release(&client->body);
    free(client);
}

const struct bench_protocol bench_http = {"http/1.1", start, send_call, abandon, receive, stop};
