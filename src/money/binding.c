#include "money/binding.h"

#include <sql.h>

#include "base/memory.h"
#include "money/ids.h"
#include "money/restore/difference.h"
#include "money/restore/watch.h"

#define ACCOUNT_ROW(constant, number, name) CHART_##constant,

static const enum chart_account chart[] = {CHART_ACCOUNTS(ACCOUNT_ROW)};

static bool fail_for_ledger(struct error *error)
{
    return error_set(error, "the ledger did not answer while its accounts were being checked");
}

static bool fail_for_database(const struct db *db, struct error *error)
{
    return error_set(error, "cannot bind the database to the ledger: %s",
                     db_error(db)->cause.message);
}

bool binding_read(struct db *db, struct binding *binding, struct error *error)
{
    struct db_rows rows;
    *binding = (struct binding){0};
    if (!DB_READ(db, &rows,
                 "SELECT identity, ledger, anchored_at, checked_through "
                 "FROM lastro.books, lastro.ledger_watch")) {
        return fail_for_database(db, error);
    }
    *binding =
        (struct binding){db_id(&rows, 0, 0), (uint32_t)db_integer(&rows, 0, 1),
                         (uint64_t)db_integer(&rows, 0, 2), (uint64_t)db_integer(&rows, 0, 3)};
    return true;
}

bool binding_find_account(const struct money *money, struct db *db, enum chart_account part,
                          struct ledger_account *account, struct error *error)
{
    u128 id = id_of_chart_account(money->ledger, part);
    return bridge_lookup(money->bridge, LEDGER_LOOKUP_ACCOUNTS, &id, 1, account, money_terms(db)) ||
           fail_for_ledger(error);
}

static bool check_age(const struct money *money, struct db *db, const struct binding *binding,
                      const struct ledger_account *anchor, struct error *error)
{
    if (anchor->timestamp < binding->anchored_at) {
        return error_set(error, "this ledger has been replaced by a rebuilt one. Point "
                                "TB_ADDRESSES or --data at that");
    }
    struct ledger_transfer newest;
    if (!difference_read_newest(money, db, &newest)) {
        return fail_for_ledger(error);
    }
    return anchor->timestamp >= binding->checked_through ||
           newest.timestamp >= binding->checked_through ||
           error_set(error, "the ledger is behind the database, as an old copy of it would be. If "
                            "there is no newer one, run lastro rebuild on an empty ledger");
}

static bool check_anchor(const struct money *money, struct db *db, const struct binding *binding,
                         struct error *error)
{
    struct ledger_account anchor;
    if (!binding_find_account(money, db, CHART_ANCHOR, &anchor, error)) {
        return false;
    }
    if (anchor.id == 0) {
        return binding->ledger == 0 ||
               error_set(error,
                         "this database is bound to a ledger, and this one is another or "
                         "has been emptied. Point TB_ADDRESSES or --data at the right one; "
                         "if that is lost, lastro rebuild replays the records into this one");
    }
    if (anchor.user_data_128 != binding->identity) {
        return error_set(
            error,
            "ledger %u here is bound to another database. Point DATABASE_URL at that one "
            "or at a restored copy of it, or give a new database its own MONEY_LEDGER",
            money->ledger);
    }
    return check_age(money, db, binding, &anchor, error);
}

static bool create_accounts(const struct money *money, struct db *db, u128 identity,
                            bool anchor_alone, uint64_t *timestamp, struct error *error)
{
    struct ledger_account accounts[COUNT_OF(chart)];
    struct gateway_create_result results[COUNT_OF(chart)];
    uint32_t count = 0;
    for (size_t i = 0; i < COUNT_OF(chart); i++) {
        if ((chart[i] == CHART_ANCHOR) == anchor_alone) {
            accounts[count++] =
                (struct ledger_account){.id = id_of_chart_account(money->ledger, chart[i]),
                                        .user_data_128 = identity,
                                        .ledger = money->ledger,
                                        .code = CHART_ACCOUNT_CODE};
        }
    }
    bridge_create(money->bridge, LEDGER_CREATE_ACCOUNTS, accounts, count, results, money_terms(db));
    for (uint32_t i = 0; i < count; i++) {
        char id[U128_TEXT_BYTES];
        u128_format(accounts[i].id, id);
        if (results[i].outcome == GATEWAY_UNKNOWN) {
            return fail_for_ledger(error);
        }
        if (results[i].outcome == GATEWAY_FAILED) {
            return error_set(error, "cannot create the %s account, %s, in the ledger: %s",
                             chart_account_name(id_to_chart_account(money->ledger, accounts[i].id)),
                             id, results[i].reason);
        }
        *timestamp = results[i].timestamp;
    }
    return true;
}

bool binding_create_chart(const struct money *money, struct db *db, u128 identity,
                          struct error *error)
{
    uint64_t ignored = 0;
    return create_accounts(money, db, identity, false, &ignored, error);
}

bool binding_create_anchor(const struct money *money, struct db *db, u128 identity,
                           uint64_t *timestamp, struct error *error)
{
    return create_accounts(money, db, identity, true, timestamp, error);
}

bool binding_establish(struct money *money, struct db *db, struct error *error)
{
    struct binding binding;
    if (!binding_read(db, &binding, error)) {
        return false;
    }
    id_to_text(binding.identity, money->identity);
    if (binding.ledger != 0 && binding.ledger != money->ledger) {
        return error_set(error,
                         "this database keeps its money on ledger %u, and MONEY_LEDGER is %u",
                         binding.ledger, money->ledger);
    }
    uint64_t anchored_at = 0;
    if (!check_anchor(money, db, &binding, error) ||
        !binding_create_chart(money, db, binding.identity, error) ||
        !binding_create_anchor(money, db, binding.identity, &anchored_at, error)) {
        return false;
    }
    bridge_set_witness(money->bridge, id_of_chart_account(money->ledger, CHART_ANCHOR),
                       anchored_at);
    if (!DB_WRITE(db, NULL, sql_money_bind, DB_INTEGER(money->ledger),
                  DB_TEXT(money->settings->ispb), DB_INTEGER(anchored_at))) {
        return fail_for_database(db, error);
    }
    struct denial denial;
    return watch_check(money, db, &denial) ||
           error_set(error, "cannot compare the database with the ledger: %s", denial.detail);
}

bool binding_still_holds(const struct money *money, struct bridge_terms terms)
{
    u128 id = id_of_chart_account(money->ledger, CHART_ANCHOR);
    u128 identity = 0;
    struct ledger_account anchor;
    return bridge_lookup(money->bridge, LEDGER_LOOKUP_ACCOUNTS, &id, 1, &anchor, terms) &&
           id_parse(money->identity, &identity) && anchor.user_data_128 == identity;
}
