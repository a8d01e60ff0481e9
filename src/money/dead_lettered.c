#include "money/dead_lettered.h"

#include <sql.h>

#include "base/memory.h"

enum { BATCH_MAX = 1024 };

struct loss {
    struct errand errand;
    u128 letter_id, payment_id;
    bool is_verdict;
};

static struct loss *loss_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct loss, errand);
}

static void ask(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_PAYMENT_ID, loss_of(errand)->payment_id);
}

static void forget_letters(struct desk *desk, struct errand **errands, uint32_t count)
{
    struct db_array letters = {0};
    for (uint32_t i = 0; i < count; i++) {
        db_array_add_id(&letters, loss_of(errands[i])->letter_id);
    }
    DB_QUEUE(desk->transaction, NULL,
             "DELETE FROM lastro.dead_lettered_payments WHERE letter = ANY ($1)",
             DB_UUIDS(&letters));
    db_array_release(&letters);
}

static void decide(struct desk *desk, struct errand *errand)
{
    const struct loss *loss = loss_of(errand);
    struct payment *payment = desk_payment(desk, DESK_PAYMENT_ID, loss->payment_id);
    if (payment == NULL || payment->state != PAYMENT_PROCESSING || payment_is_in_flight(payment)) {
        return;
    }
    payment->reason = loss->is_verdict ? "verdict_dead_lettered" : "request_dead_lettered";
    desk_move(desk, payment, PAYMENT_REVIEW);
    desk_alert(desk, payment->reason, "the payment keeps its hold until a verdict is applied",
               payment, payment->wallet);
}

void dead_lettered_review(struct workplace *workplace)
{
    static const struct flow flow = {.ask = ask, .study = forget_letters, .decide = decide};
    struct db_rows rows;
    if (!DB_READ(workplace->db, &rows, sql_money_dead_lettered, DB_INTEGER(BATCH_MAX))) {
        return;
    }
    struct loss *losses = arena_allocate(&workplace->arena, rows.count * sizeof *losses);
    struct errand *errands[BATCH_MAX];
    for (uint32_t row = 0; row < rows.count; row++) {
        losses[row] = (struct loss){.letter_id = db_id(&rows, row, 0),
                                    .payment_id = db_id(&rows, row, 1),
                                    .is_verdict = db_boolean(&rows, row, 2)};
        errands[row] = &losses[row].errand;
    }
    flow_transact(workplace, &flow, errands, rows.count);
}
