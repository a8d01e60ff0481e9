#include "money/reconcile/transfers.h"

#include <sql.h>

#include "base/clock.h"
#include "money/ids.h"
#include "money/restore/difference.h"

#define ENDS_HOLD (TRANSFER_POST_PENDING_TRANSFER | TRANSFER_VOID_PENDING_TRANSFER)

/* A posting has about this many legs, and a page is a number of transfers. */
enum { LEGS_PER_POSTING = 4 };

struct record {
    u128 id;
    struct leg leg;
    bool is_in_flight;
};

/* A wallet's account. */
struct owned {
    int64_t serial;
    u128 id;
    uint64_t cut_over;
};

/* What the records say of some transfers. */
struct evidence {
    struct buffer list; /* Of records. */
    struct map records; /* By id. */
    struct map by_id;   /* Of owned accounts. */
};

static const struct record *records_of(const struct evidence *evidence, uint32_t *count)
{
    *count = (uint32_t)(evidence->list.size / sizeof(struct record));
    return (const void *)evidence->list.data;
}

/* From rows that start with a payment's id, legs and whether those are in flight. */
static void take_records(struct check *check, struct evidence *evidence, const struct db_rows *rows)
{
    for (uint32_t row = 0; row < rows->count; row++) {
        uint32_t count = 0;
        const struct leg *legs = legs_read(rows, row, 1, &check->arena, &count);
        for (uint32_t i = 0; i < count; i++) {
            struct record record = {db_id(rows, row, 0) | legs[i].slot, legs[i],
                                    db_boolean(rows, row, 2)};
            buffer_append(&evidence->list, &record, sizeof record);
        }
    }
    uint32_t count = 0;
    const struct record *records = records_of(evidence, &count);
    for (uint32_t i = 0; i < count; i++) {
        map_put(&evidence->records, &check->arena, records[i].id, (void *)&records[i]);
    }
}

static bool load_records(struct check *check, struct evidence *evidence, const u128 *ids,
                         uint32_t count)
{
    struct {
        struct db_array firsts, lasts;
    } ranges = {0};
    struct map seen = {0};
    for (uint32_t i = 0; i < count; i++) {
        u128 last = ids[i] | ID_SLOT_MASK;
        if (id_is_ours(last) && map_find(&seen, last) == NULL) {
            map_put(&seen, &check->arena, last, check);
            db_array_add_id(&ranges.firsts, last - ID_SLOT_MASK);
            db_array_add_id(&ranges.lasts, last);
        }
    }
    struct db_rows rows = {0};
    bool loaded = seen.count == 0 || CHECK_READ(check, &rows, sql_money_reconcile_chains,
                                                DB_UUIDS(&ranges.firsts), DB_UUIDS(&ranges.lasts));
    DB_RELEASE_COLUMNS(ranges);
    if (loaded) {
        take_records(check, evidence, &rows);
    }
    return loaded;
}

static void want_account(const struct check *check, struct db_array *ids, u128 id)
{
    if (id != 0 && id_to_chart_account(check->money->ledger, id) == 0) {
        db_array_add_id(ids, id);
    }
}

/* Loads the wallets whose accounts the transfers name. */
static bool load_owners(struct check *check, struct evidence *evidence,
                        const struct ledger_transfer *transfers, uint32_t count)
{
    struct db_array ids = {0};
    for (uint32_t i = 0; i < count; i++) {
        want_account(check, &ids, transfers[i].debit_account_id);
        want_account(check, &ids, transfers[i].credit_account_id);
    }
    struct db_rows rows = {0};
    bool loaded =
        ids.count == 0 || CHECK_READ(check, &rows, sql_money_reconcile_owners, DB_UUIDS(&ids));
    db_array_release(&ids);
    struct owned *owned = arena_allocate(&check->arena, rows.count * sizeof *owned);
    for (uint32_t row = 0; loaded && row < rows.count; row++) {
        owned[row] = (struct owned){db_integer(&rows, row, 0), db_id(&rows, row, 1),
                                    (uint64_t)db_integer(&rows, row, 2)};
        map_put(&evidence->by_id, &check->arena, owned[row].id, &owned[row]);
    }
    return loaded;
}

/* As a leg names it, or 0 if it was not ours at that timestamp. */
static int64_t account_of(const struct check *check, const struct evidence *evidence, u128 id,
                          uint64_t timestamp)
{
    const struct owned *owned = map_find(&evidence->by_id, id);
    return owned == NULL                 ? id_to_chart_account(check->money->ledger, id)
           : timestamp > owned->cut_over ? owned->serial
                                         : 0;
}

