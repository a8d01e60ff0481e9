#include "ledger/embedded/read.h"

#include "ledger/embedded/index.h"
#include "ledger/filter.h"

/* Either kind of filter. A record has to match every wanted value, except that of the debit and
 * credit accounts one is enough. */
struct search {
    struct view *view;
    struct ledger_request *request;
    enum book book;
    struct index_values wanted;
    uint64_t timestamp_min;
    uint64_t timestamp_max;
    uint32_t limit;
    bool reversed;
    u128 account_id;
};

static bool is_full(const struct search *search)
{
    return search->request->result_count == search->limit;
}

static bool in_range(const struct search *search, uint64_t timestamp)
{
    return timestamp >= search->timestamp_min && timestamp <= search->timestamp_max;
}

static bool matches(const struct search *search, struct row record)
{
    struct index_values values = index_values_of(&search->view->transaction, search->book, record);
    const u128 *wanted = search->wanted.of;
    for (enum index_field field = FIELD_USER_DATA_128; field < FIELD_COUNT; field++) {
        if (wanted[field] != 0 && wanted[field] != values.of[field]) {
            return false;
        }
    }
    return search->account_id == 0 ||
           wanted[FIELD_DEBIT_ACCOUNT] == values.of[FIELD_DEBIT_ACCOUNT] ||
           wanted[FIELD_CREDIT_ACCOUNT] == values.of[FIELD_CREDIT_ACCOUNT];
}

static struct ledger_balance balance_after(const struct search *search, struct row record)
{
    struct transfer_with_history row;
    row_copy(&search->view->transaction, record, &row, sizeof row);
    const struct stored_balances *balances = row.transfer.debit_account_id == search->account_id
                                                 ? &row.debit_account
                                                 : &row.credit_account;
    return (struct ledger_balance){
        .debits_pending = balances->debits_pending,
        .debits_posted = balances->debits_posted,
        .credits_pending = balances->credits_pending,
        .credits_posted = balances->credits_posted,
        .timestamp = row.transfer.timestamp,
    };
}

static void examine(struct search *search, struct row record)
{
    struct ledger_request *request = search->request;
    if (!matches(search, record)) {
        return;
    }
    void *result = (uint8_t *)request->results + request->result_count++ * LEDGER_RECORD_BYTES;
    if (request->operation == LEDGER_GET_ACCOUNT_BALANCES) {
        *(struct ledger_balance *)result = balance_after(search, record);
        return;
    }
    row_copy(&search->view->transaction, record, result, LEDGER_RECORD_BYTES);
    if (search->book == BOOK_ACCOUNTS) {
        view_get_account(search->view, ((struct ledger_account *)result)->id, result);
    }
}

/* Examines every record in range from `oldest` on. */
static void search_log(struct search *search, uint64_t oldest)
{
    struct transaction *transaction = &search->view->transaction;
    enum table log = book_log(search->book);
    oldest = oldest > search->timestamp_min ? oldest : search->timestamp_min;
    struct key start = key_of_number(search->reversed ? search->timestamp_max : oldest);
    for (struct row row = table_seek(transaction, log, start, search->reversed);
         row.key != NULL && !is_full(search);
         row = table_step(transaction, log, search->reversed)) {
        uint64_t timestamp = key_word(row.key, 0);
        if (timestamp < oldest || timestamp > search->timestamp_max) {
            return;
        }
        examine(search, row);
    }
}

/* The nearest timestamp from `from` on that has the field's wanted value, or 0. */
static uint64_t seek_field(struct search *search, struct index_cursor *cursors,
                           enum index_field field, uint64_t from)
{
    return search->wanted.of[field] != 0
               ? index_seek(&search->view->transaction, &cursors[field], from, search->reversed)
               : 0;
}

static uint64_t seek_account(struct search *search, struct index_cursor *cursors, uint64_t from)
{
    uint64_t debit = seek_field(search, cursors, FIELD_DEBIT_ACCOUNT, from);
    uint64_t credit = seek_field(search, cursors, FIELD_CREDIT_ACCOUNT, from);
    return debit == 0 || (credit != 0 && (credit < debit) != search->reversed) ? credit : debit;
}

/* Each condition in turn skips ahead to its next record, until all stop at the same one. So the
 * rarest of them sets the cost. */
