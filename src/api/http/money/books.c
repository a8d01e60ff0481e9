/* The books over any period, closing a day, and reading a closed one. */
#include "api/http/money/lists.h"
#include "brazil/calendar.h"
#include "money/books/closing.h"
#include "money/books/cosif.h"
#include "money/books/days.h"
#include "money/books/journal.h"

typedef bool book_lister(struct db *db, struct period period, const json_t *codes,
                         struct listing *listing);

static bool read_day(const struct worker_call *call, int32_t *day, struct denial *denial)
{
    return date_parse(worker_parameter(call, "day"), day) ||
           deny(denial, 422, "invalid_field", "the day must be a date such as 2027-03-01");
}

/* The path's closed day with the codes that it was closed with, or else the query's period with
 * those of today. Returns a new reference to the codes, or NULL if it is denied. */
static json_t *read_scope(struct db *db, const struct worker_call *call, const struct fields *query,
                          struct period *period)
{
    if (worker_parameter(call, "day") == NULL) {
        return period_read(period, query) ? cosif_map(money_of(call)->settings->cosif_accounts)
                                          : NULL;
    }
    int32_t day = 0;
    json_t *report =
        read_day(call, &day, query->denial) ? days_find_report(db, day, query->denial) : NULL;
    json_t *codes = json_incref(json_object_get(report, "cosif"));
    json_decref(report);
    *period = period_of_day(day);
    return codes;
}

static void list(struct db *db, struct worker_call *call, book_lister *lister)
{
    struct denial denial;
    struct listing listing;
    struct period period;
    json_t *codes = listing_read(&listing, call->parameters, &denial)
                        ? read_scope(db, call, &listing.query, &period)
                        : NULL;
    money_answer_listing(call, &listing, codes != NULL && lister(db, period, codes, &listing));
    json_decref(codes);
}

static void list_journal(struct db *db, struct worker_call *call)
{
    list(db, call, journal_list);
}

static void list_balances(struct db *db, struct worker_call *call)
{
    list(db, call, journal_list_balances);
}

static bool list_items_of(struct db *db, struct period period, const json_t *codes,
                          struct listing *listing)
{
    (void)codes;
    return days_list_items(db, period, listing);
}

static void list_items(struct db *db, struct worker_call *call)
{
    list(db, call, list_items_of);
}

static void list_days(struct db *db, struct worker_call *call)
{
    money_list(db, call, days_list);
}

static void show_day(struct db *db, struct worker_call *call)
{
    struct denial denial;
    int32_t day = 0;
    money_answer_object(
        call, read_day(call, &day, &denial) ? days_find_report(db, day, &denial) : NULL, &denial);
}

static void close_day(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct fields fields = {call->body, "", &denial};
    struct closing closing = {.action.who = worker_principal(call)};
    bool is_done = false;
    bool is_read =
        read_day(call, &closing.day, &denial) && fields_allow(&fields, "reason dry_run") &&
        fields_boolean(&fields, "dry_run", &closing.is_dry_run) &&
        (closing.is_dry_run || action_read(&closing.action, &fields, worker_principal(call)));
    json_t *answer = is_read ? closing_run(money_of(call), db, &closing, &is_done, &denial) : NULL;
    if (answer != NULL) {
        worker_answer(call, is_done ? 200 : 202, answer);
    } else {
        money_refuse(call, &denial);
    }
}

void book_routes_add(const struct money_routes *routes)
{
    money_reading_add(routes, "/v1/books/journal", LISTING_SHEET_QUERY " from to", list_journal);
    money_reading_add(routes, "/v1/books/trial-balance", "format from to", list_balances);
    money_reading_add(routes, "/v1/days", LISTING_QUERY, list_days);
    money_reading_add(routes, "/v1/days/{day}", NULL, show_day);
    money_reading_add(routes, "/v1/days/{day}/journal", LISTING_SHEET_QUERY, list_journal);
    money_reading_add(routes, "/v1/days/{day}/trial-balance", "format", list_balances);
    money_reading_add(routes, "/v1/days/{day}/in-flight", LISTING_SHEET_QUERY, list_items);
    money_route_add(routes, (struct worker_route){
                                "POST", "/v1/days/{day}/close", SCOPE_ADMIN, .handle = close_day,
                                .deadline_ms = routes->money->settings->database_deadline_ms});
}
