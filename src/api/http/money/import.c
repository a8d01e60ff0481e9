/* Moving a batch of existing wallets in. */
#include "money/import/import.h"

#include "api/http/money/routes.h"
#include "base/clock.h"
#include "brazil/amount.h"
#include "brazil/calendar.h"

enum { DEADLINE_MS = 50000 };

/* By the real clock, as the ledger's timestamps are. */
static bool read_cut_over(struct import *import, const struct fields *fields)
{
    const char *text = NULL;
    return fields_text(fields, "cut_over", OPTIONAL, NAME_CHARACTERS_MAX, &text) &&
           (text == NULL ||
            (instant_parse(text, &import->cut_over_ns) && import->cut_over_ns <= clock_wall_ns()) ||
            fields_refuse(fields, "cut_over",
                          "must be a past instant, such as 2026-03-01T00:00:00-03:00"));
}

static bool read_rows(struct import *import, struct workplace *workplace,
                      const struct fields *fields)
{
    const json_t *wallets = fields_get(fields, "wallets");
    if (json_array_size(wallets) == 0 || json_array_size(wallets) > IMPORT_ROWS_MAX) {
        return deny(fields->denial, 422, "invalid_field", "wallets must be a list of 1 to %d",
                    IMPORT_ROWS_MAX);
    }
    import->count = (uint32_t)json_array_size(wallets);
    import->rows = arena_allocate_zeroed(&workplace->arena, import->count * sizeof *import->rows);
    for (uint32_t i = 0; i < import->count; i++) {
        import_read_row(&import->rows[i], workplace->money, json_array_get(wallets, i));
    }
    return true;
}

static json_t *describe(const struct import *import)
{
    json_t *refusals = json_array();
    int added = 0;
    int present = 0;
    int64_t total = 0;
    for (uint32_t i = 0; i < import->count; i++) {
        const struct import_row *row = &import->rows[i];
        const struct denial *denial = &row->errand.denial;
        if (denial->code != NULL) {
            json_array_append_new(refusals, json_pack("{s:i, s:s, s:s?}", "index", (int)i, "code",
                                                      denial->code, "detail", denial->detail));
        } else if (row->standing == IMPORT_PRESENT) {
            present++;
        } else {
            added++;
            total += row->balance;
        }
    }
    return json_pack("{s:i, s:i, s:I, s:o}", "added", added, "present", present, "balance_centavos",
                     (json_int_t)amount_to_centavos(total).count, "refusals", refusals);
}

static void handle(struct db *db, struct worker_call *call)
{
    struct workplace workplace = money_workplace(db, &call, 1);
    workplace.bulk = true;
    struct denial denial = {0};
    struct fields fields = {call->body, "", &denial};
    struct import import = {0};
    bool dry_run = false;
    json_t *report = NULL;
    if (fields_allow(&fields, "wallets cut_over dry_run reason") &&
        fields_boolean(&fields, "dry_run", &dry_run) &&
        action_read(&import.action, &fields, worker_principal(call)) &&
        read_cut_over(&import, &fields) && read_rows(&import, &workplace, &fields) &&
        import_check(&workplace, &import, &denial)) {
        report = describe(&import);
    }
    size_t refused = json_array_size(json_object_get(report, "refusals"));
    if (report != NULL && !dry_run && refused > 0) {
        worker_refuse(call, 422, "import_refused",
                      "%zu of the wallets are refused, so none was imported", refused);
        worker_explain(call, json_pack("{s:O}", "refusals", json_object_get(report, "refusals")));
    } else if (report != NULL && (dry_run || import_write(&workplace, &import, &denial))) {
        worker_answer(call, 200, json_incref(report));
    } else {
        money_refuse(call, &denial);
    }
    json_decref(report);
    arena_release(&workplace.arena);
}

void import_routes_add(const struct money_routes *routes)
{
    money_route_add(routes, (struct worker_route){"POST", "/v1/wallet-imports", SCOPE_ADMIN,
                                                  .handle = handle, .deadline_ms = DEADLINE_MS});
}
