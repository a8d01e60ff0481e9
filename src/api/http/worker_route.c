#include "api/http/worker_route.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/u128.h"
#include "net/parameters.h"
#include "net/refusal.h"

enum { SIGNED_BODY_KIB_MAX = 16 };

struct worker_routes {
    struct router *router;
    struct db_pool *pool;
    struct db_queue *queue;
    uint32_t worker_count;
    uint64_t deadline_ms;
    bool (*admit)(struct exchange *exchange, void *context);
    struct arena arena;
};

struct entry {
    struct worker_route route;
    struct db_queue *queue;
    const struct worker_routes *routes;
};

/* On the heap, since it may outlive its exchange. */
struct job {
    struct db_job queued;
    struct worker_call call;
    struct exchange *exchange; /* NULL once the caller has gone. */
    int http_status;
    const char *content_type; /* NULL until it is answered. */
    struct buffer answer;
    char *members;
    struct problem problem;
    struct error detail;
};

struct problem worker_problem_of_job(enum db_job_end end)
{
    static const struct {
        enum refusal refusal;
        const char *detail;
    } ends[] = {
        [DB_JOB_OVERLOADED] = {REFUSAL_OVERLOADED, "too many calls are waiting for the database"},
        [DB_JOB_EXPIRED] = {REFUSAL_DEADLINE, "the deadline passed while waiting for the database"},
        [DB_JOB_STOPPED] = {REFUSAL_SHUTTING_DOWN, "lastro is shutting down"},
    };
    ASSERT(end != DB_JOB_RAN);
    struct problem problem = *refusal_problem(ends[end].refusal);
    problem.detail = ends[end].detail;
    return problem;
}

struct problem worker_problem_of_database(const struct db_error *error)
{
    static const struct problem problems[] = {
        [DB_REFUSED] = {500, GRPC_INTERNAL, "database_error", .not_sent = true},
        [DB_UNAVAILABLE] = {503, GRPC_UNAVAILABLE, "database_unavailable", .not_sent = true,
                            .retry_after_s = 1},
        [DB_UNKNOWN] = {503, GRPC_UNAVAILABLE, "commit_unknown", .retry_after_s = 1},
    };
    ASSERT(error->fault != DB_NO_FAULT);
    struct problem problem = problems[error->fault];
    problem.detail = error->cause.message;
    return problem;
}

void worker_conceal(struct problem *problem)
{
    if (problem->http_status >= 500) {
        problem->detail = "the service cannot answer now";
    }
}

uint64_t worker_deadline_ns(const struct exchange *exchange, uint64_t timeout_ns)
{
    if (exchange->timeout_ns != 0 && exchange->timeout_ns < timeout_ns) {
        timeout_ns = exchange->timeout_ns;
    }
    return clock_monotonic_ns() + timeout_ns;
}

const char *worker_principal(const struct worker_call *call)
{
    return call->principal != NULL ? json_string_value(call->principal) : "(not UTF-8)";
}

const char *worker_parameter(const struct worker_call *call, const char *name)
{
    return json_string_value(json_object_get(call->parameters, name));
}

bool worker_number_parameter(struct worker_call *call, const char *name, int64_t least,
                             int64_t most, int64_t *value)
{
    const char *text = worker_parameter(call, name);
    u128 number = 0;
    if (text == NULL) {
        return true;
    }
    if (!u128_parse(text, strlen(text), &number) || number < (u128)least || number > (u128)most) {
        return worker_refuse(call, 400, "invalid_request",
                             "%s must be a whole number from %lld to %lld", name, (long long)least,
                             (long long)most);
    }
    *value = (int64_t)number;
    return true;
}

bool worker_id_parameter(struct worker_call *call, const char *name, u128 *id)
{
    const char *text = worker_parameter(call, name);
    return text == NULL || (id_parse(text, id) && *id != 0) ||
           worker_refuse(call, 400, "invalid_request", "%s must be a UUID", name);
}

void worker_answer_bytes(struct worker_call *call, int http_status, const char *content_type,
                         struct buffer *answer)
{
    struct job *job = CONTAINER_OF(call, struct job, call);
    ASSERT(job->content_type == NULL && job->problem.code == NULL);
    job->http_status = http_status;
    job->content_type = content_type;
    job->answer = *answer;
    *answer = (struct buffer){0};
}

void worker_answer(struct worker_call *call, int http_status, json_t *answer)
{
    struct buffer text = {0};
    json_append(&text, answer);
    buffer_append_text(&text, "\n");
    worker_answer_bytes(call, http_status, "application/json", &text);
    json_decref(answer);
}