static void search_run(struct search *search, uint64_t run)
{
    struct transaction *transaction = &search->view->transaction;
    struct index_cursor cursors[FIELD_COUNT];
    for (enum index_field field = 0; field < FIELD_COUNT; field++) {
        cursors[field] =
            (struct index_cursor){.run = run, .term = index_term(field, search->wanted.of[field])};
    }
    uint64_t at = search->reversed ? search->timestamp_max : search->timestamp_min;
    while (in_range(search, at) && !is_full(search)) {
        uint64_t candidate = at;
        at = search->account_id != 0 ? seek_account(search, cursors, at) : at;
        for (enum index_field field = FIELD_USER_DATA_128; field < FIELD_COUNT && at != 0;
             field++) {
            at = search->wanted.of[field] != 0 ? seek_field(search, cursors, field, at) : at;
        }
        if (at == candidate) {
            examine(search, table_get(transaction, book_log(search->book), key_of_number(at)));
            at = search->reversed ? at - 1 : at + 1;
        }
    }
}

static void search_book(struct search *search)
{
    const struct transaction *transaction = &search->view->transaction;
    if (memcmp(&search->wanted, &(struct index_values){0}, sizeof search->wanted) == 0) {
        search_log(search, 1);
        return;
    }
    uint64_t runs = index_run_count(transaction, search->book);
    for (uint64_t i = 0; i <= runs && !is_full(search); i++) {
        uint64_t position = search->reversed ? runs - i : i;
        if (position == runs) {
            search_log(search, transaction->state.indexes[search->book].timestamp + 1);
        } else {
            search_run(search, index_run_at(transaction, search->book, position));
        }
    }
}

/* What the two kinds of filter have under the same names. */
#define SEARCH_OF(filter, reversed_flag)                                                           \
    (struct search)                                                                                \
    {                                                                                              \
        .view = view, .request = request, .book = BOOK_TRANSFERS,                                  \
        .wanted = {{[FIELD_USER_DATA_128] = (filter)->user_data_128,                               \
                    [FIELD_USER_DATA_64] = (filter)->user_data_64,                                 \
                    [FIELD_USER_DATA_32] = (filter)->user_data_32,                                 \
                    [FIELD_CODE] = (filter)->code}},                                               \
        .timestamp_min = (filter)->timestamp_min != 0 ? (filter)->timestamp_min : 1,               \
        .timestamp_max =                                                                           \
            (filter)->timestamp_max != 0 ? (filter)->timestamp_max : LEDGER_TIMESTAMP_MAX,         \
        .limit = (filter)->limit, .reversed = (filter)->flags & (reversed_flag),                   \
    }

static void query_by_account(struct view *view, struct ledger_request *request)
{
    const struct ledger_account_filter *filter = request->events;
    struct ledger_account account;
    if (request->operation == LEDGER_GET_ACCOUNT_BALANCES &&
        !(view_find_account(view, filter->account_id, &account) &&
          (account.flags & ACCOUNT_HISTORY))) {
        return;
    }
    struct search search = SEARCH_OF(filter, ACCOUNT_FILTER_REVERSED);
    search.account_id = filter->account_id;
    if (filter->flags & ACCOUNT_FILTER_DEBITS) {
        search.wanted.of[FIELD_DEBIT_ACCOUNT] = filter->account_id;
    }
    if (filter->flags & ACCOUNT_FILTER_CREDITS) {
        search.wanted.of[FIELD_CREDIT_ACCOUNT] = filter->account_id;
    }
    search_book(&search);
}

static void query_by_fields(struct view *view, struct ledger_request *request)
{
    const struct ledger_query_filter *filter = request->events;
    struct search search = SEARCH_OF(filter, QUERY_FILTER_REVERSED);
    search.book = request->operation == LEDGER_QUERY_ACCOUNTS ? BOOK_ACCOUNTS : BOOK_TRANSFERS;
    search.wanted.of[FIELD_LEDGER] = filter->ledger;
    search_book(&search);
}

static void look_up(struct view *view, struct ledger_request *request)
{
    const u128 *ids = request->events;
    for (uint32_t i = 0; i < request->event_count; i++) {
        void *result = (uint8_t *)request->results + request->result_count * LEDGER_RECORD_BYTES;
        request->result_count += request->operation == LEDGER_LOOKUP_ACCOUNTS
                                     ? view_find_account(view, ids[i], result)
                                     : view_find_transfer(view, ids[i], result) == TRANSFER_STORED;
    }
}

void read_answer(struct view *view, struct ledger_request *request)
{
    enum ledger_operation operation = request->operation;
    request->result_count = 0;
    if (ledger_operations[operation].kind == LEDGER_LOOKUP) {
        look_up(view, request);
    } else if (ledger_filter_fault(operation, request->events) != NULL) {
        return;
    } else if (operation == LEDGER_QUERY_ACCOUNTS || operation == LEDGER_QUERY_TRANSFERS) {
        query_by_fields(view, request);
    } else {
        query_by_account(view, request);
    }
}
