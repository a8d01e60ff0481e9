#include "api/http/routes.h"

#include <openapi_document.h>
#include <stdio.h>

#include "api/http/json.h"
#include "api/relay.h"

static const struct codec json_codec = {json_decode_call, json_encode_answer, "application/json"};

static void handle_ledger_call(struct exchange *exchange)
{
    relay_call(exchange, &json_codec);
}

static void show_openapi(struct exchange *exchange)
{
    buffer_append(exchange_output(exchange), openapi_document,
                  (size_t)(openapi_document_end - openapi_document));
    exchange_respond(exchange, 200, json_codec.content_type);
}

void api_http_add_routes(struct router *router, struct api *api)
{
    for (enum ledger_operation operation = 0; operation < LEDGER_OPERATION_COUNT; operation++) {
        char path[64];
        snprintf(path, sizeof path, "/v1/ledger/%s", ledger_operations[operation].name);
        relay_add_route(router, api, ROUTE_HTTP, path, operation, handle_ledger_call);
    }
    router_add(router, &(struct route){ROUTE_HTTP, "GET", "/openapi.json", .handle = show_openapi});
}
