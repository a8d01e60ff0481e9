#include "money/requests.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/metrics.h"
#include "money/posting.h"

#define LEDGER_PATIENCE_NS NS_PER_S

struct request {
    struct screening *screening;
    u128 payment_id;
    bool is_order; /* Rather than an inquiry. */
};

struct batch {
    struct arena arena;
    struct request *requests;
    uint32_t count;
    uint64_t recent_from_ns; /* See lastro.request_conditions(). */
};

static struct metric *count_of_withheld(enum screen_verdict verdict)
{
    return metrics_counter("lastro_rail_requests_withheld_total",
                           "Times that a sink was kept from sending a request to the rail.",
                           verdict == SCREEN_DROP ? "outcome=\"dropped\"" : "outcome=\"delayed\"");
}

static void find_requests(struct batch *batch, struct screening *screenings, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct event *event = screenings[i].event;
        bool is_order = strcmp(event->type, "payment_request") == 0 ||
                        strcmp(event->type, "transfer_request") == 0;
        if (!is_order && strcmp(event->type, "rail.inquiry") != 0) {
            continue;
        }
        if (batch->count == 0) {
            batch->requests = arena_allocate(&batch->arena, (count - i) * sizeof(struct request));
        }
        struct request *request = &batch->requests[batch->count++];
        *request = (struct request){&screenings[i], .is_order = is_order};
        id_parse(event->key, &request->payment_id);
    }
}

static bool ask_records(struct batch *batch, struct db *db)
{
    struct db_array ids = {0};
    for (uint32_t i = 0; i < batch->count; i++) {
        db_array_add_id(&ids, batch->requests[i].payment_id);
    }
    /* One statement, so that both are read at one instant. No row if none awaits a verdict. */
    struct db_rows rows;
    bool answered = DB_READ(db, &rows,
                            "SELECT * FROM lastro.payments_awaiting_verdict($1), "
                            "lastro.request_conditions()",
                            DB_UUIDS(&ids));
    db_array_release(&ids);
    if (!answered) {
        return false;
    }
    struct map awaiting = {0};
    for (uint32_t row = 0; row < rows.count; row++) {
        map_put(&awaiting, &batch->arena, db_id(&rows, row, 0), batch);
    }
    bool is_halted = rows.count > 0 && db_boolean(&rows, 0, 1);
    batch->recent_from_ns = rows.count > 0 ? db_time_ns(&rows, 0, 2) : 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        struct request *request = &batch->requests[i];
        request->screening->verdict = map_find(&awaiting, request->payment_id) == NULL ? SCREEN_DROP
                                      : is_halted                                      ? SCREEN_WAIT
                                                  : SCREEN_SEND;
    }
    return true;
}

/* A restored database may not know that a payment has ended, but the ledger has its post or void.
 * An inquiry still goes: its answer is what brings the records up to date. */
static void ask_ledger(struct batch *batch, const struct money *money)
{
    struct screening **doubted =
        arena_allocate(&batch->arena, batch->count * sizeof(struct screening *));
    u128 *ids = arena_allocate(&batch->arena, batch->count * sizeof *ids);
    uint32_t count = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        const struct request *request = &batch->requests[i];
        if (request->is_order && request->screening->verdict == SCREEN_SEND &&
            request->screening->event->created_ns < batch->recent_from_ns) {
            doubted[count] = request->screening;
            ids[count++] = request->payment_id | POSTING_RESOLVING_SLOT;
        }
    }
    if (count == 0) {
        return;
    }
    struct ledger_transfer *found = arena_allocate(&batch->arena, count * sizeof *found);
    struct bridge_terms terms = {.deadline_ns = clock_monotonic_ns() + LEDGER_PATIENCE_NS};
    bool answered = bridge_lookup(money->bridge, LEDGER_LOOKUP_TRANSFERS, ids, count, found, terms);
    for (uint32_t i = 0; i < count; i++) {
        doubted[i]->verdict = !answered          ? SCREEN_WAIT
                              : found[i].id != 0 ? SCREEN_DROP
                                                 : SCREEN_SEND;
    }
}

static void keep_order(struct batch *batch, struct screening *screenings, uint32_t count)
{
    struct map waiting = {0};
    for (uint32_t i = 0; i < count; i++) {
        bool waits = screenings[i].verdict == SCREEN_WAIT;
        u128 key = 0;
        if ((!waits && waiting.count == 0) || !id_parse(screenings[i].event->key, &key)) {
            continue;
        }
        if (waits) {
            map_put(&waiting, &batch->arena, key, batch);
        } else if (map_find(&waiting, key) != NULL) {
            screenings[i].verdict = SCREEN_WAIT;
        }
    }
}

static void report(const struct batch *batch)
{
    int64_t counts[SCREEN_WAIT + 1] = {0};
    for (uint32_t i = 0; i < batch->count; i++) {
        counts[batch->requests[i].screening->verdict]++;
    }
    for (enum screen_verdict verdict = SCREEN_DROP; verdict <= SCREEN_WAIT; verdict++) {
        if (counts[verdict] > 0) {
            metric_add(count_of_withheld(verdict), counts[verdict]);
        }
    }
}

static bool judge(struct db *db, struct screening *screenings, uint32_t count, void *money)
{
    struct batch batch = {0};
    find_requests(&batch, screenings, count);
    if (batch.count == 0) {
        return true;
    }
    bool answered = ask_records(&batch, db);
    if (answered) {
        ask_ledger(&batch, money);
        keep_order(&batch, screenings, count);
        report(&batch);
    }
    arena_release(&batch.arena);
    return answered;
}

struct event_screen requests_screen(struct money *money)
{
    count_of_withheld(SCREEN_DROP);
    count_of_withheld(SCREEN_WAIT);
    return (struct event_screen){judge, money};
}
