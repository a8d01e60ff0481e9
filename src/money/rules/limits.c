#include "money/rules/limits.h"

#include "base/clock.h"
#include "base/json.h"
#include "brazil/amount.h"
#include "brazil/calendar.h"
#include "brazil/identity.h"
#include "money/listing.h"

enum { NIGHT_END_MINUTE = 6 * 60 };

/* Where an instant falls. A night has the number of the day on which it ends, and 0 is none. */
struct limit_period {
    int32_t day, night;
};

const char *limit_name(enum limit_kind kind)
{
    static const char *const names[] = {"per_payment", "per_day", "per_night", "night_starts"};
    return names[kind];
}

static bool is_waiting(const struct limit *limit, uint64_t now_ns)
{
    return (uint64_t)limit->next_ns > now_ns;
}

static int64_t in_force(const struct wallet *wallet, enum limit_kind kind, uint64_t now_ns)
{
    const struct limit *limit = &wallet->standing.limits[kind];
    return (limit->next_ns == 0 || is_waiting(limit, now_ns) ? limit->value : limit->next_value) -
           1;
}

static bool is_individual(const char *tax_id)
{
    return tax_id != NULL && tax_id_is_individual(tax_id);
}

static int32_t night_start(const struct wallet *wallet, uint64_t now_ns)
{
    int64_t minute = in_force(wallet, LIMIT_NIGHT_START, now_ns);
    return minute == LIMIT_DEFAULT ? NIGHT_START_MINUTE : (int32_t)minute;
}

static struct limit_period period_of(int32_t night_start_minute, uint64_t wall_ns)
{
    int32_t day = sao_paulo_day(wall_ns);
    int32_t minute = sao_paulo_minute(wall_ns);
    return (struct limit_period){day, minute >= night_start_minute ? day + 1
                                      : minute < NIGHT_END_MINUTE  ? day
                                                                   : 0};
}

/* The wallet's standing, with the sums of earlier periods cleared. An instance whose clock is a
 * little behind counts in the later period, rather than clearing it. */
static struct wallet_standing roll(const struct wallet *wallet, struct limit_period period)
{
    struct wallet_standing standing = wallet->standing;
    if (period.day > standing.day || period.day < standing.day - 1) {
        standing.day = period.day;
        standing.day_spent = 0;
    }
    if (period.night != 0 && period.night != standing.night) {
        standing.night = period.night;
        standing.night_spent = standing.night_spent_on_individuals = 0;
    }
    return standing;
}

static bool check_room(const struct payment *payment, enum limit_kind kind, int64_t limit,
                       int64_t spent, struct denial *denial)
{
    static const char *const codes[] = {"payment_limit_exceeded", "daily_limit_exceeded",
                                        "night_limit_exceeded"};
    if (limit == LIMIT_DEFAULT || payment->amount <= limit - spent) {
        return true;
    }
    char text[AMOUNT_TEXT_BYTES];
    amount_format(limit, text);
    deny(denial, 422, codes[kind], "it would pass the wallet's %s limit of %s", limit_name(kind),
         text);
    denial->fact_name = "remaining";
    amount_format(limit > spent ? limit - spent : 0, denial->fact);
    return false;
}

bool limits_check(const struct desk *desk, const struct payment *payment, json_t *details,
                  const char *creditor_tax_id, struct denial *denial)
{
    const struct wallet *wallet = payment->wallet;
    uint64_t now_ns = desk->now_ns;
    int32_t start = night_start(wallet, now_ns);
    struct limit_period period = period_of(start, now_ns);
    struct wallet_standing standing = roll(wallet, period);
    int64_t night_limit = in_force(wallet, LIMIT_NIGHT, now_ns);
    int64_t night_spent = standing.night_spent;
    if (night_limit == LIMIT_DEFAULT && is_individual(wallet->tax_id) &&
        is_individual(creditor_tax_id)) {
        night_limit = desk->money->night_limit;
        night_spent = standing.night_spent_on_individuals;
    }
    /* What limits_free() could not otherwise know. */
    if (payment->created_ns != now_ns) {
        json_object_set_new(details, "sent_at", listing_json_instant(now_ns));
    }
    if (period.night != period_of(NIGHT_START_MINUTE, now_ns).night) {
        json_object_set_new(details, "before_night", json_true());
    } else {
        json_object_del(details, "before_night"); /* Of a schedule's first try. */
    }
    return check_room(payment, LIMIT_PAYMENT, in_force(wallet, LIMIT_PAYMENT, now_ns), 0, denial) &&
           check_room(payment, LIMIT_DAY, in_force(wallet, LIMIT_DAY, now_ns), standing.day_spent,
                      denial) &&
           (period.night == 0 ||
            check_room(payment, LIMIT_NIGHT, night_limit, night_spent, denial));
}

/* It stays in range even if the clock has been put back. */
static void add(int64_t *sum, int64_t amount)
{
    if (__builtin_add_overflow(*sum, amount, sum)) {
        *sum = INT64_MAX;
    }
    *sum = *sum > 0 ? *sum : 0;
}

