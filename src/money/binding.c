#include "money/binding.h"

#include <sql.h>

#include "base/memory.h"
#include "money/ids.h"

#define ACCOUNT_ROW(constant, number, name) CHART_##constant,

static const enum chart_account chart[] = {CHART_ACCOUNTS(ACCOUNT_ROW)};

static bool fail_for_ledger(struct error *error)
{
    return error_set(error, "the ledger did not answer while its accounts were being checked");
}

static bool check_anchor(const struct money *money, struct db *db, u128 identity, bool is_bound,
                         struct error *error)
{
    u128 id = id_of_chart_account(money->ledger, CHART_ANCHOR);
    struct ledger_account anchor;
    if (!bridge_lookup(money->bridge, LEDGER_LOOKUP_ACCOUNTS, &id, 1, &anchor, money_terms(db))) {
        return fail_for_ledger(error);
    }
    if (anchor.id == 0 && is_bound) {
        return error_set(error,
                         "this database is bound to a ledger, and this one is another or "
                         "has been emptied. Point TB_ADDRESSES or --data at the right one; "
                         "if that is lost, lastro rebuild replays the records into this one");
    }
    return anchor.id == 0 || anchor.user_data_128 == identity ||
           error_set(error,
                     "ledger %u here is bound to another database. Point DATABASE_URL at that one "
                     "or at a restored copy of it, or give a new database its own MONEY_LEDGER",
                     money->ledger);
}

static bool create_accounts(const struct money *money, struct db *db, u128 identity,
                            struct error *error)
{
    struct ledger_account accounts[COUNT_OF(chart)];
    struct gateway_create_result results[COUNT_OF(chart)];
    for (size_t i = 0; i < COUNT_OF(chart); i++) {
        accounts[i] = (struct ledger_account){.id = id_of_chart_account(money->ledger, chart[i]),
                                              .user_data_128 = identity,
                                              .ledger = money->ledger,
                                              .code = CHART_ACCOUNT_CODE};
    }
    bridge_create(money->bridge, LEDGER_CREATE_ACCOUNTS, accounts, COUNT_OF(chart), results,
                  money_terms(db));
    for (size_t i = 0; i < COUNT_OF(chart); i++) {
        char id[U128_TEXT_BYTES];
        u128_format(accounts[i].id, id);
        if (results[i].outcome == GATEWAY_UNKNOWN) {
            return fail_for_ledger(error);
        }
        if (results[i].outcome == GATEWAY_FAILED) {
            return error_set(error, "cannot create the %s account, %s, in the ledger: %s",
                             chart_account_name(chart[i]), id, results[i].reason);
        }
    }
    return true;
}

static bool fail_for_database(const struct db *db, struct error *error)
{
    return error_set(error, "cannot bind the database to the ledger: %s",
                     db_error(db)->cause.message);
}

bool binding_establish(struct money *money, struct db *db, struct error *error)
{
    struct db_rows books;
    if (!DB_READ(db, &books, "SELECT identity, ledger FROM lastro.books")) {
        return fail_for_database(db, error);
    }
    u128 identity = db_id(&books, 0, 0);
    int64_t ledger = db_integer(&books, 0, 1);
    id_to_text(identity, money->identity);
    if (ledger != 0 && ledger != money->ledger) {
        return error_set(error,
                         "this database keeps its money on ledger %lld, and MONEY_LEDGER is %u",
                         (long long)ledger, money->ledger);
    }
    if (!check_anchor(money, db, identity, ledger != 0, error) ||
        !create_accounts(money, db, identity, error)) {
        return false;
    }
    return DB_WRITE(db, NULL, sql_money_bind, DB_INTEGER(money->ledger),
                    DB_TEXT(money->settings->ispb)) ||
           fail_for_database(db, error);
}
