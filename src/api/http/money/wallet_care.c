/* A wallet after its opening: finding it, its statement, and what operators do to it. Also the
 * participants that wallets belong to. */
#include "api/http/money/lists.h"
#include "money/wallets/audit.h"
#include "money/wallets/lifecycle.h"
#include "money/wallets/participants.h"
#include "money/wallets/search.h"
#include "money/wallets/statement.h"

static void take_step(struct db *db, struct worker_call *call, enum lifecycle_step step,
                      const struct action *action)
{
    struct workplace workplace = money_workplace(db, &call, 1);
    struct denial denial;
    const struct wallet *wallet =
        lifecycle_take_step(&workplace, money_path_id(call), step, action, &denial);
    money_answer_object(
        call, wallet != NULL ? wallet_describe(wallet, workplace.money->ledger) : NULL, &denial);
    arena_release(&workplace.arena);
}

static void take_step_with_reason(struct db *db, struct worker_call *call, enum lifecycle_step step)
{
    struct denial denial;
    struct fields fields = {call->body, "", &denial};
    struct action action;
    if (fields_allow(&fields, "reason") && action_read(&action, &fields, worker_principal(call))) {
        take_step(db, call, step, &action);
    } else {
        money_refuse(call, &denial);
    }
}

static void block(struct db *db, struct worker_call *call)
{
    take_step_with_reason(db, call, LIFECYCLE_BLOCK);
}

static void unblock(struct db *db, struct worker_call *call)
{
    take_step_with_reason(db, call, LIFECYCLE_UNBLOCK);
}

static void close_wallet(struct db *db, struct worker_call *call)
{
    take_step_with_reason(db, call, LIFECYCLE_CLOSE);
}

/* A program that checks identities calls this one, so its reason may go without saying. */
static void verify(struct db *db, struct worker_call *call)
{
    const json_t *verified = json_object_get(call->body, "verified");
    struct action action;
    if (!json_is_boolean(verified)) {
        worker_refuse(call, 422, "invalid_field", "verified must be true or false");
    } else if (money_read_action(call, "verified reason", &action)) {
        take_step(db, call, json_is_true(verified) ? LIFECYCLE_VERIFY : LIFECYCLE_UNVERIFY,
                  &action);
    }
}

static void search(struct db *db, struct worker_call *call)
{
    money_list(db, call, wallet_search);
}

static void show_statement(struct db *db, struct worker_call *call)
{
    money_list_of(db, call, statement_list);
}

static void show_balance(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct fields query = {call->parameters, "", &denial};
    money_answer_object(call, statement_balance_at(db, money_path_id(call), &query), &denial);
}

static void audit(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct fields query = {call->parameters, "", &denial};
    money_answer_object(call, wallet_audit(money_of(call), db, money_path_id(call), &query),
                        &denial);
}

static void list_participants(struct db *db, struct worker_call *call)
{
    money_list(db, call, own_participant_list);
}

static void put_participant(struct db *db, struct worker_call *call)
{
    struct denial denial;
    struct fields body = {call->body, "", &denial};
    money_answer_object(
        call,
        own_participant_put(money_of(call), db, call->parameters, &body, worker_principal(call)),
        &denial);
}

void wallet_care_routes_add(const struct money_routes *routes)
{
    static const struct worker_route changes[] = {
        {"POST", "/v1/wallets/{id}/block", SCOPE_ADMIN, .handle = block},
        {"POST", "/v1/wallets/{id}/unblock", SCOPE_ADMIN, .handle = unblock},
        {"POST", "/v1/wallets/{id}/close", SCOPE_ADMIN, .handle = close_wallet},
        {"PUT", "/v1/wallets/{id}/verification", SCOPE_ADMIN, .handle = verify},
        {"PUT", "/v1/own-participants/{ispb}", SCOPE_ADMIN, .handle = put_participant},
    };
    MONEY_ROUTES_ADD(routes, changes);
    money_reading_add(routes, "/v1/wallets", WALLET_SEARCH_QUERY, search);
    money_reading_add(routes, "/v1/wallets/{id}/statement", STATEMENT_QUERY, show_statement);
    money_reading_add(routes, "/v1/wallets/{id}/balance", "at", show_balance);
    money_reading_add(routes, "/v1/wallets/{id}/audit", "full", audit);
    money_reading_add(routes, "/v1/own-participants", NULL, list_participants);
}
