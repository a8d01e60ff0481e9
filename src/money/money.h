/* What every flow of the money path shares. It is filled at start-up and then only read. */
#pragma once

#include "events/outbox.h"
#include "gateway/bridge.h"
#include "money/fees.h"
#include "money/payment.h"

struct money {
    const struct settings *settings;
    struct bridge *bridge;
    struct event_relay *relay;
    struct reconciler *reconciler;
    uint32_t ledger;
    char identity[UUID_TEXT_BYTES]; /* The database's. See binding.h. */
    struct fees fees;
    int32_t ted_opens_minute, ted_closes_minute;
    int32_t schedules_start_minute, schedules_retry_minute;
    int64_t night_limit;
    int64_t clock_shift_ns; /* Atomic. Zero outside a sandbox. */
    struct metric *changes[PAYMENT_KIND_COUNT][PAYMENT_STATE_COUNT];
    struct metric *divergences, *stuck, *halted;
};

/* Reads and checks the settings, which must outlive it. The caller sets the bridge and relay. */
bool money_configure(struct money *money, const struct settings *settings, struct error *error);

/* The time that all business rules and records go by. */
uint64_t money_now_ns(const struct money *money);

/* Only for a sandbox. The clock runs on from there. */
void money_move_clock(struct money *money, uint64_t wall_ns);

/* The series that counts the alerts with this code. */
struct metric *money_alert_count(const char *code);

/* For a ledger call that shares the connection's deadline. */
static inline struct bridge_terms money_terms(const struct db *db)
{
    return (struct bridge_terms){.deadline_ns = db_deadline_ns(db)};
}
