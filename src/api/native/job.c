#include "api/native/job.h"

#include <stdlib.h>

#include "api/native/execution.h"
#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"

/* The gateway does not say when other protocols' calls have left room. */
enum { RETRY_MS = 10 };

struct native_job {
    struct native_server *server;
    struct native_client *client;
    struct native_peer *peer; /* NULL while the client is between connections. */
    struct native_header *request;
    struct native_execution execution;
    struct native_claim request_claim;
    struct native_claim reply_claim;
    struct native_budget *reply_budget;
    struct list link;
    struct list held_link;
};

/* A NULL answer leaves the request to be resent. */
static void end(struct native_job *job, struct native_header *answer)
{
    struct native_server *server = job->server;
    native_execution_release(&job->execution);
    native_claim_set(&server->requests, &job->request_claim, 0);
    native_claim_set(job->reply_budget, &job->reply_claim, 0);
    list_remove(&job->link);
    list_remove(&job->held_link);
    metric_add(server->pending, -1);

    job->client->job = NULL;
    if (answer == NULL) {
        native_client_withdraw(&server->clients, job->client);
    } else {
        if (job->peer != NULL) {
            native_peer_send(job->peer, answer);
        }
        native_client_answer(&server->clients, job->client, answer);
    }
    if (job->peer != NULL && (answer == NULL || server->draining)) {
        native_peer_dismiss(job->peer);
    }
    free(job->request);
    free(job);
}

static void end_with_eviction(struct native_job *job, enum native_verdict verdict)
{
    native_report_eviction(&job->server->reports, job->peer != NULL ? job->peer->connection : NULL,
                           job->request, verdict);
    struct native_header *eviction = memory_allocate(sizeof *eviction);
    native_frame_eviction(eviction, job->request, native_refusals[verdict].reason);
    end(job, eviction);
}

/* A registration's reply starts with the largest body that the client may send. */
static void end_without_ledger(struct native_job *job, uint32_t batch_max)
{
    uint32_t size = job->execution.plan.reply_body_bytes_max;
    struct native_header *reply = memory_allocate_zeroed(1, NATIVE_HEADER_BYTES + size);
    if (job->request->request.operation == NATIVE_REGISTER) {
        uint32_t body_bytes_max = (batch_max + 1) * LEDGER_RECORD_BYTES;
        memcpy(reply + 1, &body_bytes_max, sizeof body_bytes_max);
    }
    native_frame_reply(reply, job->request, size, clock_wall_ns());
    end(job, reply);
}

/* Ends a job that has no call outstanding, unless it has more to submit. */
static bool end_if_over(struct native_job *job)
{
    struct native_execution *execution = &job->execution;
    if (native_execution_is_complete(execution)) {
        end(job, native_execution_take_reply(execution, clock_wall_ns()));
    } else if (execution->error == GATEWAY_SHUTTING_DOWN) {
        end(job, NULL);
    } else if (execution->error == GATEWAY_UNSAFE_IMPORT) {
        end_with_eviction(job, NATIVE_REFUSED_IMPORT);
    } else if (execution->error == GATEWAY_FENCED) {
        end_with_eviction(job, NATIVE_REFUSED_FENCED);
    } else if (execution->error != GATEWAY_OK) {
        ASSERT(execution->error == GATEWAY_BATCH_TOO_LARGE); /* A heal found a smaller limit. */
        end_with_eviction(job, NATIVE_REFUSED_BATCH_SIZE);
    } else {
        return false;
    }
    return true;
}

static void on_retry_timer(uv_timer_t *timer)
{
    struct native_server *server = timer->data;
    loop_defer(server->loop, &server->retry);
}

/* The oldest job goes first. One that got only some of its batches in waits for those, and then
 * takes a new turn. */
static void submit_held(struct native_server *server)
{
    uint64_t now_ns = clock_monotonic_ns();
    struct list *link;
    while ((link = list_pop_front(&server->held)) != NULL) {
        struct native_job *job = CONTAINER_OF(link, struct native_job, held_link);
        native_execution_submit(&job->execution, now_ns);
        if (job->execution.outstanding == 0 && !end_if_over(job)) {
            list_push_front(&server->held, link);
            uv_timer_start(&server->retry_timer, on_retry_timer, RETRY_MS, 0);
            return;
        }
    }
}

