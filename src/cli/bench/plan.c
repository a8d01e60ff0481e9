#include "cli/bench/plan.h"

#include "base/clock.h"
#include "base/memory.h"

enum {
    CLOSED_LOOP_CALLS = 64,
    OPEN_LOOP_CALLS = 65536,
    GRPC_CONNECTIONS = 16,
    HTTP_CONNECTIONS_MAX = 256,
    DURATION_MS = 10000,
    TIMEOUT_MS = 30000,
    EVENTS_IN_FLIGHT_MAX = 8 << 20, /* A GiB of records. */
    EARLIER_CHAINS_MAX = 1 << 30,   /* An audit keeps two bytes for each. */
};

static uint64_t given_or(uint64_t given, uint64_t otherwise)
{
    return given != 0 ? given : otherwise;
}

static uint64_t at_most(uint64_t value, uint64_t most)
{
    return value < most ? value : most;
}

static bool is_named(const char *given, const char *name)
{
    return given != NULL && strcmp(given, name) == 0;
}

static bool read_names(const struct settings *settings, struct bench_plan *plan,
                       struct error *error)
{
    static const char *const profiles[] = {"steady", "burst", "compare", "audit"};
    while (!is_named(settings->profile, profiles[plan->profile])) {
        if (++plan->profile == COUNT_OF(profiles)) {
            return error_set(error, "--profile must be steady, burst, compare or audit");
        }
    }
    enum ledger_operation *operation = &plan->load.question.operation;
    *operation = LEDGER_CREATE_TRANSFERS;
    while (plan->profile != BENCH_AUDIT &&
           !is_named(settings->operation, ledger_operations[*operation].name)) {
        if (++*operation > LEDGER_LOOKUP_TRANSFERS) {
            return error_set(
                error, "--operation must be lookup_accounts, lookup_transfers or create_transfers");
        }
    }
    return true;
}

/* NULL, or why the options do not go together. */
static const char *find_fault(const struct settings *settings, const struct bench_plan *plan)
{
    bool creates = plan->load.question.operation == LEDGER_CREATE_TRANSFERS;
    bool compares = plan->profile == BENCH_COMPARE;
    bool audits = plan->profile == BENCH_AUDIT;
    bool direct = settings->gateway == NULL;
    const struct {
        bool applies;
        const char *fault;
    } rules[] = {
        {direct && settings->tb_addresses == NULL, "give --gateway or TB_ADDRESSES"},
        {compares && (direct || settings->tb_addresses == NULL),
         "--profile compare needs both --gateway and TB_ADDRESSES"},
        {(compares && creates) || ((compares || audits) && settings->allow_writes),
         "the compare and audit profiles only read"},
        {creates && !audits && !settings->allow_writes,
         "transfers stay in the ledger for good, so create_transfers needs --allow-writes"},
        {!creates && (settings->audit || settings->resubmit || settings->chain > 1 ||
                      settings->invalid_every != 0),
         "--audit, --resubmit, --chain and --invalid-every need --operation create_transfers"},
        {creates && settings->allow_chunks, "--allow-chunks is for lookups"},
        {settings->events % settings->chain != 0, "--events must be a multiple of --chain"},
        {(audits || settings->resubmit) &&
             (settings->run_id == 0 || settings->calls == 0 || settings->duration_ms != 0),
         "an audit or a resubmit needs the earlier --run-id and --calls, and no --duration-ms"},
        {plan->earlier_chains > EARLIER_CHAINS_MAX,
         "an audit or a resubmit takes at most 1073741824 chains; check --calls and --events"},
        {plan->profile == BENCH_BURST &&
             (settings->calls == 0 || settings->rate != 0 || settings->duration_ms != 0),
         "a burst takes --calls and --burst-ms, and no --rate or --duration-ms"},
        {direct && (settings->connections != 0 || settings->bulk || settings->allow_chunks),
         "--connections, --bulk and --allow-chunks need --gateway"},
        {!direct && !compares && (settings->sessions > 1 || settings->one_per_request),
         "--sessions and --one-per-request are for direct calls, without --gateway"},
        {settings->warmup_ms * NS_PER_MS >= plan->load.pace.duration_ns,
         "--warmup-ms is part of the run, so it must be below --duration-ms"},
        {(uint64_t)plan->load.pace.concurrency * plan->load.question.event_count >
             EVENTS_IN_FLIGHT_MAX,
         "--concurrency times --events must be at most 8388608"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (rules[i].applies) {
            return rules[i].fault;
        }
    }
    return NULL;
}

static void plan_pace(const struct settings *settings, struct bench_plan *plan)
{
    struct bench_pace *pace = &plan->load.pace;
    bool bursts = plan->profile == BENCH_BURST;
    pace->span_calls = bursts ? settings->calls : settings->rate;
    pace->span_ns = bursts ? settings->burst_ms * NS_PER_MS : NS_PER_S;
    pace->calls_max = given_or(settings->calls, UINT64_MAX);
    pace->duration_ns = settings->calls != 0 && settings->duration_ms == 0
                            ? CLOCK_NEVER
                            : given_or(settings->duration_ms, DURATION_MS) * NS_PER_MS;
    pace->timeout_ns = given_or(settings->timeout_ms, TIMEOUT_MS) * NS_PER_MS;

    /* Enough that no connection or session is left idle. */
    uint64_t carriers = given_or(settings->connections, settings->sessions);
    uint64_t usual = pace->span_calls != 0            ? OPEN_LOOP_CALLS
                     : plan->profile == BENCH_COMPARE ? 1
                                                      : CLOSED_LOOP_CALLS;
    usual = at_most(usual > carriers ? usual : carriers,
                    EVENTS_IN_FLIGHT_MAX / plan->load.question.event_count);
    pace->concurrency = (uint32_t)given_or(settings->concurrency, usual);
}

static struct bench_target_options plan_target(const struct settings *settings, uint64_t carriers,
                                               uint64_t calls)
{
    return (struct bench_target_options){settings, (uint32_t)carriers,
                                         (uint32_t)((calls + carriers - 1) / carriers),
                                         settings->timeout_ms};
}

bool bench_plan_make(const struct settings *settings, struct bench_plan *plan, struct error *error)
{
    *plan = (struct bench_plan){
        .run = {given_or(settings->run_id, bench_run_new_id()), (uint32_t)settings->ledger,
                (uint32_t)settings->accounts, (uint32_t)settings->chain,
                (uint32_t)settings->invalid_every},
        .load.run = &plan->run,
        .load.question = {.event_count = (uint32_t)given_or(settings->events, settings->chain),
                          .bulk = settings->bulk,
                          .allow_chunks = settings->allow_chunks},
        .load.warmup_ns = settings->warmup_ms * NS_PER_MS,
    };
    if (!read_names(settings, plan, error)) {
        return false;
    }
    plan_pace(settings, plan);
    if (plan->profile == BENCH_AUDIT || settings->resubmit) {
        plan->earlier_chains = settings->calls * plan->load.question.event_count / settings->chain;
    }
    const char *fault = find_fault(settings, plan);
    if (fault != NULL) {
        return error_set(error, "%s", fault);
    }
    uint64_t calls = plan->load.pace.concurrency;
    bool http = settings->gateway != NULL && strncmp(settings->gateway, "http", 4) == 0;
    uint64_t connections = at_most(calls, http ? HTTP_CONNECTIONS_MAX : GRPC_CONNECTIONS);
    plan->remote = plan_target(settings, given_or(settings->connections, connections), calls);
    plan->direct = plan_target(settings, settings->sessions,
                               settings->one_per_request ? settings->sessions : calls);
    return true;
}
