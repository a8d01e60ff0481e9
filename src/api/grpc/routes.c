#include "api/grpc/routes.h"

#include <lastro/ledger/v1/ledger.pb-c.h>
#include <stdio.h>

#include "api/grpc/health.h"
#include "api/grpc/protobuf.h"
#include "api/grpc/reflection.h"
#include "api/relay.h"
#include "base/assert.h"
#include "base/memory.h"

static const struct route standard_routes[] = {
    {ROUTE_GRPC, "POST", "/grpc.health.v1.Health/Check", .handle = health_check},
    {ROUTE_GRPC_WATCH, "POST", "/grpc.health.v1.Health/Watch", .handle = health_watch},
    {ROUTE_GRPC_STREAM, "POST", "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
     .handle = reflection_answer},
    {ROUTE_GRPC_STREAM, "POST", "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
     .handle = reflection_answer},
};

static void handle_ledger_call(struct exchange *exchange)
{
    relay_call(exchange, &protobuf_codec);
}

void api_grpc_add_routes(struct router *router, struct api *api)
{
    /* The service lists its methods in the order of the operations. */
    const ProtobufCServiceDescriptor *service = &lastro__ledger__v1__ledger__descriptor;
    ASSERT(service->n_methods == LEDGER_OPERATION_COUNT);
    for (enum ledger_operation operation = 0; operation < LEDGER_OPERATION_COUNT; operation++) {
        char path[128];
        snprintf(path, sizeof path, "/%s/%s", service->name, service->methods[operation].name);
        relay_add_route(router, api, ROUTE_GRPC, path, operation, handle_ledger_call);
    }
    for (size_t i = 0; i < COUNT_OF(standard_routes); i++) {
        struct route route = standard_routes[i];
        route.context = api;
        router_add(router, &route);
    }
}
