#include "ledger/embedded/batch.h"

#include "ledger/embedded/rules.h"

/* What accounts and transfers have in common here, under their own numbers. */
struct dialect {
    uint16_t linked;
    uint16_t imported;
    uint32_t linked_event_failed;
    uint32_t chain_open;
    uint32_t import_expected;
    uint32_t import_not_expected;
    uint32_t timestamp_out_of_range;
    uint32_t timestamp_advances;
    uint32_t timestamp_not_zero;
};

#define DIALECT(kind)                                                                              \
    {                                                                                              \
        kind##_LINKED, kind##_IMPORTED, kind##_LINKED_EVENT_FAILED,                                \
            kind##_LINKED_EVENT_CHAIN_OPEN, kind##_IMPORTED_EVENT_EXPECTED,                        \
            kind##_IMPORTED_EVENT_NOT_EXPECTED, kind##_IMPORTED_EVENT_TIMESTAMP_OUT_OF_RANGE,      \
            kind##_IMPORTED_EVENT_TIMESTAMP_MUST_NOT_ADVANCE, kind##_TIMESTAMP_MUST_BE_ZERO        \
    }

static const struct dialect dialects[BOOK_COUNT] = {
    [BOOK_ACCOUNTS] = DIALECT(ACCOUNT),
    [BOOK_TRANSFERS] = DIALECT(TRANSFER),
};

struct batch {
    struct view *view;
    const struct dialect *dialect;
    bool of_transfers;
    union {
        const void *events;
        const struct ledger_account *accounts;
        const struct ledger_transfer *transfers;
    };
    struct ledger_create_result *results;
    uint32_t count;
};

static bool has_flag(const struct batch *batch, uint32_t at, uint16_t flag)
{
    return (batch->of_transfers ? batch->transfers[at].flags : batch->accounts[at].flags) & flag;
}

static uint32_t create_event(const struct batch *batch, uint32_t at)
{
    const struct dialect *dialect = batch->dialect;
    REFUSE_IF(at == batch->count - 1 && has_flag(batch, at, dialect->linked), dialect->chain_open);

    bool imported = has_flag(batch, at, dialect->imported);
    uint64_t stated =
        batch->of_transfers ? batch->transfers[at].timestamp : batch->accounts[at].timestamp;
    if (has_flag(batch, 0, dialect->imported)) {
        REFUSE_IF(!imported, dialect->import_expected);
        REFUSE_IF(stated == 0 || stated > LEDGER_TIMESTAMP_MAX, dialect->timestamp_out_of_range);
        REFUSE_IF(stated >= batch->view->transaction.state.clock, dialect->timestamp_advances);
    } else {
        REFUSE_IF(imported, dialect->import_not_expected);
        REFUSE_IF(stated != 0, dialect->timestamp_not_zero);
    }
    uint64_t *timestamp = &batch->results[at].timestamp;
    return batch->of_transfers ? transfer_create(batch->view, &batch->transfers[at], timestamp)
                               : account_create(batch->view, &batch->accounts[at], timestamp);
}

/* All of the events from `first` to `last`, or none. An unlinked event is a chain of one. */
static void create_chain(const struct batch *batch, uint32_t first, uint32_t last)
{
    if (first < last) {
        view_mark(batch->view);
    }
    uint32_t at = first;
    uint32_t status;
    while ((status = create_event(batch, at)) == LEDGER_CREATED && at < last) {
        at++;
    }
    if (first < last) {
        view_settle(batch->view, status == LEDGER_CREATED);
    }
    for (uint32_t i = first; i <= last; i++) {
        bool bystander = status != LEDGER_CREATED && i != at;
        batch->results[i].status = bystander ? batch->dialect->linked_event_failed : status;
    }
    if (has_flag(batch, last, batch->dialect->linked)) {
        batch->results[last].status = batch->dialect->chain_open;
    }
    /* After the rollback, which a consumed id outlives. */
    if (batch->of_transfers) {
        transfer_note_failure(batch->view, batch->transfers[at].id, status);
    }
}

void batch_create(struct view *view, struct ledger_request *request)
{
    bool transfers = request->operation == LEDGER_CREATE_TRANSFERS;
    const struct batch batch = {
        .view = view,
        .dialect = &dialects[transfers ? BOOK_TRANSFERS : BOOK_ACCOUNTS],
        .of_transfers = transfers,
        .events = request->events,
        .results = request->results,
        .count = request->event_count,
    };
    for (uint32_t i = 0; i < batch.count; i++) {
        batch.results[i] =
            (struct ledger_create_result){.timestamp = ++view->transaction.state.clock};
    }
    for (uint32_t first = 0, last = 0; first < batch.count; first = ++last) {
        while (last < batch.count - 1 && has_flag(&batch, last, batch.dialect->linked)) {
            last++;
        }
        create_chain(&batch, first, last);
    }
    request->result_count = batch.count;
}
