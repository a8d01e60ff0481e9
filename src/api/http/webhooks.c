#include "api/http/webhooks.h"

#include <sodium.h>
#include <sql.h>

#include "api/http/money/routes.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "events/outbox.h"
#include "events/webhook/sender.h"

enum { WEBHOOKS_MAX = 256, TYPES_MAX = 64, DESCRIPTION_BYTES_MAX = 1024 };
enum { GRACE_S = 86400, GRACE_S_MAX = 30 * 86400, PAGE = 100, PAGE_MAX = 1000 };

/* NULL, empty or -1 where the body leaves one out. */
struct webhook_fields {
    const char *url;
    char *shown_url;
    struct db_array types;
    const char *description;
    int enabled;
    struct action action;
};

/* An event type, one with ".*" after it, or "*". */
static bool is_type_pattern(const char *text)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (text == NULL || strlen(text) > EVENT_TYPE_BYTES_MAX) {
        return false;
    }
    size_t length;
    while ((length = strspn(text, letters)) > 0 && text[length] == '.') {
        text += length + 1;
    }
    return length > 0 ? text[length] == '\0' : strcmp(text, "*") == 0;
}

static bool read_types(struct worker_call *call, const json_t *list, struct db_array *types)
{
    size_t count = json_array_size(list);
    if (count == 0 || count > TYPES_MAX) {
        return worker_refuse(call, 400, "invalid_request", "event_types must list 1 to %d types",
                             TYPES_MAX);
    }
    for (size_t i = 0; i < count; i++) {
        const char *type = json_string_value(json_array_get(list, i));
        if (!is_type_pattern(type)) {
            return worker_refuse(call, 400, "invalid_request",
                                 "event_types[%zu] must be like order.shipped, order.* or *", i);
        }
        db_array_add_text(types, type);
    }
    return true;
}

/* Release the fields even on failure. */
static bool read_fields(struct worker_call *call, struct webhook_fields *fields, bool is_new)
{
    *fields = (struct webhook_fields){.enabled = -1};
    json_t *types = NULL, *reason = NULL;
    json_error_t fault;
    if (json_unpack_ex(call->body, &fault, 0,
                       is_new ? "{s:s, s:o, s?s, s?b, s?o !}" : "{s?s, s?o, s?s, s?b, s?o !}",
                       "url", &fields->url, "event_types", &types, "description",
                       &fields->description, "enabled", &fields->enabled, "reason", &reason) != 0) {
        return worker_refuse(call, 400, "invalid_request",
                             "the body takes url, description and reason, strings, "
                             "event_types, a list, and enabled, a boolean: %s",
                             fault.text);
    }
    if (fields->description != NULL && strlen(fields->description) > DESCRIPTION_BYTES_MAX) {
        return worker_refuse(call, 400, "invalid_request", "description may have at most %d bytes",
                             DESCRIPTION_BYTES_MAX);
    }
    if (fields->url != NULL) {
        struct error error;
        fields->shown_url =
            webhook_targets_check_url(webhooks_targets(call->route->context), fields->url, &error);
        if (fields->shown_url == NULL) {
            return worker_refuse(call, 422, "url_refused", "%s", error.message);
        }
        /* libcurl has decoded the escapes in its host. */
        json_t *text = json_string(fields->shown_url);
        json_decref(text);
        if (text == NULL) {
            return worker_refuse(call, 422, "url_refused", "the host of url must be UTF-8");
        }
    }
    return (types == NULL || read_types(call, types, &fields->types)) &&
           money_read_action(call, NULL, &fields->action);
}

static void release_fields(struct webhook_fields *fields)
{
    free(fields->shown_url);
    db_array_release(&fields->types);
}

/* The JSON in the first row. With no row it is NULL, and the call has been refused. */
static json_t *take_answer(struct worker_call *call, const struct db_rows *rows)
{
    if (rows->count == 0) {
        worker_refuse(call, 404, "webhook_not_found", "no webhook has this id");
        return NULL;
    }
    return json_loads(db_text(rows, 0, 0), 0, NULL);
}

static void answer(struct worker_call *call, const struct db_rows *rows)
{
    json_t *body = take_answer(call, rows);
    if (body != NULL) {
        worker_answer(call, 200, body);
    }
}

/* `secret` is a new one, which only this answer shows, or NULL. */
static void answer_change(struct worker_call *call, int http_status, const struct db_rows *rows,
                          const char *event, const uint8_t *secret)
{
    json_t *body = take_answer(call, rows);
    if (body == NULL) {
        return;
    }
    if (secret != NULL) {
        char text[sodium_base64_ENCODED_LEN(WEBHOOK_SECRET_BYTES, sodium_base64_VARIANT_ORIGINAL)];
        sodium_bin2base64(text, sizeof text, secret, WEBHOOK_SECRET_BYTES,
                          sodium_base64_VARIANT_ORIGINAL);
        json_object_set_new(body, "secret", json_sprintf("whsec_%s", text));
    }
    LOG(LOG_INFO, event, LOG_TEXT("webhook", json_text_of(body, "id")),
        LOG_TEXT("by", worker_principal(call)));
    webhooks_refresh(call->route->context);
    worker_answer(call, http_status, body);
}

