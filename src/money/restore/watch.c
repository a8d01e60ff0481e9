#include "money/restore/watch.h"

#include <sql.h>

#include "base/clock.h"
#include "base/metrics.h"
#include "money/binding.h"
#include "money/restore/difference.h"

/* See lastro.open_desk(). */
#define UNCHECKED "57L01"

#define FOLLOW_PAUSE_NS NS_PER_S

bool watch_read(struct db *db, struct watch_state *state, struct denial *denial)
{
    struct db_rows rows;
    *state = (struct watch_state){0};
    if (!DB_READ(db, &rows, sql_money_restore_watch_state)) {
        return deny_for_database(denial, db);
    }
    *state =
        (struct watch_state){db_text(&rows, 0, 0), db_text(&rows, 0, 1), db_boolean(&rows, 0, 2),
                             db_boolean(&rows, 0, 3), (uint64_t)db_integer(&rows, 0, 4)};
    return true;
}

bool watch_advance(struct db *db, struct watch_state *state, uint64_t through,
                   struct denial *denial)
{
    if (through <= state->checked_through) {
        return true;
    }
    state->checked_through = through;
    return DB_WRITE(db, NULL, sql_money_restore_watch_advance, DB_TEXT(state->lineage),
                    DB_INTEGER(through), DB_BOOLEAN(state->halted != NULL)) ||
           deny_for_database(denial, db);
}

void watch_halt(struct desk *desk, uint64_t ledger_timestamp)
{
    static const char reason[] = "the ledger is ahead of the database, which has been restored or "
                                 "has lost commits; run lastro restore show";
    struct db_rows halted;
    uint64_t before = ledger_timestamp != 0 ? ledger_timestamp - 1 : LEDGER_TIMESTAMP_MAX;
    if (DB_QUERY(desk->transaction, &halted, sql_money_restore_watch_halt, DB_TEXT(reason),
                 DB_INTEGER(before)) &&
        halted.count > 0) {
        desk_alert(desk, "books_halted", reason, NULL, NULL);
    }
}

static bool check_page(const struct money *money, struct db *db, struct watch_state *state,
                       bool *has_more, struct denial *denial)
{
    struct arena arena = {0};
    struct difference page;
    bool checked = difference_read(money, db, &arena, state->checked_through, &page, denial);
    if (checked && page.first_forgotten != 0) {
        struct desk desk;
        desk_open(&desk, money, db, &arena);
        watch_halt(&desk, page.first_forgotten);
        checked = desk_commit(&desk) || deny_for_database(denial, db);
    } else if (checked) {
        checked = watch_advance(db, state, page.through, denial);
    }
    *has_more = page.has_more && page.first_forgotten == 0;
    arena_release(&arena);
    return checked;
}

bool watch_check(const struct money *money, struct db *db, struct denial *denial)
{
    struct watch_state state;
    if (!watch_read(db, &state, denial)) {
        return false;
    }
    for (bool has_more = state.halted == NULL; has_more;) {
        if (!check_page(money, db, &state, &has_more, denial)) {
            return false;
        }
    }
    return state.is_checked ||
           DB_WRITE(db, NULL, sql_money_restore_watch_accept, DB_TEXT(state.lineage)) ||
           deny_for_database(denial, db);
}

bool watch_is_awaited(const struct db *db)
{
    return strcmp(db_error(db)->sqlstate, UNCHECKED) == 0;
}

void watch_step(const struct money *money, struct db *db)
{
    static _Thread_local uint64_t trusted_connection;
    static _Thread_local uint64_t followed_ns;
    struct denial ignored;
    struct watch_state state;
    if (!watch_read(db, &state, &ignored)) {
        return;
    }
    metric_set(money->halted, state.halted != NULL);

    /* A machine that is rolled back whole, memory and all, keeps its lineage but no connection. */
    uint64_t connection = db_connection_count(db);
    if (!state.is_checked || state.is_wary || connection != trusted_connection) {
        trusted_connection = watch_check(money, db, &ignored) ? connection : 0;
    } else if (state.halted == NULL && clock_monotonic_ns() - followed_ns >= FOLLOW_PAUSE_NS) {
        struct ledger_transfer newest;
        if (difference_read_newest(money, db, &newest) &&
            newest.timestamp > state.checked_through &&
            binding_still_holds(money, money_terms(db))) {
            watch_advance(db, &state, newest.timestamp, &ignored);
        }
        followed_ns = clock_monotonic_ns();
    }
}
