#include "money/reconcile/finding.h"

#include "base/assert.h"
#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "money/listing.h"

/* Of lastro.shown_findings. */
enum column {
    NUMBER,
    KIND,
    SUBJECT,
    DEBIT,
    CREDIT,
    AMOUNT,
    HELD,
    WITHHELD,
    RAIL_ID,
    FOUND_AT,
    STATE,
    CLOSED_AT,
    ADJUSTMENT,
    ADJUSTMENT_STATE,
    DEBIT_WALLET_ID,
    CREDIT_WALLET_ID,
};

#define KIND_ROW(constant, name, detail) {name, detail},

static const struct {
    const char *name, *detail;
} kinds[] = {FINDING_KINDS(KIND_ROW)};

const char *finding_kind_name(enum finding_kind kind)
{
    return kinds[kind].name;
}

enum finding_kind finding_find_kind(const char *name)
{
    enum finding_kind kind = 0;
    while (kind < FINDING_KIND_COUNT && strcmp(kinds[kind].name, name) != 0) {
        kind++;
    }
    return kind;
}

int64_t finding_clamp(i128 amount)
{
    const int64_t most = INT64_MAX / 4;
    return amount > most ? most : amount < -most ? -most : (int64_t)amount;
}

int64_t finding_posted(const struct ledger_account *account)
{
    return finding_clamp((i128)(account->credits_posted - account->debits_posted));
}

struct finding finding_read(const struct db_rows *rows, uint32_t row)
{
    struct finding finding = {
        .number = db_integer(rows, row, NUMBER),
        .kind = finding_find_kind(db_text(rows, row, KIND)),
        .subject = db_id(rows, row, SUBJECT),
        .debit = db_integer(rows, row, DEBIT),
        .credit = db_integer(rows, row, CREDIT),
        .amount = db_integer(rows, row, AMOUNT),
        .held = db_integer(rows, row, HELD),
        .withheld = db_integer(rows, row, WITHHELD),
        .rail_id = db_text(rows, row, RAIL_ID),
        .is_open = db_is_null(rows, row, CLOSED_AT),
        .adjustment = db_id(rows, row, ADJUSTMENT),
        .adjustment_state = payment_find_state(db_text(rows, row, ADJUSTMENT_STATE)),
    };
    ASSERT(finding.kind < FINDING_KIND_COUNT);
    return finding;
}

/* These two give NULL for zero, which json_pack() leaves out. */
static json_t *id_value(u128 id)
{
    return id != 0 ? listing_json_id(id) : NULL;
}

static json_t *instant_value(uint64_t wall_ns)
{
    return wall_ns != 0 ? listing_json_instant(wall_ns) : NULL;
}

/* A wallet's id, or the name of an account of the chart. */
static json_t *account_value(int64_t account, u128 wallet_id)
{
    return account < 0 ? json_string(chart_account_name(account)) : id_value(wallet_id);
}

json_t *finding_describe(const struct db_rows *rows, uint32_t row)
{
    struct finding finding = finding_read(rows, row);
    char transfer_id[U128_TEXT_BYTES];
    u128_format(finding.subject, transfer_id);
    return json_pack(
        "{s:I, s:s, s:s, s:s, s:s*, s:o*, s:s*, s:o*, s:o*, s:o, s:o, s:o, s:o*, s:o, s:o*}",
        "number", (json_int_t)finding.number, "kind", kinds[finding.kind].name, "state",
        db_text(rows, row, STATE), "detail", kinds[finding.kind].detail, "transfer_id",
        finding_is_of_transfer(finding.kind) ? transfer_id : NULL, "payment_id",
        id_value(finding_is_of_rail(finding.kind) ? finding.subject : 0), "rail_id",
        finding.rail_id, "debit", account_value(finding.debit, db_id(rows, row, DEBIT_WALLET_ID)),
        "credit", account_value(finding.credit, db_id(rows, row, CREDIT_WALLET_ID)), "difference",
        listing_json_amount(finding.amount), "held_difference", listing_json_amount(finding.held),
        "withheld", listing_json_amount(finding.is_open ? finding.withheld : 0), "adjustment_id",
        id_value(finding.adjustment), "found_at", instant_value(db_time_ns(rows, row, FOUND_AT)),
        "closed_at", instant_value(db_time_ns(rows, row, CLOSED_AT)));
}

void finding_announce(struct desk *desk, const struct finding *finding)
{
    char key[32];
    snprintf(key, sizeof key, "finding-%lld", (long long)finding->number);
    json_t *payload =
        json_pack("{s:s, s:s, s:s, s:I, s:o*, s:o*}", "event", "alert.raised", "code",
                  kinds[finding->kind].name, "detail", kinds[finding->kind].detail, "finding",
                  (json_int_t)finding->number, "payment_id",
                  id_value(finding_is_of_rail(finding->kind) ? finding->subject : 0), "wallet_id",
                  id_value(finding->kind == FINDING_DIVERGENT_WALLET ? finding->subject : 0));
    struct buffer text = {0};
    json_append(&text, payload);
    outbox_add(&desk->events, "alert.raised", key, text.data, text.size);
    buffer_release(&text);
    json_decref(payload);
}

void finding_report(const struct finding *finding)
{
    LOG(LOG_ERROR, "money_alert", LOG_TEXT("code", kinds[finding->kind].name),
        LOG_TEXT("detail", kinds[finding->kind].detail), LOG_NUMBER("finding", finding->number));
    metric_add(money_alert_count(kinds[finding->kind].name), 1);
}

static struct metric *gauge_of(enum finding_kind kind)
{
    char labels[64];
    snprintf(labels, sizeof labels, "kind=\"%s\"", kinds[kind].name);
    return metrics_gauge("lastro_findings_open", "Findings of reconciliation that still hold.",
                         labels);
}

void findings_register_metrics(void)
{
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        gauge_of(kind);
        money_alert_count(kinds[kind].name);
    }
}

void findings_measure(struct db *db)
{
    struct db_rows rows;
    int64_t counts[FINDING_KIND_COUNT + 1] = {0};
    if (!DB_READ(db, &rows,
                 "SELECT kind, count(*) FROM lastro.findings WHERE state = 'open' GROUP BY 1")) {
        return;
    }
    for (uint32_t row = 0; row < rows.count; row++) {
        counts[finding_find_kind(db_text(&rows, row, 0))] = db_integer(&rows, row, 1);
    }
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        metric_set(gauge_of(kind), counts[kind]);
    }
}
