#include "money/verdict.h"

#include "base/memory.h"
#include "brazil/end_to_end.h"
#include "money/outbound.h"
#include "money/restore/adoption.h"
#include "money/returns.h"

enum { REASON_BYTES_MAX = 560 };

static const struct verdict_event {
    const char *name;
    enum payment_state leads_to;
} events[] = {
    {"payment.accepted", PAYMENT_PROCESSING},
    {"payment.settled", PAYMENT_SETTLED},
    {"payment.rejected", PAYMENT_FAILED},
};

struct verdict {
    struct errand errand;
    const json_t *message;
    enum payment_state leads_to;
    u128 payment_id;
    int64_t amount; /* Or zero. */
};

static struct verdict *verdict_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct verdict, errand);
}

static bool read_verdict(struct inbox_message *message, struct arena *arena, void *money)
{
    (void)money;
    const struct verdict_event *event = events;
    while (strcmp(event->name, message->event) != 0) {
        event++;
    }
    struct verdict *verdict = arena_allocate(arena, sizeof *verdict);
    *verdict = (struct verdict){.message = message->json, .leads_to = event->leads_to};
    message->state = &verdict->errand;
    struct fields fields = {message->json, "", &verdict->errand.denial};
    return (fields_id(&fields, "payment_id", REQUIRED, &verdict->payment_id) &&
            fields_amount(&fields, "amount", OPTIONAL, &verdict->amount)) ||
           flow_fail_message(message, &verdict->errand);
}

static void ask(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_PAYMENT_ID, verdict_of(errand)->payment_id);
}

/* NULL unless it is a short string. */
static json_t *text_of(const struct verdict *verdict, const char *name)
{
    json_t *value = json_object_get(verdict->message, name);
    return json_is_string(value) && json_string_length(value) <= REASON_BYTES_MAX ? value : NULL;
}

static bool describes(const struct verdict *verdict, const struct payment *payment)
{
    const char *end_to_end_id = json_string_value(text_of(verdict, "end_to_end_id"));
    return (verdict->amount == 0 || verdict->amount == payment->amount) &&
           (end_to_end_id == NULL || payment->rail_id == NULL ||
            strcmp(end_to_end_id, payment->rail_id) == 0);
}

/* From the first verdict that has one, which after a restore or an operator's settling is a repeat.
 */
static void note_control_number(struct desk *desk, const struct verdict *verdict,
                                struct payment *payment)
{
    json_t *number = text_of(verdict, "control_number");
    if (payment->kind == PAYMENT_TED && payment->rail_id == NULL && number != NULL &&
        verdict->leads_to == PAYMENT_SETTLED &&
        strstr(payment->details, "\"control_number\":") == NULL) {
        desk_add_details(desk, payment, json_pack("{s:O}", "control_number", number));
        desk_keep(desk, payment);
    }
}

/* A Pix that was adopted from the ledger learns it here, so that a return can find it. */
static void note_end_to_end_id(struct desk *desk, const struct verdict *verdict,
                               struct payment *payment)
{
    if (payment->kind != PAYMENT_PIX || !adoption_is_bare(payment)) {
        return;
    }
    const char *id = json_string_value(text_of(verdict, "end_to_end_id"));
    char prefix = payment->origin != 0 ? END_TO_END_RETURN : END_TO_END_PAYMENT;
    uint64_t ignored = 0;
    if (id != NULL && end_to_end_parse(id, prefix, &ignored) && describes(verdict, payment)) {
        adoption_complete(desk, payment, id, 0);
    }
}

static void obey(struct desk *desk, const struct verdict *verdict, struct payment *payment)
{
    if (verdict->leads_to == PAYMENT_SETTLED) {
        note_control_number(desk, verdict, payment);
        outbound_settle(desk, payment);
    } else {
        desk_add_details(desk, payment,
                         json_pack("{s:O*}", "rail_reason", text_of(verdict, "reason")));
        outbound_release(desk, payment, "rejected_by_rail");
    }
}

static void contradict(struct desk *desk, struct errand *errand, const struct payment *payment,
                       const char *detail)
{
    desk_alert(desk, "contradictory_verdict", detail, payment, payment->wallet);
    deny(&errand->denial, 422, "contradictory_verdict", "%s", detail);
}

static void decide(struct desk *desk, struct errand *errand)
{
    const struct verdict *verdict = verdict_of(errand);
    struct payment *payment = desk_payment(desk, DESK_PAYMENT_ID, verdict->payment_id);
    if (desk->halted != NULL &&
        (payment == NULL || payment_may_move(payment->state, PAYMENT_PENDING))) {
        deny(&errand->denial, 503, "not_finished", "the records may have lost the payment's hold");
        return;
    }
    if (payment == NULL || payment->inbound || payment->other_wallet != NULL ||
        (payment->kind != PAYMENT_PIX && payment->kind != PAYMENT_TED)) {
        deny(&errand->denial, 422, "unknown_payment", "no payment with this id goes to the rail");
        return;
    }
    note_end_to_end_id(desk, verdict, payment);
    enum payment_state fate = payment_fate(payment);
    bool is_held = payment->state == PAYMENT_PROCESSING || payment->state == PAYMENT_REVIEW;
    if (payment->state == PAYMENT_PENDING) {
        /* Only a restored database has yet to learn of a hold that the rail has heard of. */
        deny(&errand->denial, 503, "not_finished", "the payment's hold is not recorded yet");
    } else if (verdict->leads_to == PAYMENT_PROCESSING) {
        errand->is_repeat = !is_held;
    } else if (!describes(verdict, payment)) {
        contradict(desk, errand, payment, "the verdict has another amount or EndToEndId");
    } else if (fate == verdict->leads_to) {
        note_control_number(desk, verdict, payment);
        errand->payment = payment;
        errand->is_repeat = true;
    } else if (verdict->leads_to == PAYMENT_FAILED && return_has_come(desk, payment)) {
        contradict(desk, errand, payment, "the rail has returned the payment, so it has settled");
    } else if (is_held && !payment_is_in_flight(payment)) {
        obey(desk, verdict, payment);
        errand->payment = payment;
    } else {
        contradict(desk, errand, payment, "the verdict goes against what became of the payment");
    }
}

static bool apply(struct inbox_batch *batch, void *money)
{
    static const struct flow flow = {.ask = ask, .decide = decide, .is_unordered = true};
    return flow_apply_messages(money, &flow, batch);
}

void verdict_add_handlers(struct inbox *inbox, struct money *money)
{
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        inbox_add_handler(inbox, &(struct inbox_handler){events[i].name, "payment_id", read_verdict,
                                                         apply, money});
    }
}
