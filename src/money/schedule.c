#include "money/schedule.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "brazil/calendar.h"
#include "money/hours.h"
#include "money/listing.h"
#include "money/posting.h"
#include "money/resolution.h"

enum { NOON_MINUTE = 720, PROMPT_LOOKUPS = 5 };

/* What a customer has, at the least, between hearing of short funds and the second try. */
#define TOP_UP_NS NS_PER_HOUR

/* Between lookups, once the prompt ones have all gone unanswered. */
#define LOOKUP_PAUSE_NS (600 * NS_PER_S)

/* False if they are no schedule's. */
static bool read_day(const json_t *details, int32_t *day)
{
    const char *text = json_text_of(details, "scheduled_for");
    return text != NULL && date_parse(text, day);
}

static int32_t start_minute(const struct desk *desk)
{
    return desk->money->schedules_start_minute;
}

static uint64_t next_for_ted(struct desk *desk, uint64_t wall_ns)
{
    return hours_next(hours_of_desk(desk), wall_ns, start_minute(desk));
}

static bool is_too_late(const struct desk *desk, int32_t day, uint64_t wall_ns)
{
    return sao_paulo_day(wall_ns) > day + (int32_t)desk->money->settings->schedules_late_days;
}

static bool is_coded(const struct denial *denial, const char *code)
{
    return strcmp(denial->code, code) == 0;
}

/* A TED that must wait for its day to open is put off only then, since overrides may change. */
static uint64_t first_try_ns(struct desk *desk, const struct payment *payment, int32_t day)
{
    uint64_t start_ns = sao_paulo_instant(day, start_minute(desk));
    uint64_t ted_ns =
        payment->kind == PAYMENT_TED ? next_for_ted(desk, sao_paulo_instant(day, 0)) : start_ns;
    return ted_ns < start_ns ? ted_ns : start_ns;
}

static void wait_until(struct desk *desk, struct payment *payment, uint64_t due_ns)
{
    payment->due_ns = due_ns;
    payment->rail_id = NULL; /* An EndToEndId is good only for the try that it was made for. */
    if (payment->state == PAYMENT_SCHEDULED) {
        desk_keep(desk, payment);
    } else {
        desk_move(desk, payment, PAYMENT_SCHEDULED);
    }
}

static void postpone(struct desk *desk, struct payment *payment, const char *reason,
                     uint64_t due_ns)
{
    char event[64];
    snprintf(event, sizeof event, "%s.postponed", payment_kind_name(payment->kind));
    payment->reason = reason;
    wait_until(desk, payment, due_ns);
    desk_announce(desk, payment, event);
}

static void end(struct desk *desk, struct payment *payment, enum payment_state state,
                const char *reason)
{
    payment->due_ns = 0;
    payment->reason = reason;
    desk_move(desk, payment, state);
}

bool schedule_or_send(struct desk *desk, struct payment *payment, const struct party *creditor,
                      json_t *details, struct denial *denial)
{
    int32_t day = 0;
    if (!read_day(details, &day) || payment->state == PAYMENT_SCHEDULED ||
        desk->now_ns >= sao_paulo_instant(day, start_minute(desk))) {
        bool is_spent = json_object_get(details, "ledger_refused_at") != NULL;
        payment->opening_slot = is_spent ? POSTING_LATER_OPENING_SLOT : POSTING_OPENING_SLOT;
        return outbound_send(desk, payment, creditor, details, denial);
    }
    if (!outbound_rehearse(desk, payment, creditor, details, denial)) {
        return false;
    }
    wait_until(desk, payment, first_try_ns(desk, payment, day));
    return true;
}

/* `mark` is the member of its details that is to say when the first try was refused. */
static bool grant_second_try(struct desk *desk, struct payment *payment, const json_t *details,
                             const char *reason, const char *mark)
{
    if (payment->kind == PAYMENT_TED || json_object_get(details, "short_of_funds_at") != NULL ||
        json_object_get(details, "ledger_refused_at") != NULL) {
        return false;
    }
    desk_add_details(desk, payment, json_pack("{s:o}", mark, listing_json_instant(desk->now_ns)));
    uint64_t evening_ns =
        sao_paulo_instant(sao_paulo_day(desk->now_ns), desk->money->schedules_retry_minute);
    uint64_t soonest_ns = desk->now_ns + TOP_UP_NS;
    postpone(desk, payment, reason, evening_ns > soonest_ns ? evening_ns : soonest_ns);
    return true;
}

/* At first it keeps its place, ahead of its wallet's later schedules. Then it lets them by. */
static void look_up_again(struct desk *desk, struct payment *payment, const json_t *details,
                          int32_t day)
{
    json_int_t count = json_integer_value(json_object_get(details, "unanswered_lookups")) + 1;
    desk_add_details(desk, payment, json_pack("{s:I}", "unanswered_lookups", count));
    if (count < PROMPT_LOOKUPS) {
        wait_until(desk, payment, first_try_ns(desk, payment, day));
    } else {
        postpone(desk, payment, "key_lookup_timeout", desk->now_ns + LOOKUP_PAUSE_NS);
    }
}

