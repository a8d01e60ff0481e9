#include "money/history/search.h"

#include <sql.h>

#include "money/balance.h"
#include "money/credit.h"
#include "money/reading.h"

enum { SIFTED_MAX = 5000, REFILL_COUNT = 1000, ID_CHARACTERS_MAX = 64 };

/* Each choice is -1 unless it was asked for. */
struct filter {
    const char *id;
    int64_t wallet; /* A serial, or 0. */
    int state, kind, inbound, stuck;
};

enum source { NO_SOURCE, BY_ID, AWAITED, BY_STATE, ALL, SENT, ENTERED };

/* Candidates from one index, newest first. */
struct stream {
    enum source source;
    struct db_rows rows;
    uint32_t row;
    bool is_begun, is_drained;
    struct payment *head; /* NULL at the end. */
    uint64_t head_ns;
};

/* The cursor's id is the place in the first stream, and its time and number that in the second: a
 * wallet's entries, which alone know of the money that came to it. */
struct search {
    const struct money *money;
    struct db *db;
    struct listing *listing;
    struct filter filter;
    struct arena arena;
    struct stream streams[2];
};

static bool read_filter(struct filter *filter, struct db *db, const struct fields *query)
{
    const char *states[PAYMENT_STATE_COUNT + 1] = {0};
    const char *kinds[PAYMENT_KIND_COUNT + 1] = {0};
    for (enum payment_state state = 0; state < PAYMENT_STATE_COUNT; state++) {
        states[state] = payment_state_name(state);
    }
    for (enum payment_kind kind = 0; kind < PAYMENT_KIND_COUNT; kind++) {
        kinds[kind] = payment_kind_name(kind);
    }
    *filter = (struct filter){.state = -1, .kind = -1, .inbound = -1, .stuck = -1};
    u128 wallet_id = 0;
    struct wallet wallet = {0};
    bool is_read =
        fields_text(query, "id", OPTIONAL, ID_CHARACTERS_MAX, &filter->id) &&
        listing_choice(query, "state", states + 1, &filter->state) &&
        listing_choice(query, "kind", kinds, &filter->kind) &&
        listing_choice(query, "direction", (const char *[]){"out", "in", NULL}, &filter->inbound) &&
        listing_flag(query, "stuck", &filter->stuck) &&
        fields_id(query, "wallet_id", OPTIONAL, &wallet_id) &&
        (wallet_id == 0 || balance_find_wallet(db, wallet_id, &wallet, query->denial));
    filter->wallet = wallet.serial;
    filter->state += filter->state >= 0; /* PAYMENT_NEW has no name. */
    return is_read;
}

static void choose_sources(struct search *search)
{
    const struct filter *filter = &search->filter;
    enum source *first = &search->streams[0].source;
    if (filter->id != NULL) {
        *first = BY_ID;
    } else if (filter->stuck == 1 || filter->state == PAYMENT_RESOLVING ||
               filter->state == PAYMENT_PENDING || filter->state == PAYMENT_PROCESSING) {
        *first = AWAITED;
    } else if (filter->wallet != 0) {
        *first = filter->inbound == 1 ? NO_SOURCE : SENT;
        search->streams[1].source = filter->inbound == 0 ? NO_SOURCE : ENTERED;
    } else {
        bool is_common = filter->state == PAYMENT_SETTLED || filter->state == PAYMENT_RECEIVED;
        *first = filter->state < 0 || is_common ? ALL : BY_STATE;
    }
}

static bool query(struct search *search, struct stream *stream, uint32_t count)
{
    const struct filter *filter = &search->filter;
    const struct cursor *at = &search->listing->next;
    const char *state =
        filter->state >= 0 ? payment_state_name((enum payment_state)filter->state) : NULL;
    u128 before = at->id != 0 ? at->id : U128_MAX;
    u128 id = 0;
    switch (stream->source) {
    case BY_ID:
        id = id_parse(filter->id, &id) ? id : credit_id_of(search->money->ledger, filter->id);
        return LISTING_READ(search->db, &stream->rows, sql_money_history_by_id, DB_ID(before),
                            DB_INTEGER(count), DB_ID(id), DB_TEXT(filter->id));
    case AWAITED:
        return LISTING_READ(search->db, &stream->rows, sql_money_history_awaited, DB_ID(before),
                            DB_INTEGER(count), DB_TEXT(state), DB_INTEGER(filter->wallet),
                            DB_BOOLEAN(filter->stuck == 1));
    case ENTERED:
        return LISTING_READ(search->db, &stream->rows, sql_money_history_entered,
                            DB_INTEGER(filter->wallet),
                            DB_TIME(at->wall_ns != 0 ? at->wall_ns : PERIOD_NO_END_NS),
                            DB_INTEGER(at->number), DB_INTEGER(count));
    default:
        return LISTING_READ(search->db, &stream->rows, sql_money_history_newest, DB_ID(before),
                            DB_INTEGER(count), DB_TEXT(stream->source == BY_STATE ? state : NULL),
                            DB_INTEGER(filter->wallet));
    }
}

