/* Listing the payments that wait for their day, and cancelling one. */
#include <sql.h>

#include "api/http/money/routes.h"
#include "brazil/calendar.h"
#include "money/reading.h"
#include "money/schedule.h"

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000 };

struct filter {
    u128 wallet_id, after;
    int32_t first_day, last_day;
    int64_t limit;
};

static bool read_id(struct worker_call *call, const char *name, u128 *id)
{
    const char *text = worker_parameter(call, name);
    return text == NULL || (id_parse(text, id) && *id != 0) ||
           worker_refuse(call, 400, "invalid_request", "%s must be an id", name);
}

static bool read_day(struct worker_call *call, const char *name, int32_t *day)
{
    const char *text = worker_parameter(call, name);
    return text == NULL || date_parse(text, day) ||
           worker_refuse(call, 400, "invalid_request", "%s must be a date such as 2027-03-01",
                         name);
}

static void answer_page(struct worker_call *call, const struct db_rows *rows, uint32_t limit)
{
    struct arena arena = {0};
    struct buffer text = {0};
    buffer_append_text(&text, "{\"schedules\":[");
    for (uint32_t row = 0; row < rows->count && row < limit; row++) {
        buffer_append_text(&text, row > 0 ? "," : "");
        payment_describe(&text, reading_payment(rows, row, &arena), NULL);
    }
    if (rows->count > limit) {
        char next[UUID_TEXT_BYTES];
        id_to_text(db_id(rows, limit - 1, 0), next);
        buffer_format(&text, "],\"next\":\"%s\"}\n", next);
    } else {
        buffer_append_text(&text, "]}\n");
    }
    worker_answer_bytes(call, 200, "application/json", &text);
    arena_release(&arena);
}

static void list(struct db *db, struct worker_call *call)
{
    struct filter filter = {.limit = PAGE_DEFAULT};
    date_from_civil((struct civil_date){YEAR_LAST, 12, 31}, &filter.last_day);
    struct db_rows rows;
    if (read_id(call, "wallet_id", &filter.wallet_id) && read_id(call, "after", &filter.after) &&
        read_day(call, "from", &filter.first_day) && read_day(call, "to", &filter.last_day) &&
        worker_number_parameter(call, "limit", 1, PAGE_MAX, &filter.limit) &&
        DB_READ(db, &rows, sql_money_list_schedules, DB_BOOLEAN(filter.wallet_id != 0),
                DB_ID(filter.wallet_id), DB_BOOLEAN(filter.after != 0), DB_ID(filter.after),
                DB_TIME(sao_paulo_instant(filter.first_day, 0)),
                DB_TIME(sao_paulo_instant(filter.last_day, MINUTES_PER_DAY)),
                DB_INTEGER(filter.limit + 1))) {
        answer_page(call, &rows, (uint32_t)filter.limit);
    }
}

static void cancel(struct db *db, struct worker_call *call)
{
    struct workplace workplace = money_workplace(db, &call, 1);
    struct cancellation cancellation = {.payment_id = money_path_id(call)};
    struct errand *errand = &cancellation.errand;
    struct fields fields = {call->body, "", &errand->denial};
    if (fields_allow(&fields, "reason")) {
        action_read_optional(&cancellation.action, &fields, worker_principal(call), "");
    }
    flow_transact(&workplace, &cancellation_flow, &errand, 1);
    money_answer_errand(call, 200, errand);
    arena_release(&workplace.arena);
}

void schedule_routes_add(const struct money_routes *routes)
{
    static const struct worker_route all[] = {
        {"GET", "/v1/schedules", SCOPE_READ, .handle = list,
         .query = "wallet_id from to limit after"},
        {"POST", "/v1/payments/{id}/cancel", SCOPE_WRITE, .handle = cancel},
    };
    MONEY_ROUTES_ADD(routes, all);
}
