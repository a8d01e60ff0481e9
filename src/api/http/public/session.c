#include "api/http/public/session.h"

#include <sodium.h>
#include <sql.h>

#include "api/http/public/answers.h"
#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"
#include "net/edge.h"

static const char signed_out[] = "this call needs the header \"Authorization: Bearer TOKEN\", with "
                                 "the token of a session that has not ended";

bool session_admit(struct exchange *exchange, void *context)
{
    const struct public_api *api = context;
    const struct seal_secret *secret = limiter_secret(api->limiter);
    struct claims claims;
    if (!seal_read(secret, SEAL_SESSION, edge_bearer(exchange), clock_wall_ns(), &claims)) {
        return answer_problem(exchange, 401, "unauthenticated", signed_out);
    }
    struct digest session = seal_record_id(secret, &claims);
    if (limiter_is_revoked(api->limiter, session)) {
        return answer_problem(exchange, 401, "unauthenticated", signed_out);
    }
    char user[UUID_TEXT_BYTES];
    uuid_to_text(claims.subject.bytes, user);
    struct verdict verdict = limiter_screen_call(api->limiter, user, session);
    sodium_bin2hex(exchange->principal, PRINCIPAL_BYTES, session.bytes, sizeof session);
    exchange->timeout_ns = 0; /* Cutting a statement short would cost a connection. */
    return answer_verdict(exchange, &verdict, "");
}

static struct digest session_of(const struct worker_call *call)
{
    struct digest session;
    const char *text = worker_principal(call);
    ASSERT(sodium_hex2bin(session.bytes, sizeof session, text, strlen(text), NULL, NULL, NULL) ==
           0);
    return session;
}

/* It refuses only calls that were screened together, before any of them had been counted. */
static bool count_call(const struct public_api *api, struct worker_call *call, u128 user_id)
{
    char user[UUID_TEXT_BYTES];
    id_to_text(user_id, user);
    return limiter_count_call(api->limiter, user).admitted ||
           worker_refuse(call, 429, "rate_limited", "the budget \"calls\" is spent");
}

void session_find_all(struct db *db, struct worker_call **calls, uint32_t count,
                      struct person *people)
{
    const struct public_api *api = calls[0]->route->context;
    struct db_array sessions = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct digest session = session_of(calls[i]);
        db_array_add(&sessions, &session, sizeof session);
    }
    struct db_rows rows;
    bool read = DB_READ(db, &rows, sql_onboarding_sessions_find, DB_UUIDS(&sessions));
    db_array_release(&sessions);
    for (uint32_t i = 0; i < count; i++) {
        people[i] = (struct person){0};
        if (!read) {
            struct problem problem = worker_problem_of_database(db_error(db));
            worker_refuse(calls[i], problem.http_status, problem.code, "%s", problem.detail);
        } else if (db_is_null(&rows, i, 0)) {
            limiter_note_revoked(api->limiter, session_of(calls[i]));
            worker_refuse(calls[i], 401, "unauthenticated", "%s", signed_out);
        } else if (count_call(api, calls[i], db_id(&rows, i, 0))) {
            people[i] = (struct person){db_id(&rows, i, 0),   db_id(&rows, i, 1),
                                        db_text(&rows, i, 2), db_text(&rows, i, 3),
                                        db_text(&rows, i, 4), db_boolean(&rows, i, 5)};
        }
    }
}

/* False if the call has been refused. */
static bool session_find(struct db *db, struct worker_call *call, struct person *person)
{
    session_find_all(db, &call, 1, person);
    return person->id != 0;
}

static void show(struct db *db, struct worker_call *call)
{
    struct person person;
    char id[UUID_TEXT_BYTES];
    if (session_find(db, call, &person)) {
        id_to_text(person.id, id);
        worker_answer(call, 200,
                      json_pack("{s:s, s:s, s:s, s:s}", "id", id, "email", person.email, "name",
                                person.name, "tax_id", person.tax_id));
    }
}

static void log_out(struct db *db, struct worker_call *call)
{
    struct digest session = session_of(call);
    struct person person;
    struct db_rows rows;
    int everywhere = 0;
    if (json_unpack(call->body, "{s?b !}", "everywhere", &everywhere) != 0) {
        worker_refuse(call, 400, "invalid_request", "the body may hold just everywhere, a boolean");
    } else if (session_find(db, call, &person) &&
               DB_WRITE(db, &rows, "DELETE FROM lastro.sessions WHERE id = $1 OR user_id = $2",
                        DB_UUID(&session), DB_ID(everywhere ? person.id : 0))) {
        worker_answer(call, 200, json_pack("{s:b}", "logged_out", true));
    }
}

void public_add_sessions(struct public_api *api)
{
    const struct worker_route all[] = {
        {"GET", "/v1/public/me", SCOPE_NONE, show, .context = api},
        {"POST", "/v1/public/logout", SCOPE_NONE, log_out, .context = api},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        worker_routes_add(api->routes, &all[i]);
    }
}
