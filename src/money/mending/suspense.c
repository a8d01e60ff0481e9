/* All that is left of a credit leaves suspense at once. It has no wallet to lock, so its version
 * keeps two operators apart. */
#include <sql.h>

#include "base/memory.h"
#include "money/mending/mending.h"
#include "money/order.h"
#include "money/posting.h"
#include "money/returns.h"

struct disposal {
    struct mend mend;
    u128 payment_id;
    u128 wallet_id; /* Zero for a return. */
    struct return_terms terms;
};

static struct disposal *disposal_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct disposal, mend.errand);
}

static void ask(struct desk *desk, struct errand *errand)
{
    const struct disposal *disposal = disposal_of(errand);
    desk_want(desk, DESK_PAYMENT_ID, disposal->payment_id);
    desk_want(desk, DESK_PAYMENT_KEY, disposal->mend.key);
    desk_want(desk, DESK_WALLET_ID, disposal->wallet_id);
}

/* Gives how much of it is left. */
static bool check_item(struct desk *desk, const struct payment *payment, int64_t *left,
                       struct denial *denial)
{
    if (payment == NULL) {
        deny_for_unknown_payment(denial);
        return false;
    }
    *left = return_left(desk, payment);
    if (payment->state != PAYMENT_SUSPENDED || payment_is_in_flight(payment) || *left <= 0) {
        return deny(denial, 409, "not_in_suspense",
                    "the payment is not in suspense, or is already on its way out");
    }
    struct db_rows rows;
    return mend_check_books(desk, denial) &&
           DB_QUERY(desk->transaction, &rows, sql_money_mending_doubts, DB_ID(payment->id)) &&
           (rows.count == 0 ||
            deny(denial, 409, "credit_not_settled",
                 "by the rail's statement the money is not here: see finding %lld",
                 (long long)db_integer(&rows, 0, 0)));
}

static void assign(struct desk *desk, struct errand *errand)
{
    struct disposal *disposal = disposal_of(errand);
    struct payment *payment = desk_payment(desk, DESK_PAYMENT_ID, disposal->payment_id);
    struct wallet *wallet = desk_wallet(desk, DESK_WALLET_ID, disposal->wallet_id);
    if (payment != NULL && payment->inbound && wallet != NULL && payment->wallet == wallet) {
        errand->payment = payment;
        errand->is_repeat = true;
        return;
    }
    int64_t left = 0;
    if (!check_item(desk, payment, &left, &errand->denial) ||
        !outbound_check_wallet(wallet, &errand->denial)) {
        return;
    }
    desk_add_details(desk, payment, json_pack("{s:s*}", "suspended_for", payment->reason));
    payment->wallet = wallet;
    payment->reason = NULL;
    struct posting posting = {.payment = payment};
    posting_add(&posting, CODE_SUSPENSE_ASSIGNED, left, LEG_SINGLE);
    posting_resolve(desk, &posting, PAYMENT_RECEIVED, NULL);
    mend_record(desk, &disposal->mend, "suspense.assign", payment);
}

void mending_assign(struct workplace *workplace, const struct mend_request *request,
                    struct errand *result)
{
    static const struct flow flow = {.ask = ask, .decide = assign};
    struct disposal disposal = {.payment_id = request->path_id};
    struct fields fields = {request->body, "", &disposal.mend.errand.denial};
    if (mend_read(&disposal.mend, request, "wallet_id reason dry_run") &&
        fields_id(&fields, "wallet_id", REQUIRED, &disposal.wallet_id)) {
        mend_run(workplace, &flow, &disposal.mend);
    }
    *result = disposal.mend.errand;
}

static void give_back(struct desk *desk, struct errand *errand)
{
    struct disposal *disposal = disposal_of(errand);
    struct mend *mend = &disposal->mend;
    struct payment *original = desk_payment(desk, DESK_PAYMENT_ID, disposal->payment_id);
    int64_t left = 0;
    if (flow_find_repeat(desk, errand, mend->key, mend->digest) ||
        !check_item(desk, original, &left, &errand->denial)) {
        return;
    }
    struct payment *payment =
        return_send(desk, original, &disposal->terms, mend->key, &errand->denial);
    if (payment != NULL) {
        payment->digest = mend->digest;
        mend_record(desk, mend, "suspense.return", payment);
    }
}

void mending_return(struct workplace *workplace, const struct mend_request *request,
                    struct errand *result)
{
    static const struct flow flow = {.ask = ask, .decide = give_back, .review = order_review};
    struct disposal disposal = {.payment_id = request->path_id};
    struct fields fields = {request->body, "", &disposal.mend.errand.denial};
    if (mend_read(&disposal.mend, request, "return_reason description reason dry_run") &&
        mend_read_key(&disposal.mend, request) && return_read_terms(&disposal.terms, &fields)) {
        mend_run(workplace, &flow, &disposal.mend);
    }
    *result = disposal.mend.errand;
}
