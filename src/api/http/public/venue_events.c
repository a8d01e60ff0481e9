/* Events that raise the budgets of a venue's networks and of those who hold passes. */
#include <sql.h>

#include "api/http/money/routes.h"
#include "api/http/public/public.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "net/networks.h"

enum { PEOPLE_MAX = 1000000, PASSES_MAX = 100000, NAME_BYTES_MAX = 256 };

static bool read_networks(struct worker_call *call, const json_t *list, struct db_array *texts)
{
    if (list != NULL && (!json_is_array(list) || json_array_size(list) > NETWORKS_MAX)) {
        return worker_refuse(call, 400, "invalid_request", "networks must list at most %d strings",
                             NETWORKS_MAX);
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        struct networks networks;
        struct error error;
        if (!networks_parse(&networks, "networks", text != NULL ? text : "", &error)) {
            return worker_refuse(call, 400, "invalid_request", "%s", error.message);
        }
        if (networks.count > 1) {
            return worker_refuse(call, 400, "invalid_request", "networks[%zu] must be one network",
                                 i);
        }
        const struct network *network = &networks.items[0];
        int bits = __builtin_popcountll((uint64_t)(network->mask >> 64)) +
                   __builtin_popcountll((uint64_t)network->mask);
        char host[HOST_TEXT_BYTES], cidr[HOST_TEXT_BYTES + 16];
        host_format(network->address, host);
        snprintf(cidr, sizeof cidr, "%s/%d", host,
                 host_is_ipv4(network->address) ? bits - 96 : bits);
        db_array_add_text(texts, cidr);
    }
    return true;
}

static bool refuse_missing(struct worker_call *call)
{
    return worker_refuse(call, 404, "venue_event_not_found", "no venue event has this id");
}

/* `change` is for the log, or NULL. */
static void answer(struct worker_call *call, int http_status, const struct db_rows *rows,
                   const char *change)
{
    if (rows->count == 0) {
        refuse_missing(call);
        return;
    }
    json_t *body = json_loads(db_text(rows, 0, 0), 0, NULL);
    if (change != NULL) {
        LOG(LOG_INFO, change, LOG_TEXT("id", json_text_of(body, "id")),
            LOG_TEXT("by", worker_principal(call)));
    }
    worker_answer(call, http_status, body);
}

static void answer_creation(struct worker_call *call, const struct db_rows *rows)
{
    if (rows->count > 0) {
        answer(call, 201, rows, "venue_event_created");
    } else {
        worker_refuse(call, 400, "invalid_request",
                      "starts_at and ends_at must be times with an offset, such as "
                      "2027-03-01T18:00:00-03:00; the end comes in the future, within 31 days "
                      "after the start and within two years from now");
    }
}

static bool commit_change(struct db_transaction *transaction, const struct worker_call *call,
                          const struct action *action, const char *name, const struct db_rows *rows)
{
    const struct public_api *api = call->route->context;
    return action_commit_change(transaction, action, money_now_ns(api->money), name, rows);
}

static void create(struct db *db, struct worker_call *call)
{
    const char *name = NULL, *starts_at = NULL, *ends_at = NULL;
    json_int_t size = 0;
    json_t *list = NULL, *reason = NULL;
    struct action action;
    json_error_t fault;
    struct db_array networks = {0};
    struct db_rows rows;
    if (json_unpack_ex(call->body, &fault, 0, "{s:s, s?s, s:s, s:I, s?o, s?o !}", "name", &name,
                       "starts_at", &starts_at, "ends_at", &ends_at, "size", &size, "networks",
                       &list, "reason", &reason) != 0) {
        worker_refuse(
            call, 400, "invalid_request",
            "the body takes name, ends_at and size, and perhaps starts_at, networks and reason: %s",
            fault.text);
    } else if (name[0] == '\0' || strlen(name) > NAME_BYTES_MAX) {
        worker_refuse(call, 400, "invalid_request", "name must have 1 to %d bytes", NAME_BYTES_MAX);
    } else if (size < 1 || size > PEOPLE_MAX) {
        worker_refuse(call, 400, "invalid_request", "size must be from 1 to %d people", PEOPLE_MAX);
    } else if (read_networks(call, list, &networks) && money_read_action(call, NULL, &action)) {
        struct db_transaction *transaction = db_begin(db);
        DB_QUERY(transaction, &rows, sql_onboarding_venue_events_create, DB_TEXT(name),
                 DB_TEXT(starts_at), DB_TEXT(ends_at), DB_INTEGER(size), DB_TEXTS(&networks));
        if (commit_change(transaction, call, &action, "venue_event.create", &rows)) {
            answer_creation(call, &rows);
        }
    }
    db_array_release(&networks);
}

