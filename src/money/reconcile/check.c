#include "money/reconcile/check.h"

#include "base/assert.h"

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

/* Numbers those that are new. */
static void raise_all(struct desk *desk, struct finding *findings, uint32_t count)
{
    struct {
        struct db_array kinds, subjects, debits, credits, amounts, helds, withhelds, rail_ids;
    } given = {0};
    for (uint32_t i = 0; i < count; i++) {
        measure_withholding(desk, &findings[i]);
        db_array_add_text(&given.kinds, finding_kind_name(findings[i].kind));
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
        finding_announce(desk, finding);
    }
    DB_RELEASE_COLUMNS(given);
}

static void close_all(struct desk *desk, const struct finding *findings, uint32_t count)
{
    struct {
        struct db_array kinds, subjects;
    } given = {0};
    for (uint32_t i = 0; i < count; i++) {
        db_array_add_text(&given.kinds, finding_kind_name(findings[i].kind));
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
        close_all(&desk, gone,
                  gone_count); /* First, since a new one may take an old one's place. */
        raise_all(&desk, found, found_count);
    }
    if (locked && also != NULL) {
        also(desk.transaction, context);
    }
    if (!desk_commit(&desk) || !locked) {
        return false;
    }
    for (uint32_t i = 0; i < found_count; i++) {
        if (found[i].number != 0) {
            finding_report(&found[i]);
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