static void on_retry(struct loop_task *task)
{
    submit_held(CONTAINER_OF(task, struct native_server, retry));
}

static void on_settled(struct native_execution *execution)
{
    struct native_job *job = CONTAINER_OF(execution, struct native_job, execution);
    struct native_server *server = job->server;
    if (!end_if_over(job)) {
        list_push_back(&server->held, &job->held_link);
    }
    if (!list_is_empty(&server->held)) {
        loop_defer(server->loop, &server->retry);
    }
}

static void on_reply_granted(struct native_claim *claim)
{
    struct native_job *job = CONTAINER_OF(claim, struct native_job, reply_claim);
    struct native_server *server = job->server;
    native_execution_begin(&job->execution);
    bool first = list_is_empty(&server->held);
    list_push_back(&server->held, &job->held_link);
    if (first) {
        submit_held(server);
    } else {
        loop_defer(server->loop, &server->retry);
    }
}

struct native_budget *native_reply_budget(struct native_server *server, uint8_t operation,
                                          uint32_t body_bytes)
{
    /* The trailer takes the room of one record. */
    bool large = body_bytes > (server->settings->lookup_chunk + 1) * LEDGER_RECORD_BYTES;
    for (size_t i = 0; i < LEDGER_OPERATION_COUNT; i++) {
        enum ledger_kind kind = ledger_operations[i].kind;
        if (ledger_operations[i].code == operation &&
            (kind == LEDGER_QUERY || (kind == LEDGER_LOOKUP && large))) {
            return &server->scans;
        }
    }
    return &server->replies;
}

void native_job_start(struct native_peer *peer, struct native_header *request, size_t claimed)
{
    struct native_server *server = peer->server;
    struct native_policy policy = {
        .batch_max = gateway_health(server->gateway, clock_monotonic_ns()).batch_max,
        .read_only = server->settings->native_read_only,
    };
    struct native_job *job = memory_allocate(sizeof *job);
    *job = (struct native_job){
        .server = server,
        .client = peer->client,
        .peer = peer,
        .request = request,
        .execution.gateway = server->gateway,
        .execution.caller = connection_descriptor(peer->connection),
        .execution.request = request,
        .execution.settled = on_settled,
        .reply_claim.granted = on_reply_granted,
    };
    native_claim_set(&server->requests, &job->request_claim, claimed);
    list_push_back(&server->jobs, &job->link);
    metric_add(server->pending, 1);

    struct native_plan *plan = &job->execution.plan;
    enum native_verdict verdict =
        native_plan_request(request, (const uint8_t *)(request + 1), policy, plan);
    bool writes = verdict == NATIVE_ACCEPTED && plan->batch_count > 0 &&
                  ledger_operations[plan->operation].kind == LEDGER_CREATE;
    native_client_begin(&server->clients, job->client, request, writes);
    job->client->job = job;
    job->reply_budget =
        native_reply_budget(server, request->request.operation, plan->reply_body_bytes_max);
    if (verdict != NATIVE_ACCEPTED) {
        end_with_eviction(job, verdict);
    } else if (plan->batch_count == 0) {
        end_without_ledger(job, policy.batch_max);
    } else if (native_claim_make(job->reply_budget, &job->reply_claim,
                                 native_execution_bytes(plan))) {
        on_reply_granted(&job->reply_claim);
    }
}

struct native_job *native_job_of(const struct native_peer *peer)
{
    struct native_job *job = peer->client != NULL ? peer->client->job : NULL;
    return job != NULL && job->peer == peer ? job : NULL;
}

void native_job_redirect(struct native_job *job, struct native_peer *peer)
{
    job->peer = peer;
    if (peer == NULL && !job->execution.sent) {
        end(job, NULL);
    }
}

void native_jobs_init(struct native_server *server)
{
    list_init(&server->jobs);
    list_init(&server->held);
    server->retry.run = on_retry;
    uv_timer_init(&server->loop->uv, &server->retry_timer);
    server->retry_timer.data = server;
    server->pending = metrics_gauge("lastro_native_requests_pending",
                                    "Native requests that are held or with the ledger.", NULL);
}

void native_jobs_abandon(struct native_server *server)
{
    struct list *link;
    while ((link = list_pop_front(&server->jobs)) != NULL) {
        end(CONTAINER_OF(link, struct native_job, link), NULL);
    }
    loop_task_cancel(&server->retry);
}
