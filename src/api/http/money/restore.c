/* Showing what a restored database lacks, adopting it, and resuming debits. Each call takes one
 * page of the ledger. */
#include "api/http/money/routes.h"
#include "base/memory.h"
#include "money/listing.h"
#include "money/restore/adoption.h"
#include "money/restore/watch.h"

enum { DEADLINE_MS = 50000 };

static json_t *digits_of(u128 value)
{
    char text[U128_TEXT_BYTES];
    u128_format(value, text);
    return json_string(text);
}

static json_t *describe_account(uint32_t ledger, u128 id)
{
    const char *name = chart_account_name(id_to_chart_account(ledger, id));
    return name != NULL ? json_string(name) : digits_of(id);
}

static const char *mode_of(const struct ledger_transfer *transfer)
{
    static const char *const names[] = {"single", "hold", "post", "void"};
    return names[stored_chain_mode(transfer)];
}

static json_t *describe_chain(uint32_t ledger, const struct stored_chain *chain)
{
    json_t *legs = json_array();
    for (const struct ledger_transfer *leg = chain->transfers;
         leg < chain->transfers + chain->count; leg++) {
        json_array_append_new(
            legs, json_pack("{s:i, s:s, s:o, s:o, s:o}", "code", leg->code, "mode", mode_of(leg),
                            "debit", describe_account(ledger, leg->debit_account_id), "credit",
                            describe_account(ledger, leg->credit_account_id), "amount",
                            listing_json_amount((int64_t)leg->amount)));
    }
    const struct ledger_transfer *chief = adoption_main_leg(chain);
    return json_pack("{s:o, s:o, s:o, s:s?, s:s, s:o, s:o}", "id", listing_json_id(chain->first_id),
                     "payment_id", listing_json_id(stored_chain_payment_id(chain)), "timestamp",
                     digits_of(chain->transfers[0].timestamp), "description",
                     chart_find_leg(chief->code).description, "mode", mode_of(chief), "amount",
                     listing_json_amount((int64_t)chief->amount), "legs", legs);
}

static json_t *describe_nameless(const struct db_rows *rows)
{
    json_t *wallets = json_array();
    for (uint32_t row = 0; row < rows->count; row++) {
        json_array_append_new(wallets,
                              json_pack("{s:o, s:o}", "id", listing_json_id(db_id(rows, row, 0)),
                                        "ledger_account_id", digits_of(db_id(rows, row, 1))));
    }
    return wallets;
}

static void show(struct db *db, struct worker_call *call)
{
    const struct money *money = money_of(call);
    struct denial denial;
    struct watch_state state;
    struct db_rows nameless;
    struct difference page;
    int64_t after = 0;
    if (!worker_number_parameter(call, "after", 1, INT64_MAX - 1, &after) ||
        !DB_READ(db, &nameless,
                 "SELECT id, ledger_account FROM lastro.wallets WHERE tax_id = '' "
                 "ORDER BY serial LIMIT 1000")) {
        return;
    }
    struct arena arena = {0};
    if (watch_read(db, &state, &denial) &&
        difference_read(money, db, &arena, after != 0 ? (uint64_t)after : state.checked_through,
                        &page, &denial)) {
        json_t *chains = json_array();
        for (uint32_t i = 0; i < page.count; i++) {
            if (page.chains[i].standing == CHAIN_FORGOTTEN) {
                json_array_append_new(chains, describe_chain(money->ledger, &page.chains[i].chain));
            }
        }
        worker_answer(call, 200,
                      json_pack("{s:s?, s:o, s:o, s:b, s:o}", "halted", state.halted, "chains",
                                chains, "through", digits_of(page.through), "has_more",
                                page.has_more, "nameless_wallets", describe_nameless(&nameless)));
    } else {
        money_refuse(call, &denial);
    }
    arena_release(&arena);
}

static bool read_through(const struct fields *fields, uint64_t *timestamp)
{
    const char *text = NULL;
    u128 value = 0;
    bool is_read =
        fields_text(fields, "through", REQUIRED, U128_TEXT_BYTES, &text) &&
        ((u128_parse(text, strlen(text), &value) && value <= LEDGER_TIMESTAMP_MAX) ||
         fields_refuse(fields, "through", "must be the timestamp that GET /v1/restore gave"));
    *timestamp = (uint64_t)value;
    return is_read;
}

static void answer(struct worker_call *call, const struct adoption *adoption)
{
    char id[UUID_TEXT_BYTES];
    id_to_text(adoption->blocked, id);
    if (adoption->obstacle != NULL) {
        worker_refuse(call, 409, "chain_not_adopted", "the records still lack chain %s: %s", id,
                      adoption->obstacle);
        worker_explain(call, json_pack("{s:s}", "chain_id", id));
        return;
    }
    worker_answer(call, 200,
                  json_pack("{s:I, s:I, s:b}", "chains", (json_int_t)adoption->chain_count,
                            "wallets", (json_int_t)adoption->wallet_count, "has_more",
                            adoption->has_more));
}

static void act(struct db *db, struct worker_call *call, bool resumes)
{
    struct workplace workplace = money_workplace(db, &call, 1);
    struct denial denial = {0};
    struct fields fields = {call->body, "", &denial};
    struct adoption adoption = {0};
    if (fields_allow(&fields, resumes ? "reason" : "reason through skip") &&
        action_read(&adoption.action, &fields, worker_principal(call)) &&
        (resumes || read_through(&fields, &adoption.shown_through)) &&
        fields_id(&fields, "skip", OPTIONAL, &adoption.skipped) &&
        (resumes ? adoption_resume : adoption_run)(&workplace, &adoption, &denial)) {
        answer(call, &adoption);
    } else {
        money_refuse(call, &denial);
    }
    arena_release(&workplace.arena);
}

static void adopt(struct db *db, struct worker_call *call)
{
    act(db, call, false);
}

static void resume(struct db *db, struct worker_call *call)
{
    act(db, call, true);
}

void restore_routes_add(const struct money_routes *routes)
{
    const struct worker_route all[] = {
        {"GET", "/v1/restore", SCOPE_ADMIN, show, .query = "after", .deadline_ms = DEADLINE_MS},
        {"POST", "/v1/restore/adopt", SCOPE_ADMIN, adopt, .deadline_ms = DEADLINE_MS},
        {"POST", "/v1/restore/resume", SCOPE_ADMIN, resume, .deadline_ms = DEADLINE_MS},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        money_route_add(routes, all[i]);
    }
}