/* Columns of an ENTERED row, which stand just before the ids of the two wallets. */
enum { ENTRY_TIME = 5, ENTRY_PLACE = 4, ENTRY_AMOUNT = 3 };

static int from_end(const struct stream *stream, int column)
{
    return db_column_count(&stream->rows) - column;
}

static bool load_head(struct search *search, struct stream *stream)
{
    if (stream->row == stream->rows.count && !stream->is_drained && stream->source != NO_SOURCE) {
        uint32_t count = stream->is_begun ? REFILL_COUNT : search->listing->limit + 2;
        if (!query(search, stream, count)) {
            return deny_for_database(search->listing->query.denial, search->db);
        }
        stream->row = 0;
        stream->is_begun = true;
        stream->is_drained = stream->rows.count < count;
    }
    stream->head = NULL;
    if (stream->row < stream->rows.count) {
        stream->head = reading_payment(&stream->rows, stream->row, &search->arena);
        stream->head_ns = stream->source == ENTERED
                              ? db_time_ns(&stream->rows, stream->row, from_end(stream, ENTRY_TIME))
                              : stream->head->created_ns;
    }
    return true;
}

static bool step_past_head(struct search *search, struct stream *stream)
{
    struct cursor *at = &search->listing->next;
    if (stream->source == ENTERED) {
        at->wall_ns = stream->head_ns;
        at->number = db_integer(&stream->rows, stream->row, from_end(stream, ENTRY_PLACE));
    } else {
        at->id = stream->head->id;
    }
    stream->row++;
    return load_head(search, stream);
}

static bool allows(int choice, int value)
{
    return choice < 0 || choice == value;
}

static bool is_serial(const struct wallet *wallet, int64_t serial)
{
    return wallet != NULL && wallet->serial == serial;
}

static bool head_matches(const struct filter *filter, const struct stream *stream)
{
    const struct payment *payment = stream->head;
    bool is_payee = is_serial(payment->other_wallet, filter->wallet);
    bool comes_in = payment->inbound || is_payee;
    if (stream->source == ENTERED &&
        (!comes_in || db_integer(&stream->rows, stream->row, from_end(stream, ENTRY_AMOUNT)) < 0)) {
        return false;
    }
    if (payment->kind == PAYMENT_ADJUSTMENT && filter->kind != PAYMENT_ADJUSTMENT) {
        return false;
    }
    return (filter->wallet == 0 || is_payee || is_serial(payment->wallet, filter->wallet)) &&
           allows(filter->state, (int)payment->state) && allows(filter->kind, (int)payment->kind) &&
           allows(filter->inbound, comes_in) && allows(filter->stuck, payment_is_stuck(payment));
}

/* The one whose head is newest, or NULL once both have ended. */
static struct stream *next_stream(struct search *search)
{
    struct stream *first = &search->streams[0];
    struct stream *second = &search->streams[1];
    if (second->head != NULL && (first->head == NULL || second->head_ns > first->head_ns)) {
        return second;
    }
    return first->head != NULL ? first : NULL;
}

static bool sift(struct search *search)
{
    uint32_t found = 0;
    struct stream *stream = next_stream(search);
    for (int sifted = 0; stream != NULL && sifted < SIFTED_MAX; sifted++) {
        if (head_matches(&search->filter, stream)) {
            if (found++ == search->listing->limit) {
                break;
            }
            listing_add(search->listing, listing_json_payment(stream->head));
        }
        if (!step_past_head(search, stream)) {
            return false;
        }
        stream = next_stream(search);
    }
    search->listing->has_more = stream != NULL;
    return true;
}

bool payment_search(const struct money *money, struct db *db, struct listing *listing)
{
    struct search search = {.money = money, .db = db, .listing = listing};
    if (!read_filter(&search.filter, db, &listing->query)) {
        return false;
    }
    choose_sources(&search);
    listing->next = listing->after;
    listing_begin(listing, "payments", NULL);
    bool is_read = load_head(&search, &search.streams[0]) &&
                   load_head(&search, &search.streams[1]) && sift(&search);
    arena_release(&search.arena);
    return listing_end(listing, NULL) && is_read;
}
