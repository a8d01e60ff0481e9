/* The routes that need no session: device tokens, and all that takes a password. */
#include <sodium.h>
#include <stdlib.h>
#include <unistr.h>

#include "api/http/public/answers.h"
#include "api/http/public/public.h"
#include "base/clock.h"
#include "base/memory.h"
#include "net/edge.h"

enum { PASSWORD_CHARACTERS_MIN = 10 };

enum form { FORM_DEVICE, FORM_SIGNUP, FORM_LOGIN, FORM_CHANGE, FORM_RESET };

struct visit {
    struct entry entry;
    struct exchange *exchange; /* NULL once the caller has gone. */
    bool showed_pass;
    bool showed_device;
};

/* Each is NULL if the form does not have it. */
struct members {
    const char *email, *password, *new_password, *name, *tax_id, *reset_token;
    const char *device_token, *pass;
};

static bool unpack(json_t *body, enum form form, struct members *out, struct error *error)
{
    static const char *const expected[] = {
        [FORM_DEVICE] = "nothing",
        [FORM_SIGNUP] = "email, password, name and tax_id, and perhaps device_token or pass",
        [FORM_LOGIN] = "email and password, and perhaps device_token or pass",
        [FORM_CHANGE] = "email, password and new_password, and perhaps device_token or pass",
        [FORM_RESET] = "reset_token and new_password",
    };
    /* What a page has not stored yet comes as null. */
    if (form != FORM_DEVICE && form != FORM_RESET) {
        static const char *const optional[] = {"device_token", "pass"};
        for (size_t i = 0; i < COUNT_OF(optional); i++) {
            if (json_is_null(json_object_get(body, optional[i]))) {
                json_object_del(body, optional[i]);
            }
        }
    }
    json_error_t fault;
    int status = 0;
    if (form == FORM_DEVICE) {
        status = json_unpack_ex(body, &fault, 0, "{!}");
    } else if (form == FORM_RESET) {
        status = json_unpack_ex(body, &fault, 0, "{s:s, s:s !}", "reset_token", &out->reset_token,
                                "new_password", &out->new_password);
    } else {
        static const char *const formats[] = {
            [FORM_SIGNUP] = "{s:s, s:s, s?s, s?s, s:s, s:s !}",
            [FORM_LOGIN] = "{s:s, s:s, s?s, s?s !}",
            [FORM_CHANGE] = "{s:s, s:s, s?s, s?s, s:s !}",
        };
        bool is_new = form == FORM_SIGNUP;
        status =
            json_unpack_ex(body, &fault, 0, formats[form], "email", &out->email, "password",
                           is_new ? &out->new_password : &out->password, "device_token",
                           &out->device_token, "pass", &out->pass, is_new ? "name" : "new_password",
                           is_new ? &out->name : &out->new_password, "tax_id", &out->tax_id);
    }
    return status == 0 ||
           error_set(error, "the body takes these strings: %s (%s)", expected[form], fault.text);
}

static bool is_email(const char *text)
{
    for (const char *letter = text; *letter != '\0'; letter++) {
        if (*letter <= ' ' || *letter > '~' || strchr("<>,;\"", *letter) != NULL) {
            return false;
        }
    }
    const char *at = strchr(text, '@');
    return at != NULL && at > text && at == strrchr(text, '@') && strchr(at, '.') > at + 1 &&
           text[strlen(text) - 1] != '.';
}

static bool read_password(const char *text, size_t characters_min, char out[static PASSWORD_BYTES],
                          struct error *error)
{
    if (text == NULL) {
        return true;
    }
    size_t size = strlen(text);
    if (u8_mbsnlen((const uint8_t *)text, size) < characters_min || size >= PASSWORD_BYTES) {
        return error_set(error, "a password has at least %d characters and at most %d bytes",
                         PASSWORD_CHARACTERS_MIN, PASSWORD_BYTES - 1);
    }
    memcpy(out, text, size + 1);
    return true;
}

/* As the money path reads a holder, so that activation cannot fail on it. */
static bool read_holder(const json_t *body, struct entry *entry, struct error *error)
{
    struct denial denial;
    const struct fields fields = {body, "", &denial};
    const char *name = NULL;
    if (!fields_text(&fields, "name", REQUIRED, NAME_CHARACTERS_MAX, &name) ||
        !fields_wire_form(&fields, "tax_id", REQUIRED, tax_id_read, entry->tax_id)) {
        return error_set(error, "%s", denial.detail);
    }
    snprintf(entry->name, sizeof entry->name, "%s", name);
    return true;
}

static bool read_fields(const struct members *fields, struct entry *entry, struct error *error)
{
    char *account = entry->admission.applicant.account;
    if (fields->email != NULL &&
        (!policy_read_account(fields->email, account) || !is_email(account))) {
        return error_set(error, "email must be an address in ASCII, such as ana@example.com");
    }
    return read_password(fields->password, 1, entry->hashing.request.password, error) &&
           read_password(fields->new_password, PASSWORD_CHARACTERS_MIN,
                         entry->hashing.request.new_password, error);
}

static bool turn_away(struct exchange *exchange)
{
    switch (exchange->route->variant) {
    case FORM_SIGNUP:
        return answer_problem(exchange, 409, "email_taken", "this email already has an account");
    case FORM_RESET:
        return answer_problem(exchange, 401, "invalid_reset_token",
                              "the reset token is wrong, used, replaced or expired");
    default:
        return answer_problem(exchange, 401, "invalid_credentials",
                              "the email or the password is wrong");
    }
}

