#include "api/http/money/lists.h"

void money_reading_add(const struct money_routes *routes, const char *path, const char *query,
                       void (*handle)(struct db *db, struct worker_call *call))
{
    money_route_add(routes, (struct worker_route){
                                "GET", path, SCOPE_READ, .handle = handle, .query = query,
                                .deadline_ms = routes->money->settings->database_deadline_ms});
}

void money_answer_listing(struct worker_call *call, struct listing *listing, bool made)
{
    if (made) {
        worker_answer_bytes(call, 200, listing_content_type(listing), &listing->text);
    } else {
        money_refuse(call, listing->query.denial);
    }
    buffer_release(&listing->text);
}

void money_list(struct db *db, struct worker_call *call,
                bool (*list)(const struct money *money, struct db *db, struct listing *listing))
{
    struct denial denial;
    struct listing listing;
    money_answer_listing(call, &listing,
                         listing_read(&listing, call->parameters, &denial) &&
                             list(money_of(call), db, &listing));
}

void money_list_of(struct db *db, struct worker_call *call,
                   bool (*list)(struct db *db, u128 id, struct listing *listing))
{
    struct denial denial;
    struct listing listing;
    money_answer_listing(call, &listing,
                         listing_read(&listing, call->parameters, &denial) &&
                             list(db, money_path_id(call), &listing));
}

void money_answer_object(struct worker_call *call, json_t *object, const struct denial *denial)
{
    money_answer(call, 200, object, denial);
}
