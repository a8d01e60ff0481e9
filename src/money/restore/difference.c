#include "money/restore/difference.h"

#include "money/ids.h"
#include "money/posting.h"

static bool is_linked(const struct ledger_transfer *transfer)
{
    return (transfer->flags & TRANSFER_LINKED) != 0;
}

/* A noted leg that a rebuild has replayed stands alone, in a slot where no chain starts. */
static bool starts_our_chain(const struct ledger_transfer *transfer)
{
    return id_is_ours(transfer->id) && transfer->id % POSTING_LEGS_MAX == 0;
}

static void gather_chains(struct difference *page, struct ledger_transfer *transfers,
                          uint32_t count)
{
    uint32_t first = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (is_linked(&transfers[i])) {
            continue;
        }
        if (starts_our_chain(&transfers[first])) {
            page->chains[page->count++] = (struct unbooked_chain){
                {transfers[first].id, &transfers[first], i + 1 - first}, CHAIN_BOOKED};
        }
        first = i + 1;
    }
    /* A chain that the page cuts is left for the next, unless it is too long to be ours. */
    uint32_t end = count - first < POSTING_LEGS_MAX ? first : count;
    page->through = end > 0 ? transfers[end - 1].timestamp : page->through;
}

static bool keep_unbooked(struct db *db, struct arena *arena, struct difference *page)
{
    struct {
        struct db_array ids, payments;
    } of = {0};
    struct map by_id = {0};
    for (uint32_t i = 0; i < page->count; i++) {
        const struct stored_chain *chain = &page->chains[i].chain;
        db_array_add_id(&of.ids, chain->first_id);
        db_array_add_id(&of.payments, stored_chain_payment_id(chain));
        map_put(&by_id, arena, chain->first_id, &page->chains[i]);
    }
    struct db_rows rows;
    bool read = DB_READ(db, &rows, "SELECT * FROM lastro.unbooked_chains($1, $2)",
                        DB_UUIDS(&of.ids), DB_UUIDS(&of.payments));
    DB_RELEASE_COLUMNS(of);
    for (uint32_t row = 0; read && row < rows.count; row++) {
        struct unbooked_chain *found = map_find(&by_id, db_id(&rows, row, 0));
        found->standing = db_boolean(&rows, row, 1) ? CHAIN_IN_FLIGHT : CHAIN_FORGOTTEN;
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < page->count; i++) {
        struct unbooked_chain each = page->chains[i];
        if (each.standing == CHAIN_FORGOTTEN && page->first_forgotten == 0) {
            page->first_forgotten = each.chain.transfers[0].timestamp;
        }
        if (each.standing != CHAIN_BOOKED) {
            page->chains[kept++] = each;
        }
    }
    page->count = kept;
    return read;
}

bool difference_read(const struct money *money, struct db *db, struct arena *arena, uint64_t after,
                     struct difference *page, struct denial *denial)
{
    struct ledger_query_filter filter = {
        .ledger = money->ledger, .timestamp_min = after + 1, .limit = DIFFERENCE_PAGE_TRANSFERS};
    struct ledger_transfer *transfers = arena_allocate(arena, filter.limit * sizeof *transfers);
    uint32_t count = 0;
    *page = (struct difference){.through = after};
    if (!bridge_query(money->bridge, LEDGER_QUERY_TRANSFERS, &filter, transfers, &count,
                      money_terms(db))) {
        return deny_for_ledger(denial);
    }
    page->chains = arena_allocate(arena, count * sizeof *page->chains);
    page->has_more = count == filter.limit;
    gather_chains(page, transfers, count);
    return page->count == 0 || keep_unbooked(db, arena, page) || deny_for_database(denial, db);
}

bool difference_read_newest(const struct money *money, struct db *db,
                            struct ledger_transfer *newest)
{
    struct ledger_query_filter filter = {
        .ledger = money->ledger, .limit = 1, .flags = QUERY_FILTER_REVERSED};
    uint32_t count = 0;
    *newest = (struct ledger_transfer){0};
    return bridge_query(money->bridge, LEDGER_QUERY_TRANSFERS, &filter, newest, &count,
                        money_terms(db));
}
