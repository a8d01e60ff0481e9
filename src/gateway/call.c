#include "gateway/call.h"

const char *gateway_error_name(enum gateway_error error)
{
    static const char *const names[GATEWAY_ERROR_COUNT] = {
        [GATEWAY_OK] = "ok",
        [GATEWAY_INVALID_FILTER] = "invalid_filter",
        [GATEWAY_BATCH_TOO_LARGE] = "batch_too_large",
        [GATEWAY_UNSAFE_IMPORT] = "unsafe_import",
        [GATEWAY_FENCED] = "permission_denied",
        [GATEWAY_OVERLOADED] = "overloaded",
        [GATEWAY_SHUTTING_DOWN] = "shutting_down",
        [GATEWAY_BREAKER_OPEN] = "breaker_open",
        [GATEWAY_DEADLINE_EXCEEDED] = "deadline_exceeded",
        [GATEWAY_UNAVAILABLE] = "unavailable",
        [GATEWAY_STORAGE_FAILED] = "storage_failed",
    };
    return names[error];
}

const char *gateway_outcome_name(enum gateway_outcome outcome)
{
    static const char *const names[GATEWAY_OUTCOME_COUNT] = {
        [GATEWAY_UNKNOWN] = "unknown",
        [GATEWAY_CREATED] = "created",
        [GATEWAY_EXISTS] = "exists",
        [GATEWAY_FAILED] = "failed",
    };
    return names[outcome];
}
