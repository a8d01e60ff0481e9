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

__extension__ int64_t finding_clamp(__int128 amount)
{
    const int64_t most = INT64_MAX / 4;
    return amount > most ? most : amount < -most ? -most : (int64_t)amount;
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

bool check_read(const struct check *check, struct db_rows *rows, const char *sql,
                const struct db_value *values)
{
    struct db_transaction *transaction = db_begin(check->db);
    DB_QUEUE(
        transaction, NULL,
        "SELECT set_config('enable_seqscan', 'off', true), "
        "set_config('enable_bitmapscan', 'off', true), set_config('enable_sort', 'off', true)");
    db_queue(transaction, rows, sql, values);
    return db_commit(transaction);
}

void check_find(struct check *check, struct finding finding)
{
    buffer_append(&check->found, &finding, sizeof finding);
}

void check_close(struct check *check, enum finding_kind kind, u128 subject)
{
    check_close_stored(check, &(struct finding){.kind = kind, .subject = subject});
}

void check_close_stored(struct check *check, const struct finding *finding)
{
    buffer_append(&check->gone, finding, sizeof *finding);
}

static struct finding *items_of(const struct buffer *list, uint32_t *count)
{
    *count = (uint32_t)(list->size / sizeof(struct finding));
    return (void *)list->data;
}

const struct finding *check_findings(const struct check *check, uint32_t *count)
{
    return items_of(&check->found, count);
}

static void want_payments(struct desk *desk, const struct buffer *list)
{
    uint32_t count = 0;
    const struct finding *findings = items_of(list, &count);
    for (uint32_t i = 0; i < count; i++) {
        desk_want(desk, DESK_PAYMENT_ID,
                  finding_is_of_rail(findings[i].kind) ? findings[i].subject : 0);
        /* A credit that was in flight may have gone elsewhere since. */
        desk_want(desk, DESK_WALLET_SERIAL,
                  findings[i].withheld != 0 ? (u128)findings[i].credit : 0);
    }
}

/* What a payment left in its wallet beyond what the rail settled must not be spent. */
static void measure_withholding(struct desk *desk, struct finding *finding)
{
    struct payment *payment = desk_payment(desk, DESK_PAYMENT_ID, finding->subject);
    if (!finding_is_of_rail(finding->kind) || payment == NULL || finding->amount >= 0) {
        return;
    }
    enum payment_state fate = payment_fate(payment);
    if (!payment->inbound && fate != PAYMENT_FAILED && fate != PAYMENT_SETTLED) {
        return; /* Its hold still has the money. */
    }
    if (payment->wallet == NULL) {
        desk_keep(desk, payment); /* Its version stops whoever is taking it out of suspense. */
        return;
    }
    int64_t received = payment->inbound ? payment->amount - payment->fee : INT64_MAX;
    finding->credit = payment->wallet->serial;
    finding->withheld = -finding->amount < received ? -finding->amount : received;
}

static void withhold(struct desk *desk, int64_t serial, int64_t amount)
{
    if (amount != 0) {
        struct wallet *wallet = desk_wallet(desk, DESK_WALLET_SERIAL, (u128)serial);
        ASSERT(wallet != NULL);
        wallet->withheld += amount;
        wallet->is_changed = true;
    }
}

static void announce(struct desk *desk, const struct finding *finding)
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

/* Numbers those that are new. */
static void raise_all(struct desk *desk, struct finding *findings, uint32_t count)
{
    struct {
        struct db_array kinds, subjects, debits, credits, amounts, helds, withhelds, rail_ids;
    } given = {0};
    for (uint32_t i = 0; i < count; i++) {
        measure_withholding(desk, &findings[i]);
        db_array_add_text(&given.kinds, kinds[findings[i].kind].name);
        db_array_add_id(&given.subjects, findings[i].subject);
        db_array_add_integer(&given.debits, findings[i].debit);
        db_array_add_integer(&given.credits, findings[i].credit);
        db_array_add_integer(&given.amounts, findings[i].amount);
        db_array_add_integer(&given.helds, findings[i].held);
        db_array_add_integer(&given.withhelds, findings[i].withheld);
        db_array_add_text(&given.rail_ids, findings[i].rail_id);
    }
    struct db_rows raised;
    bool stored =
        count > 0 &&
        DB_QUERY(desk->transaction, &raised,
                 "SELECT * FROM lastro.raise_findings($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                 DB_TIME(desk->now_ns), DB_TEXTS(&given.kinds), DB_UUIDS(&given.subjects),
                 DB_INTEGERS(&given.debits), DB_INTEGERS(&given.credits),
                 DB_INTEGERS(&given.amounts), DB_INTEGERS(&given.helds),
                 DB_INTEGERS(&given.withhelds), DB_TEXTS(&given.rail_ids));
    for (uint32_t row = 0; stored && row < raised.count; row++) {
        struct finding *finding = &findings[db_integer(&raised, row, 0) - 1];
        finding->number = db_integer(&raised, row, 1);
        withhold(desk, finding->credit, finding->withheld);
        announce(desk, finding);
    }
    DB_RELEASE_COLUMNS(given);
}

static void close_all(struct desk *desk, const struct finding *findings, uint32_t count)
{
    struct {
        struct db_array kinds, subjects;
    } given = {0};
    for (uint32_t i = 0; i < count; i++) {
        db_array_add_text(&given.kinds, kinds[findings[i].kind].name);
        db_array_add_id(&given.subjects, findings[i].subject);
    }
    struct db_rows closed;
    bool stored =
        count > 0 &&
        DB_QUERY(desk->transaction, &closed, "SELECT * FROM lastro.close_findings($1, $2, $3)",
                 DB_TIME(desk->now_ns), DB_TEXTS(&given.kinds), DB_UUIDS(&given.subjects));
    for (uint32_t row = 0; stored && row < closed.count; row++) {
        withhold(desk, db_integer(&closed, row, 0), -db_integer(&closed, row, 1));
    }
    DB_RELEASE_COLUMNS(given);
}

bool check_commit(struct check *check, void (*also)(struct db_transaction *, void *context),
                  void *context)
{
    uint32_t found_count = 0;
    uint32_t gone_count = 0;
    struct finding *found = items_of(&check->found, &found_count);
    const struct finding *gone = items_of(&check->gone, &gone_count);
    struct desk desk;
    desk_open(&desk, check->money, check->db, &check->arena);
    want_payments(&desk, &check->found);
    want_payments(&desk, &check->gone);
    bool locked = found_count + gone_count == 0 || desk_lock(&desk) == DESK_LOCKED;
    if (locked) {
        raise_all(&desk, found, found_count);
        close_all(&desk, gone, gone_count);
    }
    if (locked && also != NULL) {
        also(desk.transaction, context);
    }
    if (!desk_commit(&desk) || !locked) {
        return false;
    }
    for (const struct finding *finding = found; found_count > 0; finding++, found_count--) {
        if (finding->number != 0) {
            LOG(LOG_ERROR, "money_alert", LOG_TEXT("code", kinds[finding->kind].name),
                LOG_TEXT("detail", kinds[finding->kind].detail),
                LOG_NUMBER("finding", finding->number));
            metric_add(money_alert_count(kinds[finding->kind].name), 1);
        }
    }
    return true;
}

void check_release(struct check *check)
{
    arena_release(&check->arena);
    buffer_release(&check->found);
    buffer_release(&check->gone);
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
