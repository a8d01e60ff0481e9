#include "money/flow.h"

#include "money/clearing.h"
#include "money/restore/watch.h"

enum { TRIES_MAX = 8 };

/* A smaller batch would not repay a second transaction. */
enum { HASTY_BATCH_MIN = 128 };

static bool lost_a_race(const struct db *db)
{
    const char *sqlstate = db_error(db)->sqlstate;
    return strncmp(sqlstate, "40", 2) == 0 || strcmp(sqlstate, "23505") == 0;
}

static void reset(struct errand *errand)
{
    errand->denial.code = NULL;
    errand->payment = NULL;
    errand->is_repeat = false;
}

/* Returns how many it takes on. The others follow them, in their order. */
static uint32_t take_on(struct desk *desk, struct errand **errands, uint32_t count)
{
    if (!desk->is_hasty) {
        return count;
    }
    struct errand **later = arena_allocate(desk->arena, count * sizeof(struct errand *));
    uint32_t taken = 0;
    for (uint32_t i = 0; i < count; i++) {
        *(desk_is_put_off(desk, i) ? &later[i - taken] : &errands[taken++]) = errands[i];
    }
    memcpy((void *)(errands + taken), (const void *)later,
           (count - taken) * sizeof(struct errand *));
    return taken;
}

/* If it is true, `*done` of the errands are, from the first on. */
static bool try_once(struct desk *desk, const struct flow *flow, struct errand **errands,
                     uint32_t count, uint32_t *done)
{
    if (flow->survey != NULL) {
        flow->survey(desk, errands, count);
    }
    for (uint32_t i = 0; i < count; i++) {
        reset(errands[i]);
        desk->asker = i;
        flow->ask(desk, errands[i]);
    }
    bool locked = desk_lock(desk) == DESK_LOCKED;
    *done = locked ? take_on(desk, errands, count) : 0;
    if (*done > 0 && flow->study != NULL) {
        flow->study(desk, errands, *done);
    }
    for (uint32_t i = 0; i < *done && db_error(desk->db)->fault == DB_NO_FAULT; i++) {
        flow->decide(desk, errands[i]);
    }
    return desk_commit(desk) && locked;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the batch. */
static void transact(struct workplace *workplace, const struct flow *flow, struct errand **errands,
                     uint32_t count)
{
    const struct db_error *error = db_error(workplace->db);
    bool is_hasty = flow->is_unordered && count >= HASTY_BATCH_MIN;
    for (int failures = 0; failures < TRIES_MAX; is_hasty = false) {
        struct desk desk;
        uint32_t done = 0;
        desk_open(&desk, workplace->money, workplace->db, &workplace->arena);
        desk.is_first_try = failures == 0;
        desk.is_hasty = is_hasty;
        desk.names_wallets = flow->names_wallets;
        desk.is_rehearsal = workplace->is_rehearsal;
        if (try_once(&desk, flow, errands, count, &done)) {
            errands += done;
            count -= done;
            if (count == 0) {
                return;
            }
            continue;
        }
        failures++;
        if (watch_is_awaited(workplace->db)) {
            struct denial ignored;
            watch_check(workplace->money, workplace->db, &ignored);
        }
        if (error->fault != DB_NO_FAULT && !lost_a_race(workplace->db)) {
            break;
        }
    }
    if (error->fault == DB_REFUSED && count > 1) {
        transact(workplace, flow, errands, count / 2);
        transact(workplace, flow, errands + count / 2, count - count / 2);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        reset(errands[i]);
        if (error->fault == DB_NO_FAULT) {
            deny(&errands[i]->denial, 503, "database_unavailable", "others kept getting in first");
        } else {
            deny_for_database(&errands[i]->denial, workplace->db);
        }
    }
}

void flow_transact(struct workplace *workplace, const struct flow *flow, struct errand **errands,
                   uint32_t count)
{
    struct errand **live = arena_allocate(&workplace->arena, count * sizeof(struct errand *));
    uint32_t live_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (errands[i]->denial.code == NULL) {
            live[live_count++] = errands[i];
        }
    }
    if (live_count > 0) {
        transact(workplace, flow, live, live_count);
    }
}

void flow_run(struct workplace *workplace, const struct flow *flow, struct errand **errands,
              uint32_t count)
{
    flow_transact(workplace, flow, errands, count);
    clearing_run(workplace, errands, count);
    for (uint32_t i = 0; flow->review != NULL && i < count; i++) {
        if (errands[i]->denial.code == NULL) {
            flow->review(errands[i]);
        }
    }
}

bool flow_all_passed(struct errand **errands, uint32_t count, int least_status,
                     struct denial *denial)
{
    for (uint32_t i = 0; i < count; i++) {
        if (errands[i]->denial.code != NULL && errands[i]->denial.status >= least_status) {
            *denial = errands[i]->denial;
            return false;
        }
    }
    return true;
}

bool flow_fail_message(struct inbox_message *message, const struct errand *errand)
{
    return inbox_fail(message, errand->denial.code, "%s", errand->denial.detail);
}

bool flow_apply_messages(const struct money *money, const struct flow *flow,
                         struct inbox_batch *batch)
{
    struct workplace workplace = {.money = money, .db = batch->db};
    struct errand *errands[INBOX_BATCH_MAX];
    for (uint32_t i = 0; i < batch->count; i++) {
        errands[i] = batch->messages[i]->state;
    }
    flow_run(&workplace, flow, errands, batch->count);
    for (uint32_t i = 0; i < batch->count; i++) {
        struct errand *errand = errands[i];
        if (errand->denial.code == NULL && errand->payment != NULL &&
            payment_is_in_flight(errand->payment)) {
            deny(&errand->denial, 503, "not_finished",
                 "it is recorded, but the ledger's answer is not yet");
        }
        if (errand->denial.code != NULL) {
            flow_fail_message(batch->messages[i], errand);
        } else if (errand->is_repeat) {
            batch->messages[i]->outcome.verdict = INBOX_DUPLICATE;
        }
    }
    arena_release(&workplace.arena);
    return true;
}

bool flow_find_repeat(struct desk *desk, struct errand *errand, u128 key, u128 digest)
{
    struct payment *earlier = desk_payment(desk, DESK_PAYMENT_KEY, key);
    if (earlier == NULL && desk->halted != NULL) {
        /* The key may be among what the records have lost. */
        deny_for_halt(&errand->denial, desk->halted);
        return true;
    }
    /* One that was adopted from the ledger has no digest. */
    if (earlier != NULL && earlier->digest != 0 && earlier->digest != digest) {
        deny_for_conflict(&errand->denial);
    } else if (earlier != NULL) {
        errand->payment = earlier;
        errand->is_repeat = true;
    }
    return earlier != NULL;
}