struct buffer *worker_answered(struct worker_call *call)
{
    return &CONTAINER_OF(call, struct job, call)->answer;
}

void worker_explain(struct worker_call *call, json_t *members)
{
    struct job *job = CONTAINER_OF(call, struct job, call);
    ASSERT(job->members == NULL && json_object_size(members) > 0);
    job->members = json_dumps(members, JSON_COMPACT);
    job->members[0] = ',';
    job->members[strlen(job->members) - 1] = '\0';
    json_decref(members);
}

bool worker_refuse(struct worker_call *call, int http_status, const char *code, const char *format,
                   ...)
{
    struct job *job = CONTAINER_OF(call, struct job, call);
    ASSERT(job->content_type == NULL);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(job->detail.message, sizeof job->detail.message, format, arguments);
    va_end(arguments);
    job->problem = (struct problem){http_status, GRPC_INVALID_ARGUMENT, code, job->detail.message,
                                    .retry_after_s = http_status == 429 || http_status == 503};
    return false;
}

static void run(struct db *db, struct db_job **jobs, uint32_t count, void *context)
{
    (void)context;
    ASSERT(count == 1);
    struct job *job = CONTAINER_OF(jobs[0], struct job, queued);
    uint64_t commit_count = db_commit_count(db);
    job->call.route->handle(db, &job->call);
    if (job->content_type == NULL && job->problem.code == NULL) {
        job->detail = db_error(db)->cause;
        job->problem = worker_problem_of_database(db_error(db));
        job->problem.detail = job->detail.message;
    }
    job->call.may_have_changed |= db_commit_count(db) != commit_count;
}

static void run_batch(struct db *db, struct db_job **jobs, uint32_t count, void *context)
{
    const struct worker_route *route = context;
    struct worker_call *calls[WORKER_BATCH_MAX];
    for (uint32_t i = 0; i < count; i++) {
        calls[i] = &CONTAINER_OF(jobs[i], struct job, queued)->call;
    }
    route->handle_batch(db, calls, count);
}

static void finish(struct db_job *queued)
{
    struct job *job = CONTAINER_OF(queued, struct job, queued);
    if (queued->end != DB_JOB_RAN) {
        job->problem = worker_problem_of_job(queued->end);
    }
    if (job->exchange != NULL && job->content_type != NULL) {
        buffer_append(exchange_output(job->exchange), job->answer.data, job->answer.size);
        exchange_respond(job->exchange, job->http_status, job->content_type);
    } else if (job->exchange != NULL) {
        ASSERT(job->problem.code != NULL);
        job->problem.not_sent = !job->call.may_have_changed;
        job->problem.members = job->members;
        if (CONTAINER_OF(job->call.route, struct entry, route)->routes->admit != NULL ||
            job->call.route->is_signed) {
            worker_conceal(&job->problem);
        }
        exchange_fail(job->exchange, &job->problem);
    }
    json_decref(job->call.body);
    json_decref(job->call.parameters);
    json_decref(job->call.principal);
    free(job->call.idempotency_key);
    webhook_proof_release(&job->call.proof);
    free(job->members);
    buffer_release(&job->answer);
    free(job);
}

static void abandon(struct exchange *exchange)
{
    const struct entry *entry = exchange->route->context;
    struct job *job = exchange->handler_state;
    job->exchange = NULL;
    if (db_queue_cancel(entry->queue, &job->queued)) {
        finish(&job->queued);
    }
}

json_t *worker_read_body(struct exchange *exchange, size_t kib_max)
{
    const char *text = (const char *)exchange->body;
    size_t size = exchange->body_size;
    struct error error;
    struct problem problem = {400, GRPC_INVALID_ARGUMENT, "invalid_request", error.message,
                              .not_sent = true};
    if (size > kib_max * 1024) {
        problem.http_status = 413;
        problem.code = "body_too_large";
        error_set(&error, "the body passes the limit of %zu KiB", kib_max);
        exchange_fail(exchange, &problem);
        return NULL;
    }
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t fault = {0};
    json_t *body = size == 0 ? json_object()
                             : json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES, &fault);
    if (json_is_object(body)) {
        return body;
    }
    if (body == NULL) {
        error_set(&error, "the body is not JSON: %s, at byte %d", fault.text, fault.position);
    } else {
        error_set(&error, "the body must be a JSON object");
    }
    json_decref(body);
    exchange_fail(exchange, &problem);
    return NULL;
}