static bool matches(const struct check *check, const struct evidence *evidence,
                    const struct leg *leg, const struct ledger_transfer *transfer)
{
    static const uint16_t flags[LEG_NOTED + 1] = {[LEG_HOLD] = TRANSFER_PENDING,
                                                  [LEG_POST] = TRANSFER_POST_PENDING_TRANSFER,
                                                  [LEG_VOID] = TRANSFER_VOID_PENDING_TRANSFER};
    return transfer->id != 0 && transfer->amount == (u128)leg->amount &&
           transfer->code == leg->code &&
           (transfer->flags & (TRANSFER_PENDING | ENDS_HOLD)) == flags[leg->mode] &&
           account_of(check, evidence, transfer->debit_account_id, UINT64_MAX) == leg->debit &&
           account_of(check, evidence, transfer->credit_account_id, UINT64_MAX) == leg->credit;
}

static bool has_expired(const struct ledger_transfer *hold)
{
    return hold->timeout != 0 && hold->timestamp + hold->timeout * NS_PER_S <= clock_wall_ns();
}

/* `ended` has the holds that are known to be over. */
static void judge_transfer(struct check *check, const struct evidence *evidence,
                           const struct ledger_transfer *transfer, const struct map *ended)
{
    const struct record *record = map_find(&evidence->records, transfer->id);
    if (record != NULL &&
        (record->is_in_flight || matches(check, evidence, &record->leg, transfer))) {
        return;
    }
    int64_t amount =
        finding_clamp(transfer->amount < INT64_MAX ? (int64_t)transfer->amount : INT64_MAX);
    struct finding finding = {
        .kind = FINDING_UNRECORDED_TRANSFER,
        .subject = transfer->id,
        .debit = account_of(check, evidence, transfer->debit_account_id, transfer->timestamp),
        .credit = account_of(check, evidence, transfer->credit_account_id, transfer->timestamp),
    };
    if (finding.debit == 0 && finding.credit == 0 && !id_is_ours(transfer->id)) {
        return;
    }
    if ((transfer->flags & TRANSFER_PENDING) != 0) {
        finding.kind = FINDING_ORPHAN_HOLD;
        finding.held = has_expired(transfer) || map_find(ended, transfer->id) != NULL ? 0 : amount;
    } else {
        finding.amount = (transfer->flags & TRANSFER_VOID_PENDING_TRANSFER) != 0 ? 0 : amount;
    }
    if ((transfer->flags & ENDS_HOLD) != 0) {
        const struct record *hold = map_find(&evidence->records, transfer->pending_id);
        finding.held = hold != NULL ? -hold->leg.amount : 0;
        check_close(check, FINDING_ORPHAN_HOLD, transfer->pending_id);
    }
    if (finding.amount != 0 || finding.held != 0) {
        check_find(check, finding);
    }
}

static void judge_leg(struct check *check, const struct evidence *evidence,
                      const struct record *record, const struct ledger_transfer *transfer)
{
    const struct leg *leg = &record->leg;
    if (record->is_in_flight || leg->mode == LEG_NOTED || matches(check, evidence, leg, transfer)) {
        return;
    }
    check_find(check,
               (struct finding){
                   .kind = FINDING_MISSING_TRANSFER,
                   .subject = record->id,
                   .debit = leg->debit,
                   .credit = leg->credit,
                   .amount = leg->mode == LEG_SINGLE || leg->mode == LEG_POST ? -leg->amount : 0,
                   .held = leg->mode == LEG_HOLD     ? -leg->amount
                           : leg->mode == LEG_SINGLE ? 0
                                                     : leg->amount,
               });
}

/* A zeroed transfer among them is none. */
static bool trace_to_records(struct check *check, const struct ledger_transfer *transfers,
                             uint32_t count)
{
    struct evidence evidence = {0};
    struct map ended = {0};
    u128 *ids = arena_allocate(&check->arena, 2 * (size_t)count * sizeof *ids);
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = transfers[i].id;
        ids[count + i] = transfers[i].pending_id;
        if (transfers[i].pending_id != 0) {
            map_put(&ended, &check->arena, transfers[i].pending_id, check);
        }
    }
    bool loaded = load_records(check, &evidence, ids, 2 * count) &&
                  load_owners(check, &evidence, transfers, count);
    for (uint32_t i = 0; loaded && i < count; i++) {
        if (transfers[i].id != 0) {
            judge_transfer(check, &evidence, &transfers[i], &ended);
        }
    }
    buffer_release(&evidence.list);
    return loaded;
}

static struct ledger_transfer *look_up(struct check *check, const u128 *ids, uint32_t count)
{
    struct ledger_transfer *transfers = arena_allocate(&check->arena, count * sizeof *transfers);
    return bridge_lookup(check->money->bridge, LEDGER_LOOKUP_TRANSFERS, ids, count, transfers,
                         check_terms(check))
               ? transfers
               : NULL;
}

