/* The limiter as an API, for teams that have an edge and logins of their own. It draws on the same
 * buckets as the public listener. */
#include <stdlib.h>

#include "api/http/public/answers.h"
#include "api/http/public/public.h"
#include "base/clock.h"
#include "base/memory.h"
#include "net/networks.h"

enum { DECISION, OUTCOME };

struct query {
    struct admission admission;
    struct exchange *exchange; /* NULL once the caller has gone. */
};

struct members {
    const char *action, *address, *account, *device_token, *pass, *principal;
    int succeeded;
};

static json_t *describe(const struct verdict *verdict)
{
    struct limit_headers headers = limit_headers_of(verdict);
    json_t *fields =
        json_pack("{s:s, s:s}", "RateLimit-Policy", headers.policy, "RateLimit", headers.state);
    if (!verdict->admitted) {
        json_object_set_new(fields, "Retry-After", json_sprintf("%u", headers.wait_s));
    }
    return json_pack("{s:b, s:s, s:I, s:I, s:o}", "allowed", verdict->admitted, "budget",
                     verdict->bucket, "remaining", (json_int_t)verdict->remaining, "retry_after_s",
                     (json_int_t)(verdict->admitted ? 0 : headers.wait_s), "headers", fields);
}

static json_t *answer_of(const struct admission *admission)
{
    const struct applicant *applicant = &admission->applicant;
    if (admission->ending == 0) {
        json_t *answer = describe(&admission->verdict);
        if (admission->verdict.admitted && applicant->action == ACTION_DEVICE) {
            json_object_update_new(answer, answer_new_device(admission->limiter));
        }
        return answer;
    }
    if (admission->ending == ENDING_FAILED) {
        return json_object();
    }
    char token[SEAL_TEXT_BYTES];
    policy_write_known_device(limiter_secret(admission->limiter), applicant,
                              admission->standing.epoch, token);
    return json_pack("{s:s}", "device_token", token);
}

static void on_done(struct admission *admission)
{
    struct query *query = CONTAINER_OF(admission, struct query, admission);
    if (query->exchange != NULL && admission_has_failed(admission)) {
        answer_failure(query->exchange, admission->job.end, &admission->error);
    } else if (query->exchange != NULL) {
        answer_json(query->exchange, 200, answer_of(admission));
    }
    free(query);
}

static bool unpack(json_t *body, int variant, struct members *fields, struct error *error)
{
    json_error_t fault;
    return json_unpack_ex(body, &fault, 0,
                          variant == DECISION ? "{s:s, s?s, s?s, s?s, s?s, s?s !}"
                                              : "{s:s, s?s, s?s, s?s, s?s, s?s, s:b !}",
                          "action", &fields->action, "address", &fields->address, "account",
                          &fields->account, "device_token", &fields->device_token, "pass",
                          &fields->pass, "principal", &fields->principal, "succeeded",
                          &fields->succeeded) == 0 ||
           error_set(error,
                     "the body takes the strings action, address, account, device_token, pass and "
                     "principal%s: %s",
                     variant == DECISION ? "" : ", and the boolean succeeded", fault.text);
}

static bool read_applicant(const struct members *fields, int variant, struct applicant *applicant,
                           struct error *error)
{
    if (strcmp(fields->action, "signup") == 0) {
        applicant->action = ACTION_SIGNUP;
    } else if (strcmp(fields->action, "login") == 0) {
        applicant->action = ACTION_LOGIN;
    } else if (strcmp(fields->action, "device") == 0 && variant == DECISION) {
        applicant->action = ACTION_DEVICE;
    } else {
        return error_set(error, "action must be %s",
                         variant == DECISION ? "device, signup, login, or call with a principal"
                                             : "signup or login");
    }
    if (fields->address == NULL ||
        !host_parse(fields->address, strlen(fields->address), &applicant->host)) {
        return error_set(error, "address must be the caller's IP address, with no port");
    }
    bool needs_account = applicant->action == ACTION_LOGIN || variant == OUTCOME;
    return !needs_account ||
           (fields->account != NULL && policy_read_account(fields->account, applicant->account)) ||
           error_set(error, "account must be the name that is logged in with, of 1 to %d bytes",
                     ACCOUNT_NAME_BYTES - 1);
}

static void submit(struct exchange *exchange, const struct members *fields,
                   const struct applicant *applicant)
{
    const struct public_api *api = exchange->route->context;
    struct query *query = memory_allocate_zeroed(1, sizeof *query);
    struct admission *admission = &query->admission;
    admission->applicant = *applicant;
    admission->done = on_done;
    admission->job.deadline_ns =
        worker_deadline_ns(exchange, api->settings->database_deadline_ms * NS_PER_MS);
    policy_read_tokens(limiter_secret(api->limiter), &admission->applicant, fields->device_token,
                       fields->pass);
    answer_later(exchange, &query->exchange);
    if (exchange->route->variant == DECISION) {
        limiter_admit(api->limiter, admission);
    } else {
        limiter_settle(api->limiter, admission,
                       fields->succeeded ? ENDING_SUCCEEDED : ENDING_FAILED);
    }
}

static void handle(struct exchange *exchange)
{
    const struct public_api *api = exchange->route->context;
    int variant = exchange->route->variant;
    struct error error;
    struct members fields = {0};
    struct applicant applicant = {0};
    json_t *body = worker_read_body(exchange, WORKER_BODY_KIB_MAX);
    if (body == NULL) {
        return;
    }
    bool read = unpack(body, variant, &fields, &error);
    if (read && variant == DECISION && strcmp(fields.action, "call") == 0 &&
        fields.principal != NULL) {
        struct verdict verdict = limiter_count_call(api->limiter, fields.principal);
        answer_json(exchange, 200, describe(&verdict));
    } else if (read && read_applicant(&fields, variant, &applicant, &error)) {
        submit(exchange, &fields, &applicant);
    } else {
        answer_problem(exchange, 400, "invalid_request", error.message);
    }
    json_decref(body);
}

void public_add_decisions(struct public_api *api)
{
    router_add(api->operator_router, &(struct route){ROUTE_HTTP, "POST", "/v1/limits/decisions",
                                                     SCOPE_WRITE, handle, api, DECISION});
    router_add(api->operator_router, &(struct route){ROUTE_HTTP, "POST", "/v1/limits/outcomes",
                                                     SCOPE_WRITE, handle, api, OUTCOME});
}