static bool read_head(const struct exchange *exchange, struct worker_call *call)
{
    struct error error;
    if (call->route->is_signed) {
        webhook_proof_init(&call->proof, exchange->webhook_id, exchange->webhook_timestamp,
                           exchange->webhook_signature, exchange->body, exchange->body_size);
    }
    call->parameters = exchange_parameters(exchange, call->route->query, &error);
    return call->parameters != NULL ||
           worker_refuse(call, 400, "invalid_request", "%s", error.message);
}

static void submit(struct exchange *exchange)
{
    const struct entry *entry = exchange->route->context;
    if (entry->routes->admit != NULL && !entry->routes->admit(exchange, entry->route.context)) {
        return;
    }
    json_t *body = worker_read_body(exchange, entry->routes->admit != NULL ? PUBLIC_BODY_KIB_MAX
                                              : entry->route.is_signed     ? SIGNED_BODY_KIB_MAX
                                                                           : WORKER_BODY_KIB_MAX);
    if (body == NULL) {
        return;
    }
    struct job *job = memory_allocate(sizeof *job);
    uint64_t deadline_ns = worker_deadline_ns(exchange, entry->route.deadline_ms * NS_PER_MS);
    const char *key = exchange->idempotency_key;
    *job = (struct job){
        .queued = {.deadline_ns = deadline_ns, .done = finish},
        .call = {.route = &entry->route,
                 .body = body,
                 .principal = json_string(exchange->principal),
                 .idempotency_key = key != NULL ? memory_copy_text(key) : NULL,
                 .deadline_ns = deadline_ns},
        .exchange = exchange,
    };
    if (read_head(exchange, &job->call) && db_queue_submit(entry->queue, &job->queued)) {
        exchange->handler_state = job;
        exchange->abandoned = abandon;
    } else {
        finish(&job->queued);
    }
}

struct worker_routes *worker_routes_create(struct router *router, struct db_pool *pool,
                                           uint32_t worker_count, uint64_t deadline_ms)
{
    struct worker_routes *routes = memory_allocate_zeroed(1, sizeof *routes);
    routes->router = router;
    routes->pool = pool;
    routes->worker_count = worker_count;
    routes->deadline_ms = deadline_ms;
    routes->queue = db_pool_add_queue(
        pool, &(struct db_queue_options){
                  .name = "routes", .batch_max = 1, .workers_max = worker_count - 1, .run = run});
    return routes;
}

struct worker_routes *worker_routes_guard(const struct worker_routes *like, struct router *router,
                                          const char *name,
                                          bool (*admit)(struct exchange *exchange, void *context))
{
    struct worker_routes *routes = memory_allocate(sizeof *routes);
    *routes = *like;
    routes->router = router;
    routes->admit = admit;
    routes->arena = (struct arena){0};
    routes->queue = db_pool_add_queue(
        like->pool, &(struct db_queue_options){name, 1, (like->worker_count + 1) / 2, .run = run});
    return routes;
}

void worker_routes_destroy(struct worker_routes *routes)
{
    if (routes != NULL) {
        arena_release(&routes->arena);
        free(routes);
    }
}

void worker_routes_add(struct worker_routes *routes, const struct worker_route *route)
{
    struct entry *entry = arena_allocate(&routes->arena, sizeof *entry);
    *entry = (struct entry){*route, routes->queue, routes};
    if (route->deadline_ms == 0) {
        entry->route.deadline_ms = routes->deadline_ms;
    }
    if (route->handle_batch != NULL) {
        entry->queue = db_pool_add_queue(
            routes->pool, &(struct db_queue_options){.name = route->path,
                                                     .batch_max = WORKER_BATCH_MAX,
                                                     .workers_max = (routes->worker_count + 1) / 2,
                                                     .run = run_batch,
                                                     .context = &entry->route});
    }
    router_add(routes->router, &(struct route){ROUTE_HTTP, route->method, route->path, route->scope,
                                               .handle = submit, .context = entry});
}

const struct worker_route *worker_routes_find(const struct worker_routes *routes,
                                              const char *method, const char *path)
{
    const struct route *route = router_find(routes->router, path, strlen(path));
    while (route != NULL && strcmp(route->method, method) != 0) {
        route = router_next(route);
    }
    ASSERT(route != NULL && route->handle == submit && strcmp(route->path, path) == 0);
    return &((const struct entry *)route->context)->route;
}
