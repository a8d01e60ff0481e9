#include "ledger/embedded/caller.h"

#include <libgen.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "support/unit.h"

enum { PATIENCE_S = 60 };

_Atomic uint64_t scratch_wall_ns;

static void wake(void *context)
{
    sem_post(context);
}

static void await_wake(struct caller *caller)
{
    struct timespec limit = {.tv_sec = (time_t)(clock_wall_ns() / NS_PER_S + PATIENCE_S)};
    assert_int_equal(sem_timedwait(&caller->woken, &limit), 0);
}

void caller_open(struct caller *caller, struct ledger *ledger)
{
    sem_init(&caller->woken, 0, 0);
    caller->session = ledger->methods->session_open(ledger, wake, &caller->woken);
    while (ledger->methods->session_status(caller->session).state != LEDGER_SESSION_READY) {
        await_wake(caller);
    }
}

void caller_close(struct caller *caller)
{
    caller->session->methods->session_close(caller->session);
    sem_destroy(&caller->woken);
}

void caller_submit(struct caller *caller, struct ledger_request *request)
{
    caller->session->methods->submit(caller->session, request);
}

struct ledger_request *caller_await(struct caller *caller)
{
    struct ledger_request *request;
    while ((request = caller->session->methods->collect(caller->session)) == NULL) {
        await_wake(caller);
    }
    return request;
}

struct ledger_request caller_call(struct caller *caller, enum ledger_operation operation,
                                  const void *events, uint32_t event_count, void *results)
{
    struct ledger_request request = {
        .operation = operation, .event_count = event_count, .events = events, .results = results};
    caller_submit(caller, &request);
    assert_ptr_equal(caller_await(caller), &request);
    return request;
}

uint32_t caller_ask(struct caller *caller, enum ledger_operation operation, const void *events,
                    uint32_t event_count, void *results)
{
    struct ledger_request request = caller_call(caller, operation, events, event_count, results);
    if (request.reply != LEDGER_ANSWERED) {
        fail_msg("no answer: %s", request.cause);
    }
    return request.result_count;
}

static uint64_t read_scratch_wall(void)
{
    return scratch_wall_ns;
}

void scratch_init(struct scratch *scratch)
{
    *scratch =
        (struct scratch){.directory = "/tmp/lastro-test-XXXXXX", .tuning = embedded_defaults};
    assert_non_null(mkdtemp(scratch->directory));
    scratch->tuning.wall_ns = read_scratch_wall;
    scratch->tuning.journal_rows = 40;
    scratch->tuning.run_records = 3;
    scratch_wall_ns = 1700000000 * NS_PER_S;
}

void scratch_open(struct scratch *scratch)
{
    struct error error;
    scratch->ledger = embedded_open_tuned(scratch->directory, &scratch->tuning, &error);
    if (scratch->ledger == NULL) {
        fail_msg("%s", error.message);
        abort();
    }
    caller_open(&scratch->caller, scratch->ledger);
}

void scratch_close(struct scratch *scratch)
{
    caller_close(&scratch->caller);
    scratch->ledger->methods->close(scratch->ledger);
    scratch->ledger = NULL;
}

void scratch_remove(struct scratch *scratch)
{
    if (scratch->ledger != NULL) {
        scratch_close(scratch);
    }
    scratch_run(scratch, "rm -r \"$DATA\"");
}

void scratch_add_accounts(struct scratch *scratch, uint32_t count, uint16_t flags)
{
    struct ledger_account *accounts = memory_allocate(count * sizeof *accounts);
    struct ledger_create_result *results = memory_allocate(count * sizeof *results);
    for (uint32_t i = 0; i < count; i++) {
        accounts[i] = (struct ledger_account){.id = i + 1, .ledger = 1, .code = 1, .flags = flags};
    }
    caller_ask(&scratch->caller, LEDGER_CREATE_ACCOUNTS, accounts, count, results);
    assert_int_equal(results[count - 1].status, LEDGER_CREATED);
    free(accounts);
    free(results);
}

const char *scratch_sources(void)
{
    static char path[] = __FILE__;
    static const char *directory;
    return directory != NULL ? directory : (directory = dirname(path));
}

void scratch_run(const struct scratch *scratch, const char *command)
{
    setenv("DATA", scratch->directory, 1);
    setenv("HERE", scratch_sources(), 1);
    assert_int_equal(system(command), 0);
}
