/* The operator's view of those who signed themselves up. */
#include <sql.h>

#include "api/http/money/routes.h"
#include "api/http/public/answers.h"
#include "api/http/public/public.h"
#include "base/log.h"
#include "base/memory.h"

enum { PAGE = 100, PAGE_MAX = 1000, RESET_LIFETIME_S = 3600 };

static bool refuse_missing(struct worker_call *call)
{
    return worker_refuse(call, 404, "user_not_found", "no user has this id");
}

static void list(struct db *db, struct worker_call *call)
{
    const char *email = worker_parameter(call, "email");
    char account[ACCOUNT_NAME_BYTES];
    int64_t limit = PAGE;
    u128 wallet = 0, after = 0;
    struct db_rows rows;
    if (email != NULL && !policy_read_account(email, account)) {
        worker_refuse(call, 400, "invalid_request", "email must have 1 to 254 bytes");
    } else if (worker_number_parameter(call, "limit", 1, PAGE_MAX, &limit) &&
               worker_id_parameter(call, "wallet_id", &wallet) &&
               worker_id_parameter(call, "after", &after) &&
               DB_READ(db, &rows, sql_onboarding_users_list,
                       DB_TEXT(email != NULL ? account : NULL), DB_ID(wallet), DB_ID(after),
                       DB_INTEGER(limit))) {
        worker_answer(call, 200, json_loads(db_text(&rows, 0, 0), 0, NULL));
    }
}

static void show(struct db *db, struct worker_call *call)
{
    struct db_rows rows;
    if (!DB_READ(db, &rows, "SELECT lastro.user_json(u) FROM lastro.users u WHERE id = $1",
                 DB_ID(money_path_id(call)))) {
        return;
    }
    if (rows.count == 0) {
        refuse_missing(call);
    } else {
        worker_answer(call, 200, json_loads(db_text(&rows, 0, 0), 0, NULL));
    }
}

/* Starts a new epoch, and with `reset` also ends the password. False if it has not happened. */
static bool end_epoch(struct db *db, struct worker_call *call, const struct digest *reset)
{
    const struct public_api *api = call->route->context;
    struct db_rows rows;
    struct action action;
    if (!money_read_action(call, "reason", &action) ||
        !DB_WRITE(db, &rows, sql_onboarding_users_revoke, DB_ID(money_path_id(call)),
                  DB_UUID(reset), DB_TIME(money_now_ns(api->money)), DB_TEXT(action.who),
                  DB_TEXT(action.why))) {
        return false;
    }
    if (rows.count == 0) {
        return refuse_missing(call);
    }
    LOG(LOG_INFO, reset != NULL ? "password_reset" : "sessions_revoked",
        LOG_TEXT("user", worker_parameter(call, "id")), LOG_TEXT("by", worker_principal(call)));
    return true;
}

static void revoke_sessions(struct db *db, struct worker_call *call)
{
    if (end_epoch(db, call, NULL)) {
        worker_answer(call, 200, json_pack("{s:b}", "logged_out", true));
    }
}

static void reset_password(struct db *db, struct worker_call *call)
{
    const struct public_api *api = call->route->context;
    const struct seal_secret *secret = limiter_secret(api->limiter);
    struct claims claims = seal_new_claims(RESET_LIFETIME_S);
    struct digest reset = seal_record_id(secret, &claims);
    if (end_epoch(db, call, &reset)) {
        char token[SEAL_TEXT_BYTES];
        db_value_of_id(money_path_id(call), claims.subject.bytes);
        seal_write(secret, SEAL_RESET, &claims, token);
        worker_answer(call, 200,
                      json_pack("{s:s, s:o}", "reset_token", token, "expires_at",
                                answer_time(claims.expires_s)));
    }
}

void public_add_users(struct public_api *api)
{
    const struct worker_route all[] = {
        {"GET", "/v1/users", SCOPE_ADMIN, list, .query = "email wallet_id after limit"},
        {"GET", "/v1/users/{id}", SCOPE_ADMIN, .handle = show},
        {"POST", "/v1/users/{id}/revoke-sessions", SCOPE_ADMIN, revoke_sessions, .context = api},
        {"POST", "/v1/users/{id}/reset-password", SCOPE_ADMIN, reset_password, .context = api},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        worker_routes_add(api->operator_routes, &all[i]);
    }
}