/* If it is false, the exchange has ended. */
static bool read_visit(struct exchange *exchange, struct visit *visit)
{
    const struct public_api *api = exchange->route->context;
    const struct seal_secret *secret = limiter_secret(api->limiter);
    struct applicant *applicant = &visit->entry.admission.applicant;
    json_t *body = worker_read_body(exchange, PUBLIC_BODY_KIB_MAX);
    if (body == NULL) {
        return false;
    }
    struct error error;
    struct members fields = {0};
    bool read = unpack(body, (enum form)exchange->route->variant, &fields, &error) &&
                read_fields(&fields, &visit->entry, &error) &&
                (fields.name == NULL || read_holder(body, &visit->entry, &error));
    if (!read) {
        answer_problem(exchange, 400, "invalid_request", error.message);
    } else if (applicant->action == ACTION_RESET &&
               !seal_read(secret, SEAL_RESET, fields.reset_token, clock_wall_ns(),
                          &applicant->reset)) {
        read = turn_away(exchange);
    } else {
        policy_read_tokens(secret, applicant, fields.device_token, fields.pass);
        visit->showed_pass = fields.pass != NULL;
        visit->showed_device = fields.device_token != NULL;
    }
    json_decref(body);
    return read;
}

/* Why a token that was shown did not help. */
static const char *advice_for(const struct visit *visit)
{
    const struct admission *admission = &visit->entry.admission;
    if (strncmp(admission->verdict.bucket, "network-", sizeof "network-" - 1) != 0) {
        return "";
    }
    return visit->showed_pass     ? "; the pass is not valid, or its event is not on now"
           : visit->showed_device ? "; the device token is not valid for this, or has expired"
                                  : "";
}

static void welcome(struct exchange *exchange, const struct entry *entry)
{
    const struct public_api *api = exchange->route->context;
    const struct seal_secret *secret = limiter_secret(api->limiter);
    char token[SEAL_TEXT_BYTES], device[SEAL_TEXT_BYTES], user[UUID_TEXT_BYTES];
    seal_write(secret, SEAL_SESSION, &entry->session, token);
    policy_write_known_device(secret, &entry->admission.applicant, entry->epoch, device);
    uuid_to_text(entry->session.subject.bytes, user);
    answer_json(exchange, exchange->route->variant == FORM_SIGNUP ? 201 : 200,
                json_pack("{s:s, s:s, s:o, s:s}", "user_id", user, "token", token, "expires_at",
                          answer_time(entry->session.expires_s), "device_token", device));
}

static void end_visit(struct visit *visit)
{
    sodium_memzero(&visit->entry.hashing, sizeof visit->entry.hashing);
    free(visit);
}

static void on_entered(struct entry *entry)
{
    struct visit *visit = CONTAINER_OF(entry, struct visit, entry);
    struct exchange *exchange = visit->exchange;
    if (exchange == NULL) {
        /* Nobody to tell. */
    } else if (entry->end == ENTRY_FAILED) {
        answer_failure(exchange, entry->job.end, &entry->error);
    } else if (entry->end == ENTRY_BUSY) {
        answer_problem(exchange, 503, "overloaded", "too many passwords are waiting to be hashed");
    } else if (answer_verdict(exchange, &entry->admission.verdict, advice_for(visit))) {
        entry->end == ENTRY_ENTERED ? welcome(exchange, entry) : (void)turn_away(exchange);
    }
    end_visit(visit);
}

static void on_device_decided(struct admission *admission)
{
    struct visit *visit = CONTAINER_OF(admission, struct visit, entry.admission);
    struct exchange *exchange = visit->exchange;
    if (exchange != NULL && admission_has_failed(admission)) {
        answer_failure(exchange, admission->job.end, &admission->error);
    } else if (exchange != NULL && answer_verdict(exchange, &admission->verdict, "")) {
        answer_json(exchange, 201, answer_new_device(admission->limiter));
    }
    end_visit(visit);
}

static void begin_visit(struct exchange *exchange)
{
    static const enum public_action actions[] = {
        [FORM_DEVICE] = ACTION_DEVICE, [FORM_SIGNUP] = ACTION_SIGNUP, [FORM_LOGIN] = ACTION_LOGIN,
        [FORM_CHANGE] = ACTION_LOGIN,  [FORM_RESET] = ACTION_RESET,
    };
    struct public_api *api = exchange->route->context;
    struct visit *visit = memory_allocate_zeroed(1, sizeof *visit);
    struct admission *admission = &visit->entry.admission;
    admission->applicant.action = actions[exchange->route->variant];
    admission->applicant.host = edge_host(exchange);
    /* The caller's timeout is not taken: cutting a commit short would drop the connection. */
    admission->job.deadline_ns =
        clock_monotonic_ns() + api->settings->database_deadline_ms * NS_PER_MS;
    if (!read_visit(exchange, visit)) {
        end_visit(visit);
        return;
    }
    answer_later(exchange, &visit->exchange);
    if (admission->applicant.action == ACTION_DEVICE) {
        admission->done = on_device_decided;
        limiter_admit(api->limiter, admission);
    } else {
        visit->entry.done = on_entered;
        entrance_enter(&api->entrance, &visit->entry);
    }
}

void public_add_entries(struct public_api *api)
{
    static const char *const paths[] = {
        [FORM_DEVICE] = "/v1/public/devices",       [FORM_SIGNUP] = "/v1/public/signup",
        [FORM_LOGIN] = "/v1/public/login",          [FORM_CHANGE] = "/v1/public/password",
        [FORM_RESET] = "/v1/public/password-reset",
    };
    for (int form = 0; form < (int)COUNT_OF(paths); form++) {
        router_add(api->router, &(struct route){ROUTE_HTTP, "POST", paths[form], SCOPE_NONE,
                                                begin_visit, api, form});
    }
}
