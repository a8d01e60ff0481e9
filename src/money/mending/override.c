/* Ending by hand a payment that the rail has not ended. A wrong guess loses money either way, so it
 * takes two operators. */
#include <sql.h>

#include "base/memory.h"
#include "money/mending/mending.h"
#include "money/outbound.h"
#include "money/returns.h"

struct override {
    struct mend mend;
    u128 payment_id;
    enum payment_state verdict;
};

static struct override *override_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct override, mend.errand);
}

static void ask(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_PAYMENT_ID, override_of(errand)->payment_id);
}

static bool check_payment(const struct desk *desk, const struct payment *payment,
                          struct denial *denial)
{
    bool is_held = payment->state == PAYMENT_PROCESSING || payment->state == PAYMENT_REVIEW;
    return (is_held && !payment_is_in_flight(payment) &&
            (payment->kind == PAYMENT_PIX || payment->kind == PAYMENT_TED))
               ? mend_check_books(desk, denial)
               : deny(denial, 409, "not_waiting", "the payment is not waiting for the rail");
}

static bool check_not_returned(struct desk *desk, const struct payment *payment,
                               struct denial *denial)
{
    return !return_has_come(desk, payment) ||
           deny(denial, 409, "settled_by_rail", "the rail has returned this payment");
}

static void decide(struct desk *desk, struct errand *errand)
{
    struct override *override = override_of(errand);
    struct payment *payment = desk_payment(desk, DESK_PAYMENT_ID, override->payment_id);
    bool settles = override->verdict == PAYMENT_SETTLED;
    /* Whoever deploys has that token besides their own, and would pass for two. */
    bool is_named = strcmp(override->mend.action.who, "LASTRO_TOKEN") != 0;
    struct db_rows rows;
    if (payment == NULL) {
        deny_for_unknown_payment(&errand->denial);
        return;
    }
    if (!payment->inbound && payment_fate(payment) == override->verdict) {
        errand->payment = payment;
        errand->is_repeat = true;
        return;
    }
    /* A denial rolls nothing back, so whatever refuses a request must keep it from being stored. */
    if (!check_payment(desk, payment, &errand->denial) ||
        (!settles && !check_not_returned(desk, payment, &errand->denial)) ||
        !DB_QUERY(desk->transaction, &rows, sql_money_mending_propose, DB_ID(payment->id),
                  DB_TEXT(payment_state_name(override->verdict)),
                  DB_TEXT(is_named ? override->mend.action.who : NULL), DB_TIME(desk->now_ns),
                  DB_TIME(desk->now_ns - PROPOSAL_LIFETIME_NS))) {
        return;
    }
    if (db_boolean(&rows, 0, 1)) {
        deny(&errand->denial, 409, "settled_by_rail", "the rail's statement has this payment");
    } else if (!is_named) {
        deny(&errand->denial, 422, "operator_not_named",
             "LASTRO_TOKEN is nobody's own: use a token from LASTRO_TOKENS_FILE");
    } else if (!db_boolean(&rows, 0, 0)) {
        mend_record(desk, &override->mend,
                    settles ? "payment.propose_settling" : "payment.propose_release", payment);
    } else if (settles) {
        desk_add_details(desk, payment, json_pack("{s:b}", "settled_by_operators", true));
        outbound_settle(desk, payment);
        mend_record(desk, &override->mend, "payment.settle", payment);
    } else {
        outbound_release(desk, payment, "released_by_operators");
        mend_record(desk, &override->mend, "payment.release", payment);
    }
}

static void run(struct workplace *workplace, const struct mend_request *request,
                enum payment_state verdict, struct errand *result)
{
    static const struct flow flow = {.ask = ask, .decide = decide};
    struct override override = {.payment_id = request->path_id, .verdict = verdict};
    if (mend_read(&override.mend, request, "reason dry_run")) {
        mend_run(workplace, &flow, &override.mend);
    }
    *result = override.mend.errand;
}

void mending_release(struct workplace *workplace, const struct mend_request *request,
                     struct errand *result)
{
    run(workplace, request, PAYMENT_FAILED, result);
}

void mending_settle(struct workplace *workplace, const struct mend_request *request,
                    struct errand *result)
{
    run(workplace, request, PAYMENT_SETTLED, result);
}
