/* HTTP routes that need the database: they run on a worker, and take and give JSON.
 *
 *     static void show(struct db *db, struct worker_call *call)
 *     {
 *         struct db_rows rows;
 *         if (!DB_READ(db, &rows, sql_events_find, DB_TEXT(worker_parameter(call, "id")))) {
 *             return;                                     (A 503 that says why.)
 *         }
 *         ... worker_answer(call, 200, json_pack(...)) or worker_refuse(call, 404, ...) ...
 *     }
 *
 * A caller that goes away takes a waiting call with it; a running one finishes unheard. */
#pragma once

#include <jansson.h>

#include "db/pool.h"
#include "events/webhook/message.h"
#include "net/router.h"

enum { WORKER_BATCH_MAX = 1024 };

/* A body is parsed on the loop thread, and then takes up to 80 times its size. */
enum { WORKER_BODY_KIB_MAX = 1024, PUBLIC_BODY_KIB_MAX = 4 };

struct worker_routes;

struct worker_call {
    const struct worker_route *route;
    json_t *body;               /* An object, which is empty if the request had no body. */
    json_t *parameters;         /* The path's and the query's, as strings. */
    json_t *principal;          /* See worker_principal(). */
    char *idempotency_key;      /* Or NULL. Any bytes. */
    struct webhook_proof proof; /* Only on a signed route. */
    uint64_t deadline_ns;
    bool may_have_changed; /* Keeps not_sent off its refusal. Only `handle_batch` must set it. */
};

struct worker_route {
    const char *method;
    const char *path; /* May have {parameters}. */
    enum scope scope;

    /* Answers or refuses. It may do neither only after a failure of the database, which then
     * becomes the answer, marked not_sent if no transaction of this call can have committed. */
    void (*handle)(struct db *db, struct worker_call *call);
    void *context;
    const char *query;    /* The query parameters that it takes, such as "limit after", or NULL. */
    uint64_t deadline_ms; /* Or 0 for that of the other routes. */
    bool is_signed;       /* It takes webhooks of up to 16 KiB, and must check each one's proof. */

    /* Instead of `handle`: takes all the calls that wait, up to WORKER_BATCH_MAX, from a queue of
     * the route's own, and answers or refuses each. */
    void (*handle_batch)(struct db *db, struct worker_call **calls, uint32_t count);
};

/* A call may take `deadline_ms`, or less if its caller asks. Routes never hold every worker of a
 * pool that has several. */
struct worker_routes *worker_routes_create(struct router *router, struct db_pool *pool,
                                           uint32_t worker_count, uint64_t deadline_ms);

/* Routes for strangers, with a queue of their own, and the pool and deadline of `like`. `admit`
 * runs first, on the loop thread, with the route's context: it sets the principal, or ends the
 * exchange and returns false. Their failures tell nothing of the database or the ledger. */
struct worker_routes *worker_routes_guard(const struct worker_routes *like, struct router *router,
                                          const char *name,
                                          bool (*admit)(struct exchange *exchange, void *context));

/* After the pool has stopped. Accepts NULL. */
void worker_routes_destroy(struct worker_routes *routes);

/* Copies the route, whose text is static. */
void worker_routes_add(struct worker_routes *routes, const struct worker_route *route);

/* The route that was added with this method and path, which must exist. From any thread. */
const struct worker_route *worker_routes_find(const struct worker_routes *routes,
                                              const char *method, const char *path);

/* UTF-8 without NUL, or NULL if it was not given. */
const char *worker_parameter(const struct worker_call *call, const char *name);

/* Reads a whole number from `least` to `most`, leaving `*value` alone if it was not given. If it is
 * false, the call has been refused. */
bool worker_number_parameter(struct worker_call *call, const char *name, int64_t least,
                             int64_t most, int64_t *value);

/* Likewise for a UUID. */
bool worker_id_parameter(struct worker_call *call, const char *name, u128 *id);

/* The name of the caller's token, in UTF-8. */
const char *worker_principal(const struct worker_call *call);

/* Takes the reference to `answer`. */
void worker_answer(struct worker_call *call, int http_status, json_t *answer);

/* Takes the bytes of `answer`, and leaves it empty. `content_type` is static. */
void worker_answer_bytes(struct worker_call *call, int http_status, const char *content_type,
                         struct buffer *answer);

/* The answer's bytes, to be amended. Empty if it has none. */
struct buffer *worker_answered(struct worker_call *call);

/* Answers with a problem, marked not_sent if no transaction of this call can have committed.
 * `code` is static. Always false. */
__attribute__((format(printf, 4, 5))) bool worker_refuse(struct worker_call *call, int http_status,
                                                         const char *code, const char *format, ...);

/* After worker_refuse(): adds the members of this object to the problem. Takes the reference. */
void worker_explain(struct worker_call *call, json_t *members);

/* When a call must end that may take `timeout_ns`, or less if its caller asks. */
uint64_t worker_deadline_ns(const struct exchange *exchange, uint64_t timeout_ns);

/* For routes with a queue of their own: the answer to a job that never ran, and the answer to a
 * failed transaction, whose detail points into `error`. */
struct problem worker_problem_of_job(enum db_job_end end);
struct problem worker_problem_of_database(const struct db_error *error);

/* Takes from a failure of the server's own all that a stranger should not read. */
void worker_conceal(struct problem *problem);

/* The body as a new JSON object. If it is not one, or is too large, the exchange ends and this is
 * NULL. */
json_t *worker_read_body(struct exchange *exchange, size_t kib_max);
