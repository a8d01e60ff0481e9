#include "net/refusal.h"

#define REFUSAL(http, grpc, name, ...)                                                             \
    {                                                                                              \
        .http_status = http, .grpc_status = grpc, .code = name, .not_sent = true, __VA_ARGS__      \
    }

static const struct problem problems[REFUSAL_COUNT] = {
    [REFUSAL_MALFORMED] = REFUSAL(400, GRPC_INVALID_ARGUMENT, "malformed_request"),
    [REFUSAL_INVALID_TIMEOUT] = REFUSAL(400, GRPC_INVALID_ARGUMENT, "invalid_timeout"),
    [REFUSAL_UNAUTHENTICATED] = REFUSAL(401, GRPC_UNAUTHENTICATED, "unauthenticated"),
    [REFUSAL_FORBIDDEN] = REFUSAL(403, GRPC_PERMISSION_DENIED, "permission_denied"),
    [REFUSAL_NO_ROUTE] = REFUSAL(404, GRPC_UNIMPLEMENTED, "unknown_route"),
    [REFUSAL_METHOD] = REFUSAL(405, GRPC_UNIMPLEMENTED, "method_not_allowed"),
    [REFUSAL_TIMEOUT] = REFUSAL(408, GRPC_DEADLINE_EXCEEDED, "request_timeout"),
    [REFUSAL_BODY_TOO_LARGE] = REFUSAL(413, GRPC_RESOURCE_EXHAUSTED, "body_too_large"),
    [REFUSAL_MEDIA_TYPE] = REFUSAL(415, GRPC_UNIMPLEMENTED, "unsupported_media_type"),
    [REFUSAL_ENCODING] = REFUSAL(415, GRPC_UNIMPLEMENTED, "unsupported_encoding"),
    [REFUSAL_HEAD_TOO_LARGE] = REFUSAL(431, GRPC_RESOURCE_EXHAUSTED, "headers_too_large"),
    [REFUSAL_OVERLOADED] = REFUSAL(503, GRPC_RESOURCE_EXHAUSTED, "overloaded", .retry_after_s = 1),
    [REFUSAL_SHUTTING_DOWN] = REFUSAL(503, GRPC_UNAVAILABLE, "shutting_down", .retry_after_s = 1),
    [REFUSAL_DEADLINE] = REFUSAL(504, GRPC_DEADLINE_EXCEEDED, "deadline_exceeded"),
};

const struct problem *refusal_problem(enum refusal refusal)
{
    return &problems[refusal];
}