static void list(struct db *db, struct worker_call *call)
{
    struct db_rows rows;
    if (DB_READ(db, &rows, sql_onboarding_venue_events_list)) {
        answer(call, 200, &rows, NULL);
    }
}

static void show(struct db *db, struct worker_call *call)
{
    struct db_rows rows;
    if (DB_READ(db, &rows,
                "SELECT lastro.venue_event_json(e) FROM lastro.venue_events e WHERE id = $1",
                DB_ID(money_path_id(call)))) {
        answer(call, 200, &rows, NULL);
    }
}

static void cancel(struct db *db, struct worker_call *call)
{
    struct db_rows rows;
    struct action action;
    if (!money_read_action(call, "reason", &action)) {
        return;
    }
    struct db_transaction *transaction = db_begin(db);
    DB_QUERY(transaction, &rows, sql_onboarding_venue_events_cancel, DB_ID(money_path_id(call)));
    if (commit_change(transaction, call, &action, "venue_event.cancel", &rows)) {
        answer(call, 200, &rows, "venue_event_cancelled");
    }
}

/* A pass follows from its event and its number, so asking again makes no more of them. */
static void write_passes(struct worker_call *call, struct claims *pass, int64_t from, int64_t count)
{
    const struct public_api *api = call->route->context;
    struct buffer csv = {0};
    buffer_append_text(&csv, "number,pass\r\n");
    for (pass->number = (uint32_t)from; pass->number < from + count; pass->number++) {
        char text[SEAL_TEXT_BYTES];
        seal_write(limiter_secret(api->limiter), SEAL_PASS, pass, text);
        buffer_format(&csv, "%u,%s\r\n", pass->number, text);
    }
    worker_answer_bytes(call, 200, "text/csv", &csv);
}

static void issue_passes(struct db *db, struct worker_call *call)
{
    u128 id = money_path_id(call);
    struct db_rows rows;
    if (!DB_READ(db, &rows, "SELECT size, ends_at FROM lastro.venue_events WHERE id = $1",
                 DB_ID(id))) {
        return;
    }
    if (rows.count == 0) {
        refuse_missing(call);
        return;
    }
    int64_t size = db_integer(&rows, 0, 0);
    int64_t from = 1;
    if (!worker_number_parameter(call, "from", 1, size, &from)) {
        return;
    }
    int64_t count = size - from + 1;
    if (!worker_number_parameter(call, "count", 1, count, &count)) {
        return;
    }
    if (count > PASSES_MAX) {
        worker_refuse(call, 400, "invalid_request",
                      "one answer holds at most %d passes: give from and count", PASSES_MAX);
        return;
    }
    struct claims pass = {.expires_s = (uint32_t)(db_time_ns(&rows, 0, 1) / NS_PER_S + 1)};
    db_value_of_id(id, pass.subject.bytes);
    write_passes(call, &pass, from, count);
}

void public_add_venue_events(struct public_api *api)
{
    const struct worker_route all[] = {
        {"POST", "/v1/venue-events", SCOPE_ADMIN, create, .context = api},
        {"GET", "/v1/venue-events", SCOPE_ADMIN, .handle = list},
        {"GET", "/v1/venue-events/{id}", SCOPE_ADMIN, .handle = show},
        {"POST", "/v1/venue-events/{id}/cancel", SCOPE_ADMIN, cancel, .context = api},
        {"GET", "/v1/venue-events/{id}/passes", SCOPE_ADMIN, issue_passes, api,
         .query = "from count"},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        worker_routes_add(api->operator_routes, &all[i]);
    }
}
