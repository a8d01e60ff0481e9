/* Funding is owed back to the treasury account, so defunding can never take the holders' backing.
 */
#include <sql.h>

#include "base/memory.h"
#include "brazil/amount.h"
#include "money/ids.h"
#include "money/mending/mending.h"
#include "money/order.h"
#include "money/posting.h"

struct funding {
    struct mend mend;
    bool is_inbound;
    int64_t amount;
};

static struct funding *funding_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct funding, mend.errand);
}

static void ask(struct desk *desk, struct errand *errand)
{
    /* There is no wallet to lock. */
    DB_QUEUE(desk->transaction, NULL, "SELECT FROM pg_advisory_xact_lock(1819505778, 9)");
    desk_want(desk, DESK_PAYMENT_KEY, funding_of(errand)->mend.key);
}

static bool check_funds(struct desk *desk, int64_t amount, struct denial *denial)
{
    struct db_rows rows;
    if (!mend_check_books(desk, denial) ||
        !DB_QUERY(desk->transaction, &rows, sql_money_mending_funded)) {
        return false;
    }
    int64_t funded = db_integer(&rows, 0, 0);
    if (amount <= funded) {
        return true;
    }
    deny(denial, 422, "exceeds_funding", "only what has been funded can be taken from the reserve");
    denial->fact_name = "funded";
    amount_format(funded, denial->fact);
    return false;
}

static void decide(struct desk *desk, struct errand *errand)
{
    struct funding *funding = funding_of(errand);
    if (flow_find_repeat(desk, errand, funding->mend.key, funding->mend.digest) ||
        (!funding->is_inbound && !check_funds(desk, funding->amount, &errand->denial))) {
        return;
    }
    struct payment *payment =
        desk_draft(desk, id_make(desk->now_ns), PAYMENT_FUNDING, funding->amount);
    payment->key = funding->mend.key;
    payment->digest = funding->mend.digest;
    payment->inbound = funding->is_inbound;
    struct posting posting = {.payment = payment};
    posting_add(&posting, payment->inbound ? CODE_FUNDING : CODE_DEFUNDING, payment->amount,
                LEG_SINGLE);
    posting_open(desk, &posting, PAYMENT_SETTLED, NULL);
    mend_record(desk, &funding->mend, payment->inbound ? "reserve.fund" : "reserve.defund",
                payment);
}

void mending_fund(struct workplace *workplace, const struct mend_request *request,
                  struct errand *result)
{
    static const struct flow flow = {.ask = ask, .decide = decide, .review = order_review};
    struct funding funding = {0};
    struct fields fields = {request->body, "", &funding.mend.errand.denial};
    if (mend_read(&funding.mend, request, "direction amount amount_centavos reason dry_run") &&
        mend_read_key(&funding.mend, request) &&
        fields_either(&fields, "direction", "in", "out", &funding.is_inbound) &&
        fields_amount(&fields, "amount", REQUIRED, &funding.amount)) {
        mend_run(workplace, &flow, &funding.mend);
    }
    *result = funding.mend.errand;
}
