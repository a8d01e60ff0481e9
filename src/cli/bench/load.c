#include "cli/bench/load.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"

struct loader {
    struct bench_job job;
    const struct bench_load *load;
    struct bench_figures *figures;
    struct bench_question question;
    void *events;
    uint64_t start_ns;
    uint64_t last_success_ns;
    uint64_t warm_successes;
    uint64_t progress_ns;
    uint64_t progress_successes;
};

static bool writes(const struct bench_load *load)
{
    return load->question.operation == LEDGER_CREATE_TRANSFERS;
}

/* Accounts and transfers have their ids in the same place. */
static const struct ledger_account *pick(const struct bench_load *load, uint64_t index)
{
    const struct ledger_account *records = (const void *)load->sample->data;
    return &records[random_below(&(struct random){index}, load->sample->size / sizeof *records)];
}

static const struct bench_question *question(struct bench_job *job, uint64_t number)
{
    struct loader *loader = CONTAINER_OF(job, struct loader, job);
    const struct bench_load *load = loader->load;
    uint64_t first = number * load->question.event_count;
    for (uint32_t i = 0; i < load->question.event_count; i++) {
        if (writes(load)) {
            ((struct ledger_transfer *)loader->events)[i] =
                bench_run_transfer(load->run, first + i);
        } else {
            ((u128 *)loader->events)[i] = pick(load, first + i)->id;
        }
    }
    return &loader->question;
}

enum verdict { VERDICT_SUCCESS, VERDICT_SETBACK, VERDICT_WRONG };

/* An account may gain balances or be closed while it is being looked up. */
static bool is_same_account(const struct ledger_account *now, const struct ledger_account *then)
{
    return now->id == then->id && now->debits_posted >= then->debits_posted &&
           now->credits_posted >= then->credits_posted &&
           now->user_data_128 == then->user_data_128 && now->user_data_64 == then->user_data_64 &&
           now->user_data_32 == then->user_data_32 && now->ledger == then->ledger &&
           now->code == then->code && ((now->flags ^ then->flags) & ~ACCOUNT_CLOSED) == 0 &&
           now->timestamp == then->timestamp;
}

static enum verdict check_lookup(const struct bench_load *load, uint64_t number,
                                 const struct ledger_account *records)
{
    for (uint32_t i = 0; i < load->question.event_count; i++) {
        const struct ledger_account *sampled = pick(load, number * load->question.event_count + i);
        if (load->question.operation == LEDGER_LOOKUP_ACCOUNTS
                ? !is_same_account(&records[i], sampled)
                : memcmp(&records[i], sampled, LEDGER_RECORD_BYTES) != 0) {
            return VERDICT_WRONG;
        }
    }
    return VERDICT_SUCCESS;
}

static void note_outcome(struct loader *loader, uint64_t chain, unsigned outcome)
{
    loader->figures->outcomes[outcome]++;
    struct buffer *chains = loader->load->chains;
    if (chains != NULL) {
        if (chain >= chains->size) {
            size_t extra = chain + 1 - chains->size;
            memset(buffer_reserve(chains, extra), 0, extra);
            chains->size += extra;
        }
        chains->data[chain] |= (uint8_t)outcome;
    }
}

/* Without results, every chain has the outcome `otherwise`. */
static enum verdict check_chains(struct loader *loader, uint64_t number,
                                 const struct gateway_create_result *results, unsigned otherwise)
{
    const struct bench_run *run = loader->load->run;
    uint32_t chains = loader->question.event_count / run->chain;
    bool wrong = false;
    bool settled = true;
    for (uint32_t i = 0; i < chains; i++) {
        unsigned outcome = results != NULL ? results[i * run->chain].outcome : otherwise;
        for (uint32_t leg = 1; results != NULL && leg < run->chain; leg++) {
            wrong |= results[i * run->chain + leg].outcome != outcome;
        }
        bool stored = outcome == GATEWAY_CREATED || outcome == GATEWAY_EXISTS;
        bool invalid = bench_run_chain_is_invalid(run, number * chains + i);
        wrong |= invalid ? stored : outcome == GATEWAY_FAILED;
        settled &= stored || outcome == GATEWAY_FAILED;
        note_outcome(loader, number * chains + i, outcome);
    }
    return wrong ? VERDICT_WRONG : settled ? VERDICT_SUCCESS : VERDICT_SETBACK;
}

/* The code came from the network, so it is cut down to a word. The last place takes the rest. */
static void count_code(struct bench_codes *codes, const struct bench_answer *answer)
{
    struct bench_code code = {0};
    for (size_t i = 0; answer->code[i] != '\0' && i + 1 < sizeof code.name; i++) {
        code.name[i] = isalnum((unsigned char)answer->code[i]) ? answer->code[i] : '_';
    }
    size_t place = 0;
    while (place < codes->count && place + 1 < BENCH_CODES_MAX &&
           strcmp(codes->codes[place].name, code.name) != 0) {
        place++;
    }
    if (place == codes->count) {
        codes->codes[codes->count++] =
            place + 1 < BENCH_CODES_MAX ? code : (struct bench_code){.name = "other"};
        LOG(LOG_WARNING, "first_call_failed", LOG_TEXT("code", code.name),
            LOG_TEXT("detail", answer->detail != NULL ? answer->detail : ""));
    }
    codes->codes[place].calls++;
    codes->total++;
}

