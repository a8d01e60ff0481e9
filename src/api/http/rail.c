#include "api/http/rail.h"

#include "api/http/worker_route.h"
#include "base/clock.h"
#include "base/memory.h"

enum { HELD_BYTES_MAX = 64 * 1024 * 1024 };

/* On the heap, since it may outlive its exchange. */
struct call {
    struct inbox_message message;
    struct rail_route *rail;
    struct exchange *exchange; /* NULL once the caller has gone. */
    uint8_t body[];
};

static void answer(struct exchange *exchange, const struct inbox_message *message)
{
    const struct inbox_outcome *outcome = &message->outcome;
    struct problem problem = {.code = outcome->reason, .detail = outcome->detail};
    char members[80];
    if (message->job.end != DB_JOB_RAN) {
        problem = worker_problem_of_job(message->job.end);
    } else if (outcome->verdict == INBOX_RETRY) {
        problem.http_status = 503;
        problem.retry_after_s = 1;
    } else if (outcome->verdict == INBOX_DEAD) {
        snprintf(members, sizeof members, ",\"dead_letter_id\":\"%s\"", outcome->dead_letter_id);
        problem.http_status = 422;
        problem.members = members;
    } else {
        buffer_append_text(exchange_output(exchange), outcome->verdict == INBOX_APPLIED
                                                          ? "{\"outcome\":\"applied\"}\n"
                                                          : "{\"outcome\":\"duplicate\"}\n");
        exchange_respond(exchange, 200, "application/json");
        return;
    }
    exchange_fail(exchange, &problem);
}

static void finish(struct db_job *job)
{
    struct call *call = CONTAINER_OF(job, struct call, message.job);
    if (call->exchange != NULL) {
        answer(call->exchange, &call->message);
    }
    call->rail->held_bytes -= call->message.size;
    free(call);
}

/* What has arrived whole is still applied: it says that something has happened. */
static void abandon(struct exchange *exchange)
{
    struct call *call = exchange->handler_state;
    call->exchange = NULL;
}

static void submit(struct exchange *exchange)
{
    struct rail_route *rail = exchange->route->context;
    size_t size = exchange->body_size;
    if (rail->held_bytes + size > HELD_BYTES_MAX) {
        struct problem problem = worker_problem_of_job(DB_JOB_OVERLOADED);
        exchange_fail(exchange, &problem);
        return;
    }
    rail->held_bytes += size;
    struct call *call = memory_allocate(sizeof *call + size);
    *call = (struct call){
        .message = {.job = {.deadline_ns =
                                worker_deadline_ns(exchange, rail->deadline_ms * NS_PER_MS),
                            .done = finish},
                    .door = INBOX_HTTP,
                    .bytes = call->body,
                    .size = size},
        .rail = rail,
        .exchange = exchange,
    };
    if (size > 0) {
        memcpy(call->body, exchange->body, size);
    }
    if (db_queue_submit(inbox_queue(rail->inbox), &call->message.job)) {
        exchange->handler_state = call;
        exchange->abandoned = abandon;
    } else {
        finish(&call->message.job);
    }
}

void rail_route_add(struct router *router, struct rail_route *rail)
{
    router_add(router, &(struct route){ROUTE_HTTP, "POST", "/v1/rail/events", SCOPE_RAIL,
                                       .handle = submit, .context = rail});
}
