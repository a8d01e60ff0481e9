/* The global directory of wallets: its regions, their signed calls, and its listing. */
#include <sql.h>
#include <stdlib.h>

#include "api/http/money/routes.h"
#include "base/memory.h"
#include "money/action.h"
#include "onboarding/directory/mirror.h"

enum { REGION_LENGTH_MAX = 32, PAGE_DEFAULT = 100, PAGE_MAX = 1000 };

static void receive(struct db *db, struct worker_call **calls, uint32_t count)
{
    struct mirror_call *mirrored = memory_allocate_zeroed(count, sizeof *mirrored);
    for (uint32_t i = 0; i < count; i++) {
        mirrored[i].region = worker_parameter(calls[i], "region");
        mirrored[i].proof = &calls[i]->proof;
        mirrored[i].event = calls[i]->body;
    }
    mirror_apply(db, mirrored, count);
    for (uint32_t i = 0; i < count; i++) {
        if (mirrored[i].denial.code != NULL) {
            money_refuse(calls[i], &mirrored[i].denial);
        } else {
            worker_answer(calls[i], 200, json_pack("{s:s}", "outcome", mirrored[i].outcome));
        }
    }
    free(mirrored);
}

static bool read_secret(const struct fields *fields, uint8_t secret[static WEBHOOK_SECRET_BYTES])
{
    return webhook_secret_parse(json_string_value(fields_get(fields, "secret")), secret) ||
           fields_refuse(fields, "secret", "must be that of the region's webhook, from whsec_ on");
}

static bool check_name(const char *name, struct denial *denial)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return (name[length] == '\0' && length <= REGION_LENGTH_MAX) ||
           deny(denial, 422, "invalid_field",
                "a region's name is up to %d small letters, digits and hyphens", REGION_LENGTH_MAX);
}

static void put_region(struct db *db, struct worker_call *call)
{
    const char *name = worker_parameter(call, "region");
    struct denial denial;
    struct fields fields = {call->body, "", &denial};
    struct action action;
    uint8_t secret[WEBHOOK_SECRET_BYTES];
    if (!check_name(name, &denial) || !fields_allow(&fields, "secret reason") ||
        !read_secret(&fields, secret) || !action_read(&action, &fields, worker_principal(call))) {
        money_refuse(call, &denial);
        return;
    }
    struct db_transaction *transaction = db_begin(db);
    DB_QUEUE(transaction, NULL, sql_onboarding_directory_register, DB_TEXT(name),
             DB_BYTES(secret, sizeof secret));
    action_record(transaction, &action, money_now_ns(money_of(call)), "region.register", name);
    if (db_commit(transaction)) {
        worker_answer(call, 200, json_pack("{s:s}", "region", name));
    }
}

static void delete_region(struct db *db, struct worker_call *call)
{
    const char *name = worker_parameter(call, "region");
    struct denial denial;
    struct action action;
    if (!action_read(&action, &(struct fields){call->body, "", &denial}, worker_principal(call))) {
        money_refuse(call, &denial);
        return;
    }
    struct db_transaction *transaction = db_begin(db);
    struct db_rows gone;
    if (DB_QUERY(transaction, &gone, "DELETE FROM lastro.regions WHERE name = $1", DB_TEXT(name)) &&
        gone.count == 0) {
        db_rollback(transaction);
        worker_refuse(call, 404, "region_not_found", "there is no such region");
        return;
    }
    action_record(transaction, &action, money_now_ns(money_of(call)), "region.delete", name);
    if (db_commit(transaction)) {
        worker_answer(call, 200, json_pack("{s:s}", "region", name));
    }
}

static void list(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct fields fields = {call->parameters, "", &denial};
    char tax_id[TAX_ID_BYTES];
    u128 after = 0;
    int64_t limit = PAGE_DEFAULT;
    struct db_rows rows;
    if (!fields_wire_form(&fields, "tax_id",
                          fields_get(&fields, "tax_id") != NULL ? REQUIRED : OPTIONAL,
                          tax_id_read_shape, tax_id) ||
        !fields_id(&fields, "after", OPTIONAL, &after)) {
        money_refuse(call, &denial);
        return;
    }
    if (!worker_number_parameter(call, "limit", 1, PAGE_MAX, &limit) ||
        !DB_READ(db, &rows, sql_onboarding_directory_list,
                 DB_TEXT(tax_id[0] != '\0' ? tax_id : NULL),
                 DB_TEXT(worker_parameter(call, "region")), DB_ID(after), DB_INTEGER(limit + 1))) {
        return;
    }
    struct buffer text = {0};
    buffer_append_text(&text, "{\"wallets\":[");
    for (uint32_t row = 0; row < rows.count && row < limit; row++) {
        buffer_format(&text, "%s%.*s,\"region\":\"%s\"}", row > 0 ? "," : "",
                      (int)db_size(&rows, row, 2) - 1, db_text(&rows, row, 2),
                      db_text(&rows, row, 1));
    }
    if (rows.count > limit) {
        char next[UUID_TEXT_BYTES];
        id_to_text(db_id(&rows, (uint32_t)limit - 1, 0), next);
        buffer_format(&text, "],\"next\":\"%s\"}\n", next);
    } else {
        buffer_append_text(&text, "],\"next\":null}\n");
    }
    worker_answer_bytes(call, 200, "application/json", &text);
}

static void announce(struct db *db, struct worker_call *call)
{
    int64_t after = 0;
    uint32_t count = 0;
    struct action action;
    if (worker_number_parameter(call, "after", 0, INT64_MAX, &after) &&
        money_read_action(call, "reason", &action) &&
        mirror_announce(money_of(call), db, &action, &after, &count)) {
        worker_answer(call, 200,
                      json_pack("{s:i, s:o?}", "announced", (int)count, "next",
                                after != 0 ? json_sprintf("%lld", (long long)after) : NULL));
    }
}

void directory_routes_add(const struct money_routes *routes)
{
    const struct worker_route all[] = {
        {"PUT", "/v1/directory/regions/{region}", SCOPE_ADMIN, .handle = put_region},
        {"DELETE", "/v1/directory/regions/{region}", SCOPE_ADMIN, .handle = delete_region,
         .deadline_ms = 600000},
        {"POST", "/v1/directory/regions/{region}/events", SCOPE_NONE, .handle_batch = receive,
         .deadline_ms = routes->money->settings->database_deadline_ms, .is_signed = true},
        {"POST", "/v1/directory/announcements", SCOPE_ADMIN, .handle = announce, .query = "after"},
        {"GET", "/v1/wallet/wallets", SCOPE_READ, .handle = list,
         .query = "tax_id region limit after"},
    };
    MONEY_ROUTES_ADD(routes, all);
}