static void create(struct db *db, struct worker_call *call)
{
    struct webhook_fields fields;
    struct db_rows rows;
    uint8_t secret[WEBHOOK_SECRET_BYTES];
    randombytes_buf(secret, sizeof secret);
    if (!read_fields(call, &fields, true)) {
        release_fields(&fields);
        return;
    }
    struct db_transaction *transaction = db_begin(db);
    DB_QUERY(transaction, &rows,
             "SELECT lastro.webhook_create($1, $2, $3, coalesce($4, ''), $5, $6, $7)",
             DB_TEXT(fields.url), DB_TEXT(fields.shown_url), DB_TEXTS(&fields.types),
             DB_TEXT(fields.description), DB_BOOLEAN(fields.enabled != 0),
             DB_BYTES(secret, sizeof secret), DB_INTEGER(WEBHOOKS_MAX));
    if (action_commit_change(transaction, &fields.action, clock_wall_ns(), "webhook.create",
                             &rows)) {
        if (rows.count == 0) {
            worker_refuse(call, 422, "too_many_webhooks", "the limit is %d webhooks", WEBHOOKS_MAX);
        } else {
            answer_change(call, 201, &rows, "webhook_created", secret);
        }
    }
    release_fields(&fields);
}

static void change(struct db *db, struct worker_call *call)
{
    static const char *const states[] = {NULL, "disabled", "enabled"};
    struct webhook_fields fields;
    struct db_rows rows;
    if (read_fields(call, &fields, false)) {
        struct db_transaction *transaction = db_begin(db);
        DB_QUERY(transaction, &rows, sql_events_webhook_change,
                 DB_TEXT(worker_parameter(call, "id")), DB_TEXT(fields.url),
                 DB_TEXT(fields.shown_url), DB_TEXTS(&fields.types), DB_TEXT(fields.description),
                 DB_TEXT(states[fields.enabled + 1]));
        if (action_commit_change(transaction, &fields.action, clock_wall_ns(), "webhook.change",
                                 &rows)) {
            answer_change(call, 200, &rows, "webhook_changed", NULL);
        }
    }
    release_fields(&fields);
}

static void rotate(struct db *db, struct worker_call *call)
{
    json_int_t grace_s = GRACE_S;
    json_t *reason = NULL;
    struct action action;
    struct db_rows rows;
    uint8_t secret[WEBHOOK_SECRET_BYTES];
    randombytes_buf(secret, sizeof secret);
    if (json_unpack(call->body, "{s?I, s?o !}", "grace_s", &grace_s, "reason", &reason) != 0 ||
        grace_s < 0 || grace_s > GRACE_S_MAX) {
        worker_refuse(call, 400, "invalid_request",
                      "the body may hold just reason and grace_s, a whole number from 0 to %d",
                      GRACE_S_MAX);
    } else if (money_read_action(call, NULL, &action)) {
        struct db_transaction *transaction = db_begin(db);
        DB_QUERY(transaction, &rows, sql_events_webhook_rotate,
                 DB_TEXT(worker_parameter(call, "id")), DB_BYTES(secret, sizeof secret),
                 DB_INTEGER(grace_s));
        if (action_commit_change(transaction, &action, clock_wall_ns(), "webhook.rotate_secret",
                                 &rows)) {
            answer_change(call, 200, &rows, "webhook_secret_rotated", secret);
        }
    }
}

static void delete_one(struct db *db, struct worker_call *call)
{
    struct db_rows rows;
    struct action action;
    if (!money_read_action(call, "reason", &action)) {
        return;
    }
    struct db_transaction *transaction = db_begin(db);
    DB_QUERY(transaction, &rows, sql_events_webhook_delete, DB_TEXT(worker_parameter(call, "id")));
    if (action_commit_change(transaction, &action, clock_wall_ns(), "webhook.delete", &rows)) {
        answer_change(call, 200, &rows, "webhook_deleted", NULL);
    }
}

static void list(struct db *db, struct worker_call *call)
{
    struct db_rows rows;
    if (DB_READ(db, &rows, sql_events_webhook_list)) {
        answer(call, &rows);
    }
}

static void show(struct db *db, struct worker_call *call)
{
    struct db_rows rows;
    if (DB_READ(db, &rows, sql_events_webhook_find, DB_TEXT(worker_parameter(call, "id")))) {
        answer(call, &rows);
    }
}

static void list_deliveries(struct db *db, struct worker_call *call)
{
    const char *outcome = worker_parameter(call, "outcome");
    int64_t limit = PAGE;
    int64_t before = INT64_MAX;
    u128 event = 0;
    struct db_rows rows;
    if (outcome != NULL && strcmp(outcome, "delivered") != 0 && strcmp(outcome, "failed") != 0) {
        worker_refuse(call, 400, "invalid_request", "outcome must be delivered or failed");
    } else if (worker_id_parameter(call, "event_id", &event) &&
               worker_number_parameter(call, "limit", 1, PAGE_MAX, &limit) &&
               worker_number_parameter(call, "before", 1, INT64_MAX, &before) &&
               DB_READ(db, &rows, sql_events_webhook_attempts,
                       DB_TEXT(worker_parameter(call, "id")), DB_INTEGER(before), DB_ID(event),
                       DB_TEXT(outcome), DB_INTEGER(limit))) {
        answer(call, &rows);
    }
}

void webhook_routes_add(struct worker_routes *routes, struct webhooks *webhooks)
{
    const struct worker_route all[] = {
        {"POST", "/v1/webhooks", SCOPE_ADMIN, create, .context = webhooks},
        {"GET", "/v1/webhooks", SCOPE_ADMIN, .handle = list},
        {"GET", "/v1/webhooks/{id}", SCOPE_ADMIN, .handle = show},
        {"PATCH", "/v1/webhooks/{id}", SCOPE_ADMIN, change, .context = webhooks},
        {"DELETE", "/v1/webhooks/{id}", SCOPE_ADMIN, delete_one, .context = webhooks},
        {"POST", "/v1/webhooks/{id}/rotate-secret", SCOPE_ADMIN, rotate, .context = webhooks},
        {"GET", "/v1/webhooks/{id}/deliveries", SCOPE_ADMIN, list_deliveries,
         .query = "limit before event_id outcome"},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        worker_routes_add(routes, &all[i]);
    }
}
