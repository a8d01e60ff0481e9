#include "money/wallets/search.h"

#include <sql.h>

#include "money/ids.h"

struct filter {
    int state, verified; /* Or -1. */
    char tax_id[TAX_ID_BYTES];
    const char *name;
    u128 account;
};

static bool read_account(struct filter *filter, const struct fields *query, const char *own_branch)
{
    char branch[BRANCH_BYTES];
    char number[ACCOUNT_NUMBER_BYTES];
    if (!fields_wire_form(query, "branch", OPTIONAL, branch_read, branch) ||
        !fields_wire_form(query, "number", branch[0] != '\0' ? REQUIRED : OPTIONAL,
                          account_number_read, number)) {
        return false;
    }
    if (number[0] != '\0') {
        filter->account = id_of_account(branch[0] != '\0' ? branch : own_branch, number);
    }
    return true;
}

static bool read_filter(struct filter *filter, const struct fields *query, const char *own_branch)
{
    const char *states[WALLET_STATE_COUNT + 1] = {0};
    for (enum wallet_state state = 0; state < WALLET_STATE_COUNT; state++) {
        states[state] = wallet_state_name(state);
    }
    *filter = (struct filter){.state = -1, .verified = -1};
    return listing_choice(query, "state", states, &filter->state) &&
           listing_flag(query, "verified", &filter->verified) &&
           fields_wire_form(query, "tax_id", OPTIONAL, tax_id_read_shape, filter->tax_id) &&
           fields_text(query, "name", OPTIONAL, NAME_CHARACTERS_MAX, &filter->name) &&
           read_account(filter, query, own_branch);
}

bool wallet_search(const struct money *money, struct db *db, struct listing *listing)
{
    struct filter filter;
    struct db_rows rows;
    if (!read_filter(&filter, &listing->query, money->settings->wallet_branch)) {
        return false;
    }
    if (!LISTING_READ(
            db, &rows, filter.name != NULL ? sql_money_wallets_named : sql_money_wallets_newest,
            DB_TEXT(filter.state >= 0 ? wallet_state_name((enum wallet_state)filter.state) : NULL),
            DB_INTEGER(filter.verified), DB_TEXT(unless_empty(filter.tax_id)),
            DB_ID(filter.account), DB_INTEGER(listing->after.number),
            DB_INTEGER(listing->limit + 1), DB_TEXT(filter.name))) {
        return deny_for_database(listing->query.denial, db);
    }
    listing_begin(listing, "wallets", NULL);
    for (uint32_t row = 0, count = listing_take(listing, &rows); row < count; row++) {
        struct wallet wallet;
        wallet_read(&wallet, &rows, row);
        json_t *item = wallet_describe(&wallet, money->ledger);
        json_object_set_new(item, "recorded_balance",
                            json_pack("{s:o, s:o}", "total", listing_json_amount(wallet.settled),
                                      "held", listing_json_amount(wallet.reserved)));
        listing_add(listing, item);
        listing->next.number = wallet.serial;
    }
    return listing_end(listing, NULL);
}