static void spend(struct wallet *wallet, struct limit_period period, int64_t amount,
                  const char *creditor_tax_id)
{
    struct wallet_standing *standing = &wallet->standing;
    if (period.day == standing->day) {
        add(&standing->day_spent, amount);
    }
    if (period.night != 0 && period.night == standing->night) {
        add(&standing->night_spent, amount);
        add(&standing->night_spent_on_individuals, is_individual(creditor_tax_id) ? amount : 0);
    }
    wallet->is_changed = true;
}

void limits_count(const struct desk *desk, const struct payment *payment,
                  const char *creditor_tax_id)
{
    struct wallet *wallet = payment->wallet;
    struct limit_period period = period_of(night_start(wallet, desk->now_ns), desk->now_ns);
    wallet->standing = roll(wallet, period);
    period.day = (int32_t)wallet->standing.day;
    spend(wallet, period, payment->amount, creditor_tax_id);
}

void limits_free(const struct payment *payment)
{
    if (payment->kind > PAYMENT_INTERNAL || payment->inbound || payment->origin != 0 ||
        payment->wallet == NULL) {
        return;
    }
    json_t *details = json_loads(payment->details, 0, NULL);
    const char *sent_at = json_text_of(details, "sent_at");
    uint64_t sent_ns = 0;
    if (sent_at == NULL || !instant_parse(sent_at, &sent_ns)) {
        sent_ns = payment->created_ns;
    }
    struct limit_period period = period_of(NIGHT_START_MINUTE, sent_ns);
    period.night = json_object_get(details, "before_night") != NULL ? 0 : period.night;
    if (json_object_get(details, "recovered") == NULL) { /* Else it was never counted. */
        spend(payment->wallet, period, -payment->amount,
              json_text_of(json_object_get(details, "creditor"), "tax_id"));
    }
    json_decref(details);
}

static bool is_raise(const struct desk *desk, const struct wallet *wallet, enum limit_kind kind,
                     int64_t value)
{
    int64_t old = in_force(wallet, kind, desk->now_ns);
    if (kind == LIMIT_NIGHT_START) {
        return value > night_start(wallet, desk->now_ns);
    }
    if (old == LIMIT_DEFAULT) {
        return kind == LIMIT_NIGHT && is_individual(wallet->tax_id) &&
               value > desk->money->night_limit;
    }
    return value == LIMIT_DEFAULT || value > old;
}

void limits_set(const struct desk *desk, struct wallet *wallet, enum limit_kind kind, int64_t value)
{
    struct limit *limit = &wallet->standing.limits[kind];
    uint64_t wait_ns = desk->money->settings->limit_raise_hours * NS_PER_HOUR;
    if (!is_raise(desk, wallet, kind, value)) {
        *limit = (struct limit){.value = value + 1};
    } else if (!is_waiting(limit, desk->now_ns) || limit->next_value != value + 1) {
        *limit = (struct limit){in_force(wallet, kind, desk->now_ns) + 1, value + 1,
                                (int64_t)(desk->now_ns + wait_ns)};
    }
}

static json_t *describe_value(enum limit_kind kind, int64_t value)
{
    if (kind == LIMIT_NIGHT_START) {
        return json_string(value == LATE_NIGHT_START_MINUTE ? "22:00" : "20:00");
    }
    return value == LIMIT_DEFAULT ? json_null() : listing_json_amount(value);
}

json_t *limits_describe(const struct money *money, const struct wallet *wallet, uint64_t now_ns)
{
    struct limit_period period = period_of(night_start(wallet, now_ns), now_ns);
    struct wallet_standing standing = roll(wallet, period);
    json_t *raises = json_object();
    json_t *described = json_object();
    for (enum limit_kind kind = 0; kind < LIMIT_COUNT; kind++) {
        const struct limit *limit = &standing.limits[kind];
        json_object_set_new(described, limit_name(kind),
                            describe_value(kind, in_force(wallet, kind, now_ns)));
        if (is_waiting(limit, now_ns)) {
            json_object_set_new(raises, limit_name(kind),
                                json_pack("{s:o, s:o}", "to",
                                          describe_value(kind, limit->next_value - 1), "at",
                                          listing_json_instant((uint64_t)limit->next_ns)));
        }
    }
    bool has_default =
        is_individual(wallet->tax_id) && in_force(wallet, LIMIT_NIGHT, now_ns) == LIMIT_DEFAULT;
    json_object_update_new(
        described,
        json_pack(
            "{s:o*, s:o, s:{s:o, s:o, s:o}}", "per_night_to_individuals",
            has_default ? listing_json_amount(money->night_limit) : NULL, "raises", raises, "spent",
            "today", listing_json_amount(standing.day_spent), "tonight",
            listing_json_amount(period.night != 0 ? standing.night_spent : 0),
            "tonight_to_individuals",
            listing_json_amount(period.night != 0 ? standing.night_spent_on_individuals : 0)));
    return described;
}
