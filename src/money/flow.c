#include "money/flow.h"

#include "money/clearing.h"
#include "money/restore/watch.h"

enum { TRIES_MAX = 8 };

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

static bool try_once(struct workplace *workplace, const struct flow *flow, struct errand **errands,
                     uint32_t count, bool is_first)
{
    struct desk desk;
    desk_open(&desk, workplace->money, workplace->db, &workplace->arena);
    desk.is_first_try = is_first;
    desk.names_wallets = flow->names_wallets;
    desk.is_rehearsal = workplace->is_rehearsal;
    if (flow->survey != NULL) {
        flow->survey(&desk, errands, count);
    }
    for (uint32_t i = 0; i < count; i++) {
        reset(errands[i]);
        flow->ask(&desk, errands[i]);
    }
    bool locked = desk_lock(&desk) == DESK_LOCKED;
    if (locked && flow->study != NULL) {
        flow->study(&desk, errands, count);
    }
    for (uint32_t i = 0; locked && i < count && db_error(desk.db)->fault == DB_NO_FAULT; i++) {
        flow->decide(&desk, errands[i]);
    }
    return desk_commit(&desk) && locked;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the batch. */
static void transact(struct workplace *workplace, const struct flow *flow, struct errand **errands,
                     uint32_t count)
{
    const struct db_error *error = db_error(workplace->db);
    for (int tries = 0; tries < TRIES_MAX; tries++) {
        if (try_once(workplace, flow, errands, count, tries == 0)) {
            return;
        }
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
