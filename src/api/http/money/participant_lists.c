/* Loading Banco Central's lists of participants, and searching them. */
#include <sodium.h>

#include "api/http/money/lists.h"
#include "money/participant_list.h"

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000, IMPORT_DEADLINE_MS = 30000 };

/* In Base64, because the published files are not UTF-8. */
static bool read_content(const struct fields *fields, struct buffer *bytes)
{
    const json_t *content = fields_get(fields, "content_base64");
    size_t length = json_string_length(content);
    return (json_is_string(content) &&
            sodium_base642bin(buffer_reserve(bytes, length), length, json_string_value(content),
                              length, "\r\n", &bytes->size, NULL,
                              sodium_base64_VARIANT_ORIGINAL) == 0) ||
           fields_refuse(fields, "content_base64", "must be the file's bytes in Base64");
}

static void import(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct fields fields = {call->body, "", &denial};
    struct buffer bytes = {0};
    struct action action;
    bool dry_run = false;
    json_t *report = NULL;
    if (fields_allow(&fields, "content_base64 dry_run reason") &&
        fields_boolean(&fields, "dry_run", &dry_run) &&
        (dry_run || action_read(&action, &fields, worker_principal(call))) &&
        read_content(&fields, &bytes)) {
        report = participant_list_import(money_of(call), db, bytes.data, bytes.size,
                                         dry_run ? NULL : &action, &denial);
    }
    money_answer_object(call, report, &denial);
    buffer_release(&bytes);
}

static void summarise(struct db *db, struct worker_call *call)
{
    struct denial denial;
    money_answer_object(call, participant_list_summarise(db, &denial), &denial);
}

static void search(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct participant_query query = {worker_parameter(call, "list"),
                                      worker_parameter(call, "search"),
                                      worker_parameter(call, "after"), PAGE_DEFAULT};
    if (worker_number_parameter(call, "limit", 1, PAGE_MAX, &query.limit)) {
        money_answer_object(call, participant_list_read(db, &query, &denial), &denial);
    }
}

void participant_list_routes_add(const struct money_routes *routes)
{
    static const struct worker_route all[] = {
        {"POST", "/v1/participant-lists", SCOPE_ADMIN, .handle = import,
         .deadline_ms = IMPORT_DEADLINE_MS},
        {"GET", "/v1/participant-lists", SCOPE_READ, .handle = summarise},
        {"GET", "/v1/participant-lists/{list}", SCOPE_READ, .handle = search,
         .query = "search limit after"},
    };
    MONEY_ROUTES_ADD(routes, all);
}
