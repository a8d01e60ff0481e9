#include "api/http/public/answers.h"

#include <stdio.h>
#include <time.h>

#include "api/http/worker_route.h"
#include "base/clock.h"
#include "base/json.h"

struct limit_headers limit_headers_of(const struct verdict *verdict)
{
    struct limit_headers headers = {
        .wait_s = (uint32_t)((verdict->wait_ns + NS_PER_S - 1) / NS_PER_S),
    };
    int length = snprintf(headers.policy, sizeof headers.policy, "\"%s\";q=%u", verdict->bucket,
                          verdict->quota);
    if (verdict->window_s > 0) {
        snprintf(headers.policy + length, sizeof headers.policy - (size_t)length, ";w=%u",
                 verdict->window_s);
    }
    snprintf(headers.state, sizeof headers.state, "\"%s\";r=%u;t=%u", verdict->bucket,
             verdict->remaining, headers.wait_s);
    return headers;
}

bool answer_verdict(struct exchange *exchange, const struct verdict *verdict, const char *advice)
{
    struct limit_headers headers = limit_headers_of(verdict);
    exchange_add_header(exchange, "ratelimit-policy", headers.policy);
    exchange_add_header(exchange, "ratelimit", headers.state);
    if (!verdict->admitted) {
        char detail[256];
        snprintf(detail, sizeof detail, "the budget \"%s\" is spent%s", verdict->bucket, advice);
        exchange_fail(exchange,
                      &(struct problem){429, GRPC_RESOURCE_EXHAUSTED, "rate_limited", detail,
                                        .not_sent = true, .retry_after_s = headers.wait_s});
    }
    return verdict->admitted;
}

void answer_json(struct exchange *exchange, int http_status, json_t *body)
{
    struct buffer *output = exchange_output(exchange);
    json_append(output, body);
    buffer_append_text(output, "\n");
    json_decref(body);
    exchange_respond(exchange, http_status, "application/json");
}

bool answer_problem(struct exchange *exchange, int http_status, const char *code,
                    const char *detail)
{
    exchange_fail(exchange,
                  &(struct problem){http_status, GRPC_INVALID_ARGUMENT, code, detail,
                                    .not_sent = true, .retry_after_s = http_status == 503});
    return false;
}

void answer_failure(struct exchange *exchange, enum db_job_end end, const struct db_error *error)
{
    struct problem problem =
        end != DB_JOB_RAN ? worker_problem_of_job(end) : worker_problem_of_database(error);
    worker_conceal(&problem);
    exchange_fail(exchange, &problem);
}

static void forget(struct exchange *exchange)
{
    *(struct exchange **)exchange->handler_state = NULL;
}

void answer_later(struct exchange *exchange, struct exchange **holder)
{
    *holder = exchange;
    exchange->handler_state = holder;
    exchange->abandoned = forget;
}

json_t *answer_time(uint32_t wall_s)
{
    char text[32];
    struct tm utc;
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){wall_s}, &utc));
    return json_string(text);
}

json_t *answer_new_device(const struct limiter *limiter)
{
    struct claims claims = seal_new_claims(DEVICE_LIFETIME_S);
    char token[SEAL_TEXT_BYTES];
    seal_write(limiter_secret(limiter), SEAL_DEVICE, &claims, token);
    return json_pack("{s:s, s:o}", "device_token", token, "expires_at",
                     answer_time(claims.expires_s));
}
