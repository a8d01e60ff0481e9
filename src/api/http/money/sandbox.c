/* Moving a sandbox's clock. The route exists only with SANDBOX_CLOCK. */
#include "api/http/money/routes.h"
#include "base/json.h"
#include "brazil/calendar.h"
#include "money/listing.h"

static void move_clock(struct db *db, struct worker_call *call)
{
    (void)db;
    const char *text = json_text_of(call->body, "now");
    uint64_t wall_ns = 0;
    if (text == NULL || !instant_parse(text, &wall_ns)) {
        worker_refuse(call, 422, "invalid_field",
                      "now must be an instant such as 2027-03-01T08:00:00-03:00");
        return;
    }
    money_move_clock(money_of(call), wall_ns);
    worker_answer(call, 200, json_pack("{s:o}", "now", listing_json_instant(wall_ns)));
}

void sandbox_routes_add(const struct money_routes *routes)
{
    if (routes->money->settings->sandbox_clock != NULL) {
        money_route_add(routes, (struct worker_route){"PUT", "/v1/sandbox/clock", SCOPE_ADMIN,
                                                      .handle = move_clock});
    }
}