static void end_gap(struct loader *loader, uint64_t now_ns)
{
    struct bench_figures *figures = loader->figures;
    uint64_t gap_ns = now_ns - loader->last_success_ns;
    figures->longest_gap_ns = gap_ns > figures->longest_gap_ns ? gap_ns : figures->longest_gap_ns;
    if (gap_ns >= BENCH_GAP_MS * NS_PER_MS && figures->gap_count < BENCH_GAPS_MAX) {
        figures->gaps[figures->gap_count++] = (struct bench_gap){
            loader->last_success_ns - loader->start_ns, now_ns - loader->start_ns};
    }
    loader->last_success_ns = now_ns;
}

static enum verdict check(struct loader *loader, uint64_t number, const struct bench_answer *answer)
{
    bool whole =
        answer->reply == BENCH_ANSWERED && answer->result_count == loader->question.event_count;
    enum verdict verdict = VERDICT_SETBACK;
    if (writes(loader->load)) {
        verdict = check_chains(loader, number, whole ? answer->results : NULL,
                               answer->reply == BENCH_REFUSED ? BENCH_NOT_SENT : GATEWAY_UNKNOWN);
    } else if (whole) {
        verdict = check_lookup(loader->load, number, answer->results);
    }
    bool claims_success = answer->reply == BENCH_ANSWERED || answer->reply == BENCH_GARBLED;
    return claims_success && !whole ? VERDICT_WRONG : verdict;
}

static void answered(struct bench_job *job, const struct bench_call *call,
                     const struct bench_answer *answer)
{
    struct loader *loader = CONTAINER_OF(job, struct loader, job);
    struct bench_figures *figures = loader->figures;
    uint64_t now_ns = clock_monotonic_ns();
    uint64_t warm_ns = loader->start_ns + loader->load->warmup_ns;
    bool refused = answer->reply == BENCH_REFUSED;
    figures->calls++;
    if (call->intended_ns >= warm_ns) {
        latency_add(refused ? &figures->refusal_latency : &figures->latency,
                    now_ns - call->intended_ns);
    }
    if (answer->reply != BENCH_ANSWERED) {
        count_code(refused ? &figures->refused : &figures->errors, answer);
    }
    enum verdict verdict = check(loader, call->number, answer);
    if (verdict == VERDICT_SUCCESS) {
        figures->succeeded++;
        loader->warm_successes += now_ns >= warm_ns;
        end_gap(loader, now_ns);
    } else if (verdict == VERDICT_WRONG && figures->wrong++ == 0) {
        LOG(LOG_ERROR, "first_wrong_answer", LOG_NUMBER("call", call->number));
    }
}

static void tick(struct bench_job *job, uint64_t now_ns)
{
    struct loader *loader = CONTAINER_OF(job, struct loader, job);
    const struct bench_figures *figures = loader->figures;
    if (now_ns - loader->progress_ns < NS_PER_S) {
        return;
    }
    fprintf(stderr,
            "%4" PRIu64 " s: %" PRIu64 " calls ended, %" PRIu64 " without success; %" PRIu64
            " successes a second\n",
            (now_ns - loader->start_ns) / NS_PER_S, figures->calls,
            figures->calls - figures->succeeded,
            (figures->succeeded - loader->progress_successes) * NS_PER_S /
                (now_ns - loader->progress_ns));
    loader->progress_ns = now_ns;
    loader->progress_successes = figures->succeeded;
}

struct bench_figures *bench_load_run(const struct bench_load *load, struct bench_target *target)
{
    struct bench_figures *figures = memory_allocate_zeroed(1, sizeof *figures);
    struct loader loader = {
        .job = {question, answered, tick},
        .load = load,
        .figures = figures,
        .question = load->question,
        .events = memory_allocate((size_t)load->question.event_count * LEDGER_RECORD_BYTES),
    };
    loader.question.events = loader.events;
    fputs("load started\n", stderr);
    uint64_t lost_before = target->carriers_lost;
    clock_t cpu_before = clock();
    figures->started_wall_ns = clock_wall_ns();
    loader.start_ns = loader.last_success_ns = loader.progress_ns = clock_monotonic_ns();

    bench_pace_run(target, &load->pace, &loader.job);

    uint64_t end_ns = clock_monotonic_ns();
    end_gap(&loader, end_ns);
    figures->cpu_ns = (uint64_t)(clock() - cpu_before) * (NS_PER_S / CLOCKS_PER_SEC);
    figures->elapsed_ns = end_ns - loader.start_ns;
    figures->reconnects = target->carriers_lost - lost_before;
    if (figures->elapsed_ns > load->warmup_ns) {
        figures->rate = (double)loader.warm_successes * (double)NS_PER_S /
                        (double)(figures->elapsed_ns - load->warmup_ns);
    }
    fputs("load ended\n", stderr);
    free(loader.events);
    return figures;
}
