#include "api/http/routes.h"

#include <openapi_document.h>
#include <stdio.h>

#include "api/http/json.h"
#include "api/relay.h"
#include "base/assert.h"
#include "base/json.h"

static const struct codec json_codec = {json_decode_call, json_encode_answer, "application/json"};

static void handle_ledger_call(struct exchange *exchange)
{
    relay_call(exchange, &json_codec);
}

static void merge_openapi_parts(struct buffer *document)
{
    json_t *whole = json_object();
    json_error_t progress;
    for (const unsigned char *at = openapi_document; openapi_document_end - at > 1;
         at += progress.position) {
        json_t *part = json_loadb((const char *)at, (size_t)(openapi_document_end - at),
                                  JSON_DISABLE_EOF_CHECK, &progress);
        ASSERT(json_object_update_recursive(whole, part) == 0);
        json_decref(part);
    }
    json_append(document, whole);
    json_decref(whole);
}

static void show_openapi(struct exchange *exchange)
{
    static struct buffer document;
    if (document.size == 0) {
        merge_openapi_parts(&document);
    }
    buffer_append(exchange_output(exchange), document.data, document.size);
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