static bool survives(struct desk *desk, struct payment *payment, const json_t *details, int32_t day,
                     const struct denial *denial)
{
    bool has_lost_key =
        payment->state == PAYMENT_RESOLVING &&
        (is_coded(denial, "key_not_found") || is_coded(denial, "creditor_mismatch"));
    if (has_lost_key) {
        end(desk, payment, PAYMENT_CANCELLED, denial->code);
    } else if (is_coded(denial, "key_lookup_timeout")) {
        look_up_again(desk, payment, details, day);
    } else if (denial->status >= 500) {
        wait_until(desk, payment, first_try_ns(desk, payment, day));
    } else {
        return is_coded(denial, "insufficient_balance") &&
               grant_second_try(desk, payment, details, denial->code, "short_of_funds_at");
    }
    return true;
}

bool schedule_survives_denial(struct desk *desk, struct payment *payment,
                              const struct denial *denial)
{
    json_t *details = json_loads(payment->details, 0, NULL);
    int32_t day = 0;
    bool has_survived = read_day(details, &day) && day <= sao_paulo_day(desk->now_ns) &&
                        survives(desk, payment, details, day, denial);
    json_decref(details);
    return has_survived;
}

/* Whatever the ledger's word: a chain that is sent again, after a crash, hears only that its id has
 * already failed. */
bool schedule_survives_refusal(struct desk *desk, struct payment *payment)
{
    json_t *details = json_loads(payment->details, 0, NULL);
    int32_t day = 0;
    bool has_survived =
        read_day(details, &day) &&
        grant_second_try(desk, payment, details, payment->reason, "ledger_refused_at");
    json_decref(details);
    return has_survived;
}

/* SPI allows twelve hours either side of the time in the id. So noon serves the whole day, and a
 * restored database that makes the try again gives it the same id. */
static void name_for_noon(struct desk *desk, struct payment *payment)
{
    outbound_name_for_spi(desk, payment,
                          sao_paulo_instant(sao_paulo_day(desk->now_ns), NOON_MINUTE));
}

static void send_now(struct desk *desk, struct payment *payment, const struct party *creditor,
                     json_t *details, int32_t day)
{
    struct denial denial = {0};
    if (payment->kind == PAYMENT_PIX) {
        name_for_noon(desk, payment);
    }
    if (!schedule_or_send(desk, payment, creditor, json_copy(details), &denial) &&
        !survives(desk, payment, details, day, &denial)) {
        payment->rail_id = NULL;
        end(desk, payment, PAYMENT_FAILED, denial.code);
    }
}

void schedule_try(struct desk *desk, struct payment *payment, const struct party *creditor,
                  json_t *details)
{
    int32_t day = 0;
    ASSERT(read_day(details, &day));
    uint64_t now_ns = desk->now_ns;
    uint64_t next_ns = payment->kind == PAYMENT_TED ? next_for_ted(desk, now_ns) : now_ns;
    payment->reason = NULL;
    if (is_too_late(desk, day, next_ns)) {
        end(desk, payment, PAYMENT_FAILED, "schedule_expired");
    } else if (sao_paulo_day(next_ns) != sao_paulo_day(now_ns)) {
        postpone(desk, payment, "outside_ted_hours", next_ns);
    } else if (next_ns != now_ns) {
        wait_until(desk, payment, next_ns);
    } else if (resolution_is_needed(details)) {
        payment->other_wallet = NULL; /* The key may have left it. */
        resolution_start(desk, payment);
    } else {
        send_now(desk, payment, creditor, details, day);
    }
}

static u128 cancelled_id(struct errand *errand)
{
    return CONTAINER_OF(errand, struct cancellation, errand)->payment_id;
}

static void ask(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_PAYMENT_ID, cancelled_id(errand));
}

/* The executor decides under the same wallet's lock, so only one of the two finds it `scheduled`.
 */
static void cancel(struct desk *desk, struct errand *errand)
{
    struct payment *payment = desk_payment(desk, DESK_PAYMENT_ID, cancelled_id(errand));
    errand->payment = payment;
    if (payment == NULL) {
        deny_for_unknown_payment(&errand->denial);
    } else if (payment->state == PAYMENT_SCHEDULED) {
        end(desk, payment, PAYMENT_CANCELLED, "cancelled_by_caller");
        const struct action *action = &CONTAINER_OF(errand, struct cancellation, errand)->action;
        action_record_on(desk, action, "schedule.cancel", payment->id);
    } else if (payment->state != PAYMENT_CANCELLED) {
        deny(&errand->denial, 409, "not_cancellable",
             "only a scheduled payment can be cancelled, and this one is %s",
             payment_state_name(payment->state));
    }
}

const struct flow cancellation_flow = {.ask = ask, .decide = cancel};
