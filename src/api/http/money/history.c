/* Searching payments, a payment's timeline, and what operators have done. */
#include "api/http/money/lists.h"
#include "money/history/search.h"
#include "money/history/timeline.h"

static void search(struct db *db, struct worker_call *call)
{
    money_list(db, call, payment_search);
}

static void show_timeline(struct db *db, struct worker_call *call)
{
    money_list_of(db, call, timeline_list);
}

static void list_actions(struct db *db, struct worker_call *call)
{
    money_list(db, call, timeline_list_actions);
}

void history_routes_add(const struct money_routes *routes)
{
    money_reading_add(routes, "/v1/payments", PAYMENT_SEARCH_QUERY, search);
    money_reading_add(routes, "/v1/payments/{id}/timeline", LISTING_QUERY, show_timeline);
    money_reading_add(routes, "/v1/actions", ACTIONS_QUERY, list_actions);
}
