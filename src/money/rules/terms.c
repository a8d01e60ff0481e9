#include "money/rules/terms.h"

#include "base/memory.h"
#include "brazil/amount.h"
#include "brazil/calendar.h"
#include "money/listing.h"
#include "money/outbound.h"
#include "money/rules/limits.h"
#include "money/rules/overdraft.h"

/* Unlike a payment's amount, it may be zero. */
static bool read_ceiling(const struct fields *fields, const char *name, int64_t *units)
{
    const char *text = json_string_value(fields_get(fields, name));
    return (text != NULL && amount_parse(text, units)) ||
           fields_refuse(fields, name,
                         "must be a string in reais with two decimals, from \"0.00\" to "
                         "\"9999999999.99\"");
}

static bool read_night_start(const struct fields *fields, const char *name, int64_t *value)
{
    const char *text = json_string_value(fields_get(fields, name));
    int32_t minute = 0;
    bool is_time = text != NULL && time_of_day_parse(text, &minute);
    *value = minute;
    return (is_time && (minute == NIGHT_START_MINUTE || minute == LATE_NIGHT_START_MINUTE)) ||
           fields_refuse(fields, name, "must be 20:00 or 22:00");
}

bool terms_read_limits(struct terms_change *change, const json_t *body, const char *principal)
{
    struct fields fields = {body, "", &change->errand.denial};
    bool is_read = fields_allow(&fields, "per_payment per_day per_night night_starts reason") &&
                   action_read_optional(&change->action, &fields, principal, "the holder's choice");
    for (enum limit_kind kind = 0; is_read && kind < LIMIT_COUNT; kind++) {
        change->has_limit[kind] = json_object_get(body, limit_name(kind)) != NULL;
        change->limits[kind] = LIMIT_DEFAULT;
        is_read = fields_get(&fields, limit_name(kind)) == NULL ||
                  (kind == LIMIT_NIGHT_START ? read_night_start : read_ceiling)(
                      &fields, limit_name(kind), &change->limits[kind]);
    }
    return is_read;
}

bool terms_read_overdraft(struct terms_change *change, const json_t *body, const char *principal)
{
    struct fields fields = {body, "", &change->errand.denial};
    change->has_overdraft = true;
    return fields_allow(&fields, "limit reason") &&
           read_ceiling(&fields, "limit", &change->overdraft) &&
           action_read(&change->action, &fields, principal);
}

bool terms_read_caution(struct terms_change *change, const json_t *body, const char *principal)
{
    struct fields fields = {body, "", &change->errand.denial};
    change->has_caution = true;
    change->is_cautious = json_is_true(fields_get(&fields, "enabled"));
    return fields_allow(&fields, "enabled reason") &&
           (json_is_boolean(fields_get(&fields, "enabled")) ||
            fields_refuse(&fields, "enabled", "must be true or false")) &&
           action_read(&change->action, &fields, principal);
}

json_t *terms_describe_overdraft(const struct wallet *wallet)
{
    return json_pack("{s:o, s:o, s:o}", "limit",
                     listing_json_amount(wallet->standing.overdraft_limit), "used",
                     listing_json_amount(wallet->standing.overdraft_used), "available",
                     listing_json_amount(overdraft_room(wallet)));
}

json_t *terms_describe(const struct money *money, const struct wallet *wallet, uint64_t now_ns)
{
    json_t *described = limits_describe(money, wallet, now_ns);
    json_object_update_new(described,
                           json_pack("{s:o, s:o, s:b}", "wallet_id", listing_json_id(wallet->id),
                                     "overdraft", terms_describe_overdraft(wallet),
                                     "cautionary_blocks", wallet->standing.is_cautious != 0));
    return described;
}

static void ask(struct desk *desk, struct errand *errand)
{
    desk_want(desk, DESK_WALLET_ID, CONTAINER_OF(errand, struct terms_change, errand)->wallet_id);
}

static void decide(struct desk *desk, struct errand *errand)
{
    struct terms_change *change = CONTAINER_OF(errand, struct terms_change, errand);
    struct wallet *wallet = desk_wallet(desk, DESK_WALLET_ID, change->wallet_id);
    change->wallet = wallet;
    if (wallet == NULL || wallet->state == WALLET_CLOSED) {
        outbound_check_wallet(wallet, &errand->denial);
        return;
    }
    struct wallet_standing before = wallet->standing;
    const char *name = "wallet.limits";
    for (enum limit_kind kind = 0; kind < LIMIT_COUNT; kind++) {
        if (change->has_limit[kind]) {
            limits_set(desk, wallet, kind, change->limits[kind]);
        }
    }
    if (change->has_overdraft) {
        wallet->standing.overdraft_limit = change->overdraft;
        name = "wallet.overdraft";
    }
    if (change->has_caution) {
        wallet->standing.is_cautious = change->is_cautious;
        name = "wallet.caution";
    }
    if (memcmp(&before, &wallet->standing, sizeof before) != 0) {
        wallet->is_changed = true;
        action_record_on(desk, &change->action, name, wallet->id);
        desk_announce_json(desk, "wallet.limits_changed", wallet->id,
                           terms_describe(desk->money, wallet, desk->now_ns));
    }
}

const struct flow terms_flow = {.ask = ask, .decide = decide};
