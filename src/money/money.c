#include "money/money.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/metrics.h"
#include "brazil/amount.h"
#include "brazil/calendar.h"
#include "brazil/identity.h"
#include "money/books/cosif.h"

static bool check_ispb(const char *text, struct error *error)
{
    char ispb[ISPB_BYTES];
    return (text != NULL && ispb_read(text, ispb) == NULL && strcmp(text, ispb) == 0) ||
           error_set(error, "LASTRO_ISPB must be your institution's ISPB: 8 digits or capital "
                            "letters, leading zeros included");
}

static bool check_branch(const char *text, struct error *error)
{
    char branch[BRANCH_BYTES];
    return (branch_read(text, branch) == NULL && strcmp(text, branch) == 0) ||
           error_set(error, "WALLET_BRANCH must be four digits");
}

static bool read_hours(struct money *money, const struct settings *settings, struct error *error)
{
    return (time_of_day_parse(settings->ted_opens, &money->ted_opens_minute) &&
            time_of_day_parse(settings->ted_closes, &money->ted_closes_minute) &&
            money->ted_opens_minute < money->ted_closes_minute) ||
           error_set(error, "TED_OPENS and TED_CLOSES must be times such as 08:00, in that order");
}

static bool read_schedule_times(struct money *money, const struct settings *settings,
                                struct error *error)
{
    return (time_of_day_parse(settings->schedules_start, &money->schedules_start_minute) &&
            time_of_day_parse(settings->schedules_retry, &money->schedules_retry_minute) &&
            money->schedules_start_minute < money->schedules_retry_minute) ||
           error_set(
               error,
               "SCHEDULES_START and SCHEDULES_RETRY must be times such as 08:00, in that order");
}

static bool set_clock(struct money *money, const char *text, struct error *error)
{
    uint64_t wall_ns = 0;
    if (text == NULL) {
        return true;
    }
    if (!instant_parse(text, &wall_ns)) {
        return error_set(error, "SANDBOX_CLOCK must be an instant such as 2027-03-01T12:00:00Z");
    }
    money_move_clock(money, wall_ns);
    return true;
}

struct metric *money_alert_count(const char *code)
{
    char labels[96];
    snprintf(labels, sizeof labels, "code=\"%s\"", code);
    return metrics_counter("lastro_money_alerts_total", "Things that a person must look at.",
                           labels);
}

static void register_metrics(struct money *money)
{
    for (enum payment_kind kind = 0; kind < PAYMENT_KIND_COUNT; kind++) {
        for (enum payment_state state = 1; state < PAYMENT_STATE_COUNT; state++) {
            char labels[64];
            snprintf(labels, sizeof labels, "kind=\"%s\",state=\"%s\"", payment_kind_name(kind),
                     payment_state_name(state));
            money->changes[kind][state] = metrics_counter(
                "lastro_payments_total", "Payments that have entered each state.", labels);
        }
    }
    money_alert_count("suspense");
    money->halted = metrics_gauge("lastro_books_halted", "1 while debits are stopped.", NULL);
    money->stuck =
        metrics_gauge("lastro_payments_stuck",
                      "Payments that have waited too long for the ledger or the rail.", NULL);
    money->divergences = metrics_counter("lastro_money_divergences_total",
                                         "Times that the ledger and the records disagreed.", NULL);
}

bool money_configure(struct money *money, const struct settings *settings, struct error *error)
{
    *money = (struct money){.settings = settings, .ledger = (uint32_t)settings->money_ledger};
    register_metrics(money);
    return check_ispb(settings->ispb, error) && check_branch(settings->wallet_branch, error) &&
           fees_read(&money->fees, settings, error) && read_hours(money, settings, error) &&
           read_schedule_times(money, settings, error) &&
           (amount_parse(settings->night_limit, &money->night_limit) ||
            error_set(error, "NIGHT_LIMIT must be reais with two decimals, such as 1000.00")) &&
           set_clock(money, settings->sandbox_clock, error) &&
           cosif_check(settings->cosif_accounts, error);
}

uint64_t money_now_ns(const struct money *money)
{
    uint64_t now_ns =
        clock_wall_ns() + (uint64_t)__atomic_load_n(&money->clock_shift_ns, __ATOMIC_RELAXED);
    return now_ns - now_ns % 1000; /* As PostgreSQL keeps it. */
}

void money_move_clock(struct money *money, uint64_t wall_ns)
{
    ASSERT(money->settings->sandbox_clock != NULL);
    __atomic_store_n(&money->clock_shift_ns, (int64_t)(wall_ns - clock_wall_ns()),
                     __ATOMIC_RELAXED);
}