bool transfers_trace_ids(struct check *check, const u128 *ids, uint32_t count)
{
    if (count == 0) {
        return true;
    }
    struct evidence evidence = {0};
    const struct ledger_transfer *transfers =
        load_records(check, &evidence, ids, count) ? look_up(check, ids, count) : NULL;
    bool loaded = transfers != NULL && load_owners(check, &evidence, transfers, count);
    for (uint32_t i = 0; loaded && i < count; i++) {
        const struct record *record = map_find(&evidence.records, ids[i]);
        if (record != NULL) {
            judge_leg(check, &evidence, record, &transfers[i]);
        }
    }
    buffer_release(&evidence.list);
    return loaded && trace_to_records(check, transfers, count);
}

enum step_result transfers_trace_ledger(struct check *check, struct progress *progress)
{
    if (progress->end == 0) {
        struct ledger_transfer newest;
        if (!difference_read_newest(check->money, check->db, &newest)) {
            return STEP_FAILED;
        }
        progress->end = newest.timestamp;
    }
    if (progress->ledger_through >= progress->end) {
        return STEP_DONE;
    }
    struct ledger_query_filter filter = {.ledger = check->money->ledger,
                                         .timestamp_min = progress->ledger_through + 1,
                                         .timestamp_max = progress->end,
                                         .limit = check->page};
    struct ledger_transfer *page = arena_allocate(&check->arena, check->page * sizeof *page);
    uint32_t count = 0;
    if (!bridge_query(check->money->bridge, LEDGER_QUERY_TRANSFERS, &filter, page, &count,
                      check_terms(check)) ||
        !trace_to_records(check, page, count)) {
        return STEP_FAILED;
    }
    progress->transfers += count;
    progress->ledger_through = count > 0 ? page[count - 1].timestamp : progress->end;
    return progress->ledger_through < progress->end ? STEP_MORE : STEP_DONE;
}

static void add_to_chart(struct progress *progress, int64_t account, int64_t amount)
{
    if (account < 0 && account > -CHART_ACCOUNTS_MAX) {
        int64_t *sum = &progress->chart_sums[-account];
        *sum = finding_clamp(*sum + finding_clamp(amount));
    }
}

static bool trace_to_ledger(struct check *check, struct evidence *evidence,
                            struct progress *progress)
{
    uint32_t count = 0;
    const struct record *records = records_of(evidence, &count);
    u128 *ids = arena_allocate(&check->arena, count * sizeof *ids);
    for (uint32_t i = 0; i < count; i++) {
        ids[i] = records[i].id;
    }
    struct ledger_transfer *transfers = look_up(check, ids, count);
    if (transfers == NULL || !load_owners(check, evidence, transfers, count)) {
        return false;
    }
    uint32_t stray_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct leg *leg = &records[i].leg;
        bool is_there = matches(check, evidence, leg, &transfers[i]);
        /* A rebuilt ledger has the legs that were only noted. */
        if (leg->mode == LEG_SINGLE || leg->mode == LEG_POST ||
            (leg->mode == LEG_NOTED && is_there)) {
            add_to_chart(progress, leg->debit, -leg->amount);
            add_to_chart(progress, leg->credit, leg->amount);
        }
        judge_leg(check, evidence, &records[i], &transfers[i]);
        if (!is_there && transfers[i].id != 0) {
            transfers[stray_count++] = transfers[i];
        }
    }
    return trace_to_records(check, transfers, stray_count);
}

/* Postings commit out of the order of their times, so only a sealed period can be walked. */
static bool seal(const struct check *check, uint64_t *through_ns)
{
    struct db_rows rows;
    if (!DB_WRITE(check->db, &rows, "SELECT lastro.seal_postings()")) {
        return false;
    }
    *through_ns = db_time_ns(&rows, 0, 0);
    return true;
}

enum step_result transfers_trace_records(struct check *check, struct progress *progress)
{
    uint32_t limit = check->page / LEGS_PER_POSTING;
    struct db_rows rows;
    if ((progress->end == 0 && !seal(check, &progress->end)) ||
        !CHECK_READ(check, &rows, sql_money_reconcile_postings,
                    DB_TIME(progress->booked_through_ns), DB_ID(progress->posting_through),
                    DB_TIME(progress->end), DB_INTEGER(limit))) {
        return STEP_FAILED;
    }
    if (rows.count == 0) {
        return STEP_DONE;
    }
    struct evidence evidence = {0};
    take_records(check, &evidence, &rows);
    bool traced = trace_to_ledger(check, &evidence, progress);
    buffer_release(&evidence.list);
    progress->postings += rows.count;
    progress->booked_through_ns = db_time_ns(&rows, rows.count - 1, 3);
    progress->posting_through = db_id(&rows, rows.count - 1, 4);
    return !traced ? STEP_FAILED : rows.count < limit ? STEP_DONE : STEP_MORE;
}
